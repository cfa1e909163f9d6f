import pytest

from tests.rules.messages import CONVOLUTION_1D, message
from tests.rules.table import check


def test_xla_operations():
    batched = {"dimension_numbers": message({1: [2], 2: [1], 3: [0], 4: [0]}), "precision_config": ""}
    check("XlaDot", "[b,m,4];[b,k,n] -> [b,m,n]", constraints="k == 4", **batched)
    check("XlaDot", "[b,m,4];[b,5,n] -> !shape-mismatch", **batched)
    convolved = "[b,w,3];[3,3,8];=[2];=[[1,1]];=[1];=[1];=1 -> [b,(w+1)//2,8]"
    check("XlaConv", convolved, dimension_numbers=CONVOLUTION_1D, precision_config="")
    check("XlaPad", "[n+1];[];=[1];=[2];=[1] -> [2*n+4]")


@pytest.mark.parametrize("numbers", ["\x0a\x05\x01", "\x08", "\x0d", message({1: [7], 2: [0]}), message({1: [0]})])
def test_bad_dimension_numbers(numbers):
    check("XlaDot", "[m,k];[k,n] -> !invalid-attr", dimension_numbers=numbers, precision_config="")


def test_numbers_above_127_survive_as_text():
    tiling = "\x08\x03\x1a\x02\\x80\x01"  # 128 tiles, as the attr's decoder escapes it
    check("XlaSpmdFullToShardShape", "[n] -> [(n+127)//128]", manual_sharding=tiling)


def test_declared_shapes():
    module = {"version": 9, "module": "", "Sout": ["[?,3]"]}
    check("XlaCallModule", "[b] -> [?,3]", Tout="float32", **module)
    check("XlaCallModule", "[b] -> !invalid-attr", Tout="float32 int32", **module)


def test_groups():
    check("CollectiveGatherV2", "[b,3];=g;=1;=1;{} -> [b*g,3]")
    check("AllToAll", "[b,8];[1,2] -> [2*b,4]", concat_dimension=0, split_dimension=1, split_count=2)
    check("TPUPartitionedOutput", "[b,5] -> !shape-mismatch", num_splits=2, partition_dim=1)
