from tests.differential.harness import case, each

BOTH = each(False, True)
DIAGONAL = "int64[k,2]~[[i,i] for i in range(k)]"


def sparse(values="[k]", shape="k+a,k+b"):
    return f"{DIAGONAL};{values};int64=[{shape}]"


MATRIX, SET = sparse(), sparse("int32[k]")
CUBE = "int64[k,3]~[[0,i,i] for i in range(k)];[k];int64=[a+1,k+b,k+1]"

case("SparseToDense", f"{DIAGONAL};int64=[k+a,k+b];[k];[]", "[k]~range(k);=[k+a];[];[]", "~0;=[a+1];[];[]")
case("SparseReshape", f"{DIAGONAL};=[k+a,2*k];=[-1,2]", f"{DIAGONAL};=[k+a,k];=[k,1,k+a]", f"{DIAGONAL};=[k,k];=[k,-1]")
case("SparseReorder SparseSoftmax", MATRIX, CUBE)
case("SparseFillEmptyRows", f"{MATRIX};[]")
case("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", "[k]<n;[n+1]")
case(
    "SparseConcat",
    f"{DIAGONAL};{DIAGONAL};[k];[k];=[k+a,k+b];=[k+a,k+c]",
    concat_dim=each(1, -1),
)
case("SparseSplit", f"=1;{sparse(shape='k+a,k+b+3')}", f"=-2;{sparse(shape='k+a+3,k')}", num_split=3)
case("SparseSlice", f"{MATRIX};=[1,c];=[a,9]")
case("SparseSliceGrad", f"[k];{DIAGONAL};=[0,0];{DIAGONAL}")
case("SparseAdd", f"{MATRIX};{MATRIX};=0.0")
case("SparseSparseMaximum SparseSparseMinimum", f"{MATRIX};{MATRIX}")
case("SparseAddGrad", f"[k];{DIAGONAL};{DIAGONAL};{DIAGONAL}")
case("SparseTensorDenseAdd", f"{MATRIX};[k+a,k+b]")
case("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", f"{MATRIX};[k+a,1]", f"{MATRIX};[k+b]")
case("SparseTensorDenseMatMul", f"{MATRIX};[k+b,c]")
case("SparseTensorDenseMatMul", f"{MATRIX};[c,k+a]", adjoint_a=True, adjoint_b=True)
REDUCED = f"{CUBE};=[-1,0]", f"{MATRIX};=[0,1]"
case("SparseReduceSumSparse SparseReduceMaxSparse", *REDUCED, keep_dims=BOTH)
UNREADABLE = {"invalid": "the shape function hands on a negative size, which TensorShape cannot hold"}
case("SparseReduceSum SparseReduceMax", *REDUCED, keep_dims=BOTH, waive=UNREADABLE)

case("SerializeSparse SerializeManySparse AddSparseToTensorsMap AddManySparseToTensorsMap", MATRIX)
case("DeserializeSparse", f"SerializeSparse({MATRIX})", f"SerializeManySparse({MATRIX};out_type=variant)")
case("DeserializeManySparse", f"SerializeManySparse({MATRIX})")
case("TakeManySparseFromTensorsMap", f'AddManySparseToTensorsMap({MATRIX};shared_name="map")', shared_name="map")

case("DenseToDenseSetOperation", "int32[a,b,c];int32[a,b,d]", set_operation=each("union", "a-b"))
case("DenseToSparseSetOperation", f"int32[k+a,c];{SET}", set_operation="intersection")
case("SparseToSparseSetOperation", f"{SET};{sparse('int32[k]', 'k+a,k+c')}", set_operation="union")
case("SetSize", SET)

COLUMNS = f"{{{DIAGONAL}}};{{string[k]}};{{=[k+a,k+b]}};{{string[k+a,c]}}"
HASHING = {"hashed_output": True, "num_buckets": 9, "hash_key": 1}
case("SparseCross", COLUMNS, "{};{};{};{int64[a,b];int64[a,c]}", out_type="int64", internal_type="int64", **HASHING)
case("SparseCrossV2", f'{COLUMNS};="_"')
case("SparseCrossHashed", f"{COLUMNS};=9;=False;=[1,2]")

SPLITS = "int64[k+1]~range(0,2*k+1,2)"
case("SparseBincount", f"{DIAGONAL};[k]<n;=[k+a,k];=n;[k]", "int64[k,1]~range(k);[k]<n;=[k];=n;[0]")
case("RaggedBincount", f"{SPLITS};[2*k]<n;=n;[0]")
LIMITS = {"binary_output": False, "maxlength": each(-1, 0, 3)}
case("DenseCountSparseOutput", "[a]<5;[0]", **LIMITS)
case("DenseCountSparseOutput", "[a,b]<5;[a,b]", waive={"behind": "it takes an unknown rank for 2"}, **LIMITS)
case("SparseCountSparseOutput", f"{sparse('[k]<5')};[k]", "int64[k,1]~range(k);[k]<5;=[k];[0]", f"{CUBE};[0]", **LIMITS)
case("RaggedCountSparseOutput", f"{SPLITS};[2*k]<5;[0]", "=[0,k];[k]<5;[k]", **LIMITS)


def csr(parts):
    return f"SparseTensorToCSRSparseMatrix({parts})"


SQUARE, WIDE, BATCH = csr(sparse(shape="k,k")), csr(MATRIX), csr(CUBE)
DENSE = "CSRSparseMatrixToDense(out)"
case("SparseTensorToCSRSparseMatrix", MATRIX, CUBE, then=DENSE)
case("DenseToCSRSparseMatrix", f"[k+a,k+b];{DIAGONAL}", then=DENSE)
NOT_BUILT = {"kernel": "TensorFlow's CPU build has none"}
case("SparseMatrixZeros", "=[a,b]", "=[a,b,c]", then=DENSE, waive=NOT_BUILT)
case("CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor SparseMatrixNNZ", WIDE, BATCH)
case("CSRSparseMatrixComponents", f"{WIDE};=0", f"{BATCH};=0")
case("SparseMatrixOrderingAMD", SQUARE)
case("SparseMatrixSparseCholesky", f"{SQUARE};[k]~range(k)", then=DENSE)
case("SparseMatrixTranspose", WIDE, BATCH, then=DENSE)
case("SparseMatrixSoftmax", WIDE, BATCH, then=DENSE, waive=NOT_BUILT)
case("SparseMatrixSoftmaxGrad", f"{WIDE};{WIDE}", then=DENSE, waive=NOT_BUILT)
case("SparseMatrixMul", f"{WIDE};[]", then=DENSE, waive=NOT_BUILT)
case("SparseMatrixAdd", f"{BATCH};{BATCH};[];[]", then=DENSE, waive=NOT_BUILT)
case("SparseMatrixMatMul", f"{WIDE};[k+b,c]", f"{BATCH};[a+1,k+1,c]", transpose_output=BOTH)
case("SparseMatrixSparseMatMul", f"{WIDE};{WIDE}", f"{BATCH};{BATCH}", transpose_a=True, then=DENSE)

# Ragged tensors: k rows of two values, or k rows of two rows of one.
NESTED = f"{{{SPLITS};int64[2*k+1]~range(2*k+1)}};[2*k,c]"
ROWS = f"{{{SPLITS}}};[2*k,c]"
case("RaggedRange", "int32[n]~0;int32[n];=1", "=0;=n;=1", "=0;=n;int32[1]")
case("RaggedGather", f"{ROWS};[a]<k", OUTPUT_RAGGED_RANK=1)
case("RaggedGather", f"{NESTED};[a,b]<k", OUTPUT_RAGGED_RANK=3)
case("RaggedGather", f"{NESTED};=0", OUTPUT_RAGGED_RANK=1)
case("RaggedTensorToSparse", ROWS, NESTED)
case(
    "RaggedTensorToTensor",
    f"int64=-1;[2*k,c];[];{SPLITS}",
    f"int64=[-1,a,c];[2*k,c];[c];{SPLITS}",
    f"int64=[a,-1];[2*k];[];{SPLITS}",
    row_partition_types=["ROW_SPLITS"],
)
case(
    "RaggedTensorToTensor",
    "int64=[-1,-1];[k];[];int64=k+a;int64[k]~range(k)",
    row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
)
case("RaggedFillEmptyRows", "[k]~range(k);[k];=k+a;[]")
case(
    "RaggedCross",
    f"{{string[2*k]}};{{{SPLITS}}};{{{DIAGONAL}}};{{string[k]}};{{=[k,k]}};{{string[k,c]}}",
    input_order="RSD",
    out_values_type="int64",
    out_row_splits_type="int64",
    **HASHING,
)
case("RaggedTensorToVariant", ROWS, NESTED, "{};[k,c]", batched_input=BOTH)


def packed(parts, batched):
    return f"RaggedTensorToVariant({parts};batched_input={batched})"


case("RaggedTensorFromVariant", packed(NESTED, False), input_ragged_rank=2, output_ragged_rank=2)
case("RaggedTensorFromVariant", packed(NESTED, True), input_ragged_rank=each(1, -1), output_ragged_rank=2)
case("RaggedTensorFromVariant", packed(ROWS, True), input_ragged_rank=0, output_ragged_rank=1)
case("RaggedTensorFromVariant", packed("{};[k,c]", True), input_ragged_rank=-1, output_ragged_rank=each(0, 1))
case("RaggedTensorFromVariant", f"Reshape({packed(ROWS, True)};=[1,k])", input_ragged_rank=0, output_ragged_rank=2)
case("RaggedTensorToVariantGradient", f"{packed(ROWS, True)};{SPLITS};=[2*k,c]")
case("CompositeTensorVariantFromComponents", "[a,b];=[c]", metadata="")
case(
    "CompositeTensorVariantToComponents",
    'CompositeTensorVariantFromComponents([a,b];=[c];metadata="")',
    metadata="",
    Tcomponents="float32 int32",
)
