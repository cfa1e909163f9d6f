from tests.differential.harness import case, each


def counting(*dims):
    """A constant whose elements all differ, so that one in the wrong place shows."""
    return f"[{','.join(map(str, dims))}]=list(range(1,1+{'*'.join(map(str, dims))}))"


GRID, BOX = counting(2, 3), counting(2, 3, 2)
LIST = "TensorListFromTensor([n,c];=[c])"
RETIRED = {"kernel": "it was removed from TensorFlow"}

case("Shape Size Rank", "[a,b]", "[]")
case("ShapeN", "[a,b];[c]")
case("EnsureShape", "[a,3]", shape="[?,3]")
case("CheckNumerics CheckNumericsV2", "[a,b]", message="")
case("Fill", "=[a,b];[]", "=[2,a];=b")
case("Empty", "=[a,b]", dtype="int32", init=each(True, False))
case("ZerosLike OnesLike", "[a,b]", "int32[2]", "bool[2]")
case("ZerosLike", LIST)
case("Bitcast", "[a,b]", type=each("int32", "int8"))
case("Bitcast", "[a,2]", type="int64")

case("Reshape", "[a,b,c];=[a,b*c]", "[a,2*b];=[2,-1]", "[1,1];int32[0]=0", f"{GRID};=[3,2]")
case("Reshape", "[max(a-1,0),b];=[b,a-1]", "[a,b,6];=[-1,b,2]", where="b > 0")  # -1 is not solved for 0 elements
case("ExpandDims", "[a,b];=-1", "=[a,b];=[0]")
case("Squeeze", "[a,1,b,1]", squeeze_dims=each([], [1, -1]))
case("BroadcastTo", "[a,1];=[c,a,b]", "=[[a],[b]];=[2,2,3]")
case("BroadcastArgs BroadcastGradientArgs", "=[a,1,c];=[b,c]", "=[a,b];=[a,b]", "=[a,1];=[a,b]", "=[a];int32[0]")

case("Pack", "[a,b];[a,b]", "=[a,b];=[c,4]", axis=each(0, -1))
case("Pack", f"v = {LIST} | v;v")
case("Unpack", "[a,3,b]", BOX, num=3, axis=-2)
case("ConcatV2", "[a,b];[a,c];[a,1];=-1", "=[a];=[b,c];=0", f"{GRID};=[[a],[b]];=1")
case("Concat", "=0;[a,c];[b,c]")
case("ConcatOffset", "=1;=[a,b];=[a,c];=[a,2]")
case("ParallelConcat", "[1,3];[1,3]", shape="[2,3]")
case("_ParallelConcatStart", shape="[2,n]", dtype="float32")
case("_ParallelConcatUpdate", "[2,n];[1,n]", loc=1)
case("Split", "=-1;[a,2*b]", f"=0;{GRID}", num_split=2)
case("SplitV", "[b+c,a];=[b,c];=0", "[b+2,a];=[-1,2];=-2", f"{counting(3, 4)};=[1,2];=0", num_split=2)

case("Slice", "[a+1,b+c];=[1,b];=[-1,c]", f"{GRID};=[1,1];=[1,-1]", "[a];=[0];=[a-1]")
case("StridedSlice", "[a,b];=[1,-3];=[c,-1];=[1,2]", "[a,b];=[c,-2];=[0,-c];=[-2,-1]", "[a];=[b-3];=[c-3];=[1]")
case("StridedSlice", "[a,b];=[0,-c];=[b-1,0];=[c,1]", begin_mask=1, end_mask=2)
case("StridedSlice", "[a,b,c];=[0,0,-1];=[0,0,0];=[1,1,1]", ellipsis_mask=1, new_axis_mask=2, shrink_axis_mask=4)
case("StridedSlice", f"{BOX};=[1,0,0];=[2,0,1];=[1,-2,1]", begin_mask=2, end_mask=2, shrink_axis_mask=1)
case("StridedSlice", "Range(=0;=n;=1);=[-1];=[0];=[1]", shrink_axis_mask=1)
case("StridedSliceGrad", "=[a+1,b];=[1];=[0];=[1];[a,b]", end_mask=1)
case("TensorStridedSliceUpdate", "[a+1,b];=[1];=[0];=[1];[a,b]", "[a,b];=[1];=[0];=[1];[b]", end_mask=1)

case("Gather", "[n,c];[a,b]<n", "=[a,b,c];=[2,0]")
case("GatherV2", "[a,n,c];[k]<n;=1", f"{GRID};=[[2,0]];=-1", "[n,c];Range(=0;=n;=1);=0", "Range(=0;=n;=1);=1;=0")
case("GatherV2", "[b,a,n];[b,k]<n;=2", f"{GRID};=[[2],[0]];=1", batch_dims=each(1, -1))
case("GatherNd", "[n,n,c];[a,b,2]<n", f"{BOX};=[[1,2],[0,1]]", "[n];int32[a,0]")
case("GatherNd", f"{GRID};=[[1,1],[5,0]]", bad_indices_policy="IGNORE")
case("OneHot", "[a,b]<3;=n;[];[]", "=[1,-1,0];=2;=a;=b", axis=each(-1, 0))
case("ScatterNd", "[k,1]<n;[k,c];=[n,c]", "=[[1],[0],[1]];=[a,b,c];=[3]")
case(
    "ScatterNdNonAliasingAdd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
    "[n,n,c];[k,2]<n;[k,c]",
    f"{GRID};=[[1]];=[[a,b,c]]",
)
case("InplaceUpdate InplaceAdd InplaceSub", "[n+1,c];[k]<n;[k,c]")

case("Pad", "[a,b];=[[1,c],[0,2]]", f"{GRID};=[[1,0],[0,2]]")
case("PadV2", "[a];=[[b,1]];[]", "=[a,b];=[[1,2]];=c")
case("MirrorPad", "[a+c,b];=[[c,1],[0,1]]", f"{GRID};=[[1,0],[2,2]]", mode=each("REFLECT", "SYMMETRIC"))
case("MirrorPadGrad", "[a+3,b];=[[1,1],[0,0]]", mode=each("REFLECT", "SYMMETRIC"))
case("Tile", "[a,b];=[c,2]", f"{GRID};=[2,2]")
case("TileGrad", "[2*a,b*c];=[2,c]", waive=RETIRED)

case("Transpose ConjugateTranspose", "[a,b,c];=[2,0,1]", f"{BOX};=[1,-1,0]")
case("InvertPermutation", "=[2,0,1]", "Range(=0;=n;=1)")
case("Reverse", "[a,b];=[True,False]", f"{GRID};=[False,True]")
case("ReverseV2", "[a,b];=[0]", f"{BOX};=[-1,1]")
case("ReverseSequence", "[t,b,c];int64[b]<t", "[3,2];int64=[3,1]", seq_dim=0, batch_dim=1)
case("Roll", "[a,b];=c;=1", f"{GRID};=[1,-1,c];=[0,1,1]")

case("DynamicPartition", "[a,b,c];[a,b]<2", f"{counting(3, 2)};=[1,0,1]", num_partitions=2)
case(
    "DynamicStitch ParallelDynamicStitch",
    "[a]<n;[b,2]<n;[a,c];[b,2,c]",
    "=[0,1,2];=[1];=[a,b,c];=[1]",
    "Range(=0;=n;=1);[n,c]",
)
case("Where", "bool[a,b]", "=[[True,False],[True,True]]", "=[a-2,0,b]")
case("ListDiff", "int32[a];int32[b]", "=[0,1,2,3];=[2,0]", "=[a,b];=[3]")
case("Unique UniqueWithCounts", "int32[n]", "=[3,1,3]")
case("UniqueV2 UniqueWithCountsV2", "[a,b];=[-1]", "[n];int32[0]", "=[3,1,3];=[0]")
case("LowerBound UpperBound", "[b,n];[b,k]")
case("UnravelIndex", "[k]<a*b;=[a,b]", "=7;=[a+2,b+2]", "=[7,2];=[3,4]")

case("Diag", "[a,b]", "=[a,b]")
case("DiagPart", "[a,b,a,b]", counting(2, 2))
case("MatrixDiag", "[b,n]", GRID)
case("MatrixDiagPart", "[b,m,n]", BOX)
case("MatrixSetDiag", "[b,m,n];[b,min(m,n)]")
case("MatrixBandPart", "[b,m,n];int64=-1;int64=1")
case("BatchMatrixDiag", "[b,n]", waive=RETIRED)
case("BatchMatrixDiagPart", "[b,m,n]", waive=RETIRED)
case("BatchMatrixSetDiag", "[b,m,n];[b,min(m,n)]", waive=RETIRED)
case("BatchMatrixBandPart", "[b,m,n];=-1;=1", waive=RETIRED)
case(
    "MatrixDiagV2 MatrixDiagV3",
    "[b,n];=1;=-1;=-1;[]",
    "[b,3,n];=[-1,1];=-1;=n+1;[]",
    "[2,n];=[-2,-1];=n+1;=n+k;[]",
)
case("MatrixDiagPartV2 MatrixDiagPartV3", "[b,m,n];=1;[]", "[b,m+1,n];=[-2,-1];[]")
case("MatrixSetDiagV2 MatrixSetDiagV3", "[b,m,n];[b,min(m,n-1)];=1", "[m,n];[3,min(m,n)];=[-1,1]")

case("SpaceToBatch", "[b,2*h,2*w+1,c];=[[1,1],[0,1]]", block_size=2)
case("BatchToSpace", "[4*b,h,w,c];=[[1,1],[0,1]]", block_size=2)
case("SpaceToBatchND", "[b,3*h,c];=[3];=[[1,2]]", "[b,h*k,w];=[k,1];=[[0,0],[1,0]]")
case("BatchToSpaceND", "[3*b,h,c];=[3];=[[1,2]]", "[b*k,h,w];=[k,1];=[[0,0],[1,0]]")
case("SpaceToDepth", "[b,2*h,2*w,c]", block_size=2)
case("DepthToSpace", "[b,h,w,4*c]", block_size=2)
GPU_ONLY = {"kernel": "the layout is for GPUs"}
case("SpaceToDepth DepthToSpace", "[b,4*c,2*h,2*w]", block_size=2, data_format="NCHW", waive=GPU_ONLY)
case("SpaceToDepth DepthToSpace", "qint8[b,4*c,2*h,2*w,4]", block_size=2, data_format="NCHW_VECT_C", waive=GPU_ONLY)

case("DataFormatDimMap", "=[0,1,-1,2]", "[a,b]<4")
case("DataFormatVecPermute", "=[a,b,c,7]", counting(4, 2), "=[a,b]", dst_format="NCWH")
case("EditDistance", "[k,2]=0;[k];=[a,c];[1,2]=0;[1];=[b,c]")
case("Fingerprint", '[a,b];="farmhash64"')
case("_ArrayToList", "[a];[b,c]", out_types="float32 float32")
case("_ListToArray", "[a];[b,c]", T="float32", N=2)
case("_EagerConst", "[a,b]")
