from tests.differential.harness import case, each

case("Sum Mean Prod Max Min All Any EuclideanNorm", "[a,b,c];=[0,-1]", keep_dims=each(False, True))
case("Sum", "[a,b];=1", "[a,b];int32[0]=0", "[];int32[0]=0", "[a,b];~[1,0]")
case("Sum Mean Prod Max Min", "int64=[[a,2,-9],[b,5,c]];=1", "=[a,b,3];=0", "int32[n];=0")
case("All Any", "Less(=[a,1];=[b,2]);=0")
case("ArgMax ArgMin", "[a,b,c];=1", "[n];=0", "=[a,3,b];=-1")
case("Cumsum Cumprod CumulativeLogsumexp", "[a,b];=-1")
case("Cumsum Cumprod", "=[[a,2],[b,3],[4,5]];=0", exclusive=each(False, True), reverse=each(False, True))

case("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", "[3,c];=[0,0,n]", "[n,c];[n]~range(n)")
case("SegmentSum", "[n,c];Range(=0;=n;=1)")
case("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", "[a,b,c];[a,b]<k;=k")
case("SegmentSumV2 SegmentProdV2 SegmentMaxV2 SegmentMinV2", "[n,c];[n]~0;=k", waive={"kernel": "XLA only"})
case("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", "[r,c];[n]<r;[n]~range(n)", "[3,c];=[2,0];=[0,k]")
case(
    "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    "[r,c];[n]<r;[n]~0;=k",
    "[3,c];=[2,0];=[0,1];=k",
)
case(
    "SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad "
    "SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2",
    "[n,c];[n]<r;[n]~range(n);=r",
    "[2,c];=[1,0,1];=[0,0,1];=r",
)

case("Bincount DenseBincount", "[n]<k;=k;[n]", "[b,n]<k;=k;[0]")
case("HistogramFixedWidth", "[b,n];=[0.0,1.0];=k")

case("Range", "=0;=n;=1", "=a;=a+b;=2", "=n;=-1;=-1", "=n;=n+3;=1", "=1;=20;=k")
case("Range", "=n/2;=9.0;=0.3", "=0.0;=n/1;=0.1", "=0.0;Cast(=n;DstT=float32);=2.0", Tidx="float32")
case("LinSpace", "[];[];=n")
case("SobolSample", "=d;=n;=0")
