from tests.differential.harness import case, each

BOTH = each(False, True)
SQUARES = "[b,n,n]~eye(n)"

case("MatMul SparseMatMul", "[a,k];[k,c]")
case("MatMul", "[k,a];[c,k]", transpose_a=True, transpose_b=True)
case("_FusedMatMul", "[a,k];[k,c];{[c]}", fused_ops=["BiasAdd", "Relu"])
case("BatchMatMul", "[b,a,k];[b,k,c]")
case("BatchMatMulV2", "[b,1,a,k];[h,k,c]")
case("BatchMatMulV3", "[b,k,a];[c,k]", adj_x=True, adj_y=True, Tout="float32")
case("Einsum", "[b,q,d];[b,k,d]", equation="bqd,bkd->bqk", waive={"behind": "an unknown size against 1 may be 0"})
case("Einsum", "[b,1,i,j];[h,j,k]", equation="...ij,...jk->...ik")
case("Einsum", "[n,b,n]", equation=each("i...i->...i", "iji->jj"))
case("Einsum", "[a,b]", equation="...ab->b")

case(
    "Cholesky BatchCholesky MatrixInverse BatchMatrixInverse MatrixExponential MatrixLogarithm MatrixSquareRoot "
    "MatrixDeterminant BatchMatrixDeterminant LogMatrixDeterminant Lu SelfAdjointEig BatchSelfAdjointEig",
    SQUARES,
)
case("CholeskyGrad BatchCholeskyGrad", f"{SQUARES};[b,n,n]")
case("SelfAdjointEigV2 BatchSelfAdjointEigV2", SQUARES, compute_v=BOTH)
case("Eig", SQUARES, compute_v=BOTH, Tout="complex64")
case("Qr", "[b,m,n]", full_matrices=BOTH)
case("Svd BatchSvd", "[b,m,n]", full_matrices=BOTH)
case("Svd", "[b,m,n]", compute_uv=False)
case("MatrixSolve BatchMatrixSolve MatrixTriangularSolve BatchMatrixTriangularSolve", f"{SQUARES};[b,n,k]")
case("MatrixTriangularSolve", "[n,n];[b,n,k]")
case("MatrixSolveLs BatchMatrixSolveLs", "[b,m,n];[b,m,k];=0.5")
case("BandedTriangularSolve", "[2,n];[b,n,k]")
case("TridiagonalSolve", "[b,3,n];[b,n,k]")
case("TridiagonalMatMul", "[b,1,n];[b,1,n];[b,1,n];[b,n,k]")

case("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", "[a,b,c]")
case("BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D", "[a,b,c]", waive={"kernel": "removed"})
case("RFFT", "[b,n+k];=[n]")
case("RFFT2D", "[b,h,w];=[h,w]")
case("RFFT3D", "[d,h,w+1];=[d,h,w]")
case("IRFFT", "[b,n//2+1];=[n]")
case("IRFFT2D", "[b,h,w];=[h,w]")
case("IRFFT3D", "[d,h,w];=[d,h,w]")
case(
    "FFTND IFFTND RFFTND IRFFTND",
    "[b,h,w];=[h,w];=[-2,-1]",
    waive={"kernel": "GPU only", "behind": "the shape function ignores fft_length"},
)
