"""Strings, parsers, tables, queues and checkpoints."""

import pytest

from tests.rules.table import check
from tfshape.types.tensor import RESTORED

TABLE = "MutableHashTableOfTensorsV2(key_dtype=int64;value_dtype=float32;value_shape=[8])"
QUEUE = "PaddingFIFOQueueV2(component_types=[float32];shapes=[[?,3]])"
FLOATS = {"component_types": "float32"}


@pytest.mark.parametrize(
    ("op", "case", "attrs"),
    [
        ("StringSplitV2", "[b];[] -> [m,2];[m];=[b,w]", {}),
        ("StringJoin", "[];[b,2];[*] -> [b,2]", {}),
        ("ReduceJoin", "[a,b,c];=-2 -> [a,c]", {}),
        ("UnicodeDecode", "[a,b] -> [a*b+1];[m]", {"input_encoding": "UTF-8"}),
        ("DecodePaddedRaw", "[b];=6 -> !invalid-value 4 bytes", {"out_type": "float32"}),
        ("ParseTensor", "SerializeTensor([a,3]) -> [a,3]", {}),
        (
            "ParseExampleV2",
            "[b];[0];[1];[2];[0];[0];[] -> [m,2];[m];=[b,w];[b,4];[b,t,2]",
            {"num_sparse": 1, "sparse_types": "int64", "dense_shapes": ["[4]", "[?,2]"]},
        ),
        ("ParseSingleExample", "[];[3] -> !shape-mismatch default is [3]", {"num_sparse": 0, "dense_shapes": ["[4]"]}),
        ("LookupTableFindV2", f"{TABLE};int64[b,t];[8] -> [b,t,8]", {}),
        ("LookupTableFindV2", f"{TABLE};string[b];[8] -> !component-mismatch int64", {}),
        ("LookupTableInsertV2", f"{TABLE};int64[b];[b,7] -> !component-mismatch [b, 7]", {}),
        ("LookupTableExportV2", f"{TABLE} -> [m];[m,8]", {"Tkeys": "int64"}),
        ("QueueDequeueManyV2", f"{QUEUE};=b -> [b,t,3]", FLOATS),
        ("QueueDequeueManyV2", "FIFOQueueV2(component_types=[float32]);=2 -> !component-mismatch shapes", FLOATS),
        ("QueueEnqueueV2", f"{QUEUE};[n,4] -> !component-mismatch [n, 4]", {}),
        ("RestoreSlice", '[];[];="4 0,5" -> !invalid-value past', {}),
        ("SaveV2", '[];[1];=["4 0,2"];[3] -> !shape-mismatch slice spec', {}),
    ],
)
def test_rule(op, case, attrs):
    check(op, case, **attrs)


def test_restored_tensors_are_marked_and_shaped_by_their_slice_specs():
    outputs = check("RestoreV2", '[];[2];=["","9 4 1,2:-"] -> [*];[2,4]', dtypes="float32 int64")
    outputs += check("Restore", "[];[] -> [*]")
    assert [output.hint for output in outputs] == [RESTORED] * 3


def test_an_assertion_is_a_constraint_on_its_condition():
    check("Assert", "=True;[n] ->", constraints="")
    check("Assert", "Less(=a;=b);[n] ->", constraints="b >= a + 1")
