import pytest

from tests.rules.table import check

MATRIX = "[k,2];[k];=[b,t]"


@pytest.mark.parametrize(
    ("op", "case", "attrs"),
    [
        ("SparseToDense", "[k,2];=[b,t];[k];[] -> [b,t]", {}),
        ("SparseToDense", "[k,3];[?];[k];[] -> [?,?,?]", {}),
        ("SparseToDense", "[k,3];=[b,t];[k];[] -> !shape-mismatch ranks", {}),
        ("SparseReshape", "[k,2];=[b,t];=[b,-1] -> [k,2];=[b,t]", {}),
        ("SparseReshape", "[k,3];=[b,t,4];=[-1,2] -> [k,2];=[2*b*t,2]", {}),
        ("SparseReshape", "[k,2];=[3,3];=[-1,2] -> !reshape-mismatch [3, 3]", {}),
        ("SparseFillEmptyRows", f"{MATRIX};[] -> [m,2];[m];[b];[k]", {}),
        ("SparseConcat", "[k,2];[j,2];[k];[j];=[b,t];=[b,3] -> [k+j,2];[k+j];=[b,t+3]", {"concat_dim": 1}),
        ("SparseSlice", f"{MATRIX};=[0,1];=[b,t] -> [m,2];[m];=[b,max(t-1,0)]", {}),
        ("SparseReduceSum", f"{MATRIX};=1 -> [b,1]", {"keep_dims": True}),
        ("SparseTensorDenseMatMul", "[k,2];[k];=[b,5];[4,c] -> !shape-mismatch inner", {}),
        ("DenseToDenseSetOperation", "int32[b,3];int32[b,n] -> [m,2];[m];=[b,w]", {"set_operation": "union"}),
        ("DeserializeManySparse", f"SerializeManySparse({MATRIX}) -> [m,2];[m];=[b,t]", {}),
        ("SparseMatrixMatMul", f"SparseTensorToCSRSparseMatrix({MATRIX});[t,c] -> [b,c]", {}),
        ("RaggedRange", "=0;int32[n];=1 -> [n+1];[m]", {}),
        ("RaggedGather", "{[r]};[v,8];[a,b] -> [a+1];[a*b+1];[m,8]", {"OUTPUT_RAGGED_RANK": 2}),
        ("RaggedTensorToTensor", "=-1;[v,8];[];[b+1] -> [b,w,8]", {"row_partition_types": ["ROW_SPLITS"]}),
        ("RaggedTensorToTensor", "=[-1,t];[v];[];[b+1] -> [b,t]", {"row_partition_types": ["ROW_SPLITS"]}),
    ],
)
def test_rule(op, case, attrs):
    check(op, case, **attrs)


ROWS = "RaggedTensorToVariant({[b+2]};[v,8];batched_input=True)"


def test_ragged_rows_keep_their_inner_shape_through_a_variant():
    check("RaggedTensorFromVariant", f"{ROWS} -> [b+2];[m,8]", input_ragged_rank=0, output_ragged_rank=1)


def test_a_ragged_variant_is_read_as_what_it_holds():
    case = f"{ROWS} -> !component-mismatch "
    check("RaggedTensorFromVariant", case + "ragged rank 0", input_ragged_rank=1, output_ragged_rank=2)
    check("RaggedTensorFromVariant", case + "int32", input_ragged_rank=0, output_ragged_rank=1, Tvalues="int32")


def test_a_cross_of_dense_columns_has_every_combination():
    check("SparseCrossV2", '{};{};{};{string[b,2];string[b,c]};="_" -> [2*b*c,2];[2*b*c];=[b,2*c*min(b,1)]')


def test_a_ragged_default_must_broadcast_to_a_value():
    rows = {"row_partition_types": ["ROW_SPLITS"]}
    check("RaggedTensorToTensor", "int64=-1;[k,3];[1];int64[b+1] -> [b,w,3]", **rows)
    check("RaggedTensorToTensor", "int64=-1;[k,3];[2];int64[b+1] -> !shape-mismatch default [2]", **rows)
