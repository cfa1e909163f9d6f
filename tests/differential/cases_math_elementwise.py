from tests.differential.harness import case, each

case(
    "Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Floor Ceil Round Rint "
    "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh "
    "Erf Erfc Erfinv Ndtri Lgamma Digamma Dawsn Expint FresnelCos FresnelSin Spence "
    "BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 "
    "Sigmoid Relu Relu6 Elu Selu Softplus Softsign LeakyRelu "
    "Real Imag Angle Conj ComplexAbs IsFinite IsInf IsNan LogicalNot Invert PopulationCount",
    "[n,3]",
)
case("Bucketize", "[n,3]", boundaries=[0.2, 0.5])
case("_UnaryOpsComposition", "[n,3]", op_names=["Relu", "Tanh"])
case("Abs Neg Sign Square Invert Relu Relu6", "=[n,-n,n-3,2*n]")
case("Abs Neg Square Floor Ceil Round Rint Reciprocal", "=[n+0.5,-n/4-0.1,2.5]")
case("Sqrt Log", "=n+0.5")
case("LogicalNot", "=[True,False]", "Less(=a;=b)")

case(
    "Add AddV2 Sub Mul MulNoNan RealDiv DivNoNan Maximum Minimum SquaredDifference Xdivy Xlogy Xlog1py "
    "Atan2 Complex NextAfter Igamma Igammac IgammaGradA RandomGammaGrad Polygamma Zeta "
    "Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift "
    "Div TruncateDiv FloorDiv Mod TruncateMod FloorMod Pow Equal NotEqual",
    "[b,1,n];[a,n]",
)
case(
    "AddV2 Sub Mul Maximum Minimum SquaredDifference Less LessEqual Greater GreaterEqual Equal NotEqual "
    "Div TruncateDiv FloorDiv Mod TruncateMod FloorMod BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift",
    "=[[a],[b-7]];=[3,-4,b]",
)
case("Pow", "=[a,-a,2];=[2,3,a]")
case("AddV2 Sub Mul LeftShift", "uint8=[200,3];uint8=[100,9]")
case("AddV2 Sub Mul RealDiv FloorDiv Maximum Pow Less", "=[a+0.1,7.0];=[3.0,b+1.0]")
case("LogicalAnd LogicalOr Equal NotEqual", "Less(=[a,1,2];=[b,2,1]);Less(=a;=3)")
case(
    "Equal NotEqual",
    "[b,n];[n]",
    "[2];[3]",
    '="a";=["a","b"]',
    incompatible_shape_error=False,
    waive={"behind": "two unknown sizes may not broadcast, and the result is then a scalar"},
)

case("ApproximateEqual ReluGrad Relu6Grad EluGrad SeluGrad SoftplusGrad SoftsignGrad LeakyReluGrad", "[b,n];[b,n]")
case("SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad", "[b,n];[b,n]")
case("Betainc", "[b,n];[b,n];[b,n]", "[];[n];[]")
case("Cross", "[n,3];[n,3]")
case("ClipByValue", "[b,n];[];[]", "[n];[n];[n]", "=[a,9,-3];=1;=b")
case("Select", "[b,n];[b,n];[b,n]", "[b];[b,n];[b,n]", "[];[n];[n]")
case("Select", "Less(=[a,1];=[b,2]);=[[a,1],[2,3]];=[[b,5],[6,7]]")
case("SelectV2", "[b,1];[n];[a,b,n]", "Less(=a;=b);=[a,1];=b", "Equal(=a;=3);=True;Less(=b;=3)")
case("AddN", "[b,n];[b,n];[b,n]", "=[a,1];=[b,2]")
case("AccumulateNV2", "[n,3];[n,3]", shape="[n,3]")

case("Cast _HostCast", "[b,n]", DstT="int32")
case("Cast", "=[n,-n,300*n]", "=[n+0.7,-2.5]", "Less(=[a,1];=[b,2])", DstT=each("int64", "uint8", "float32", "bool"))
case("Cast", "Range(=0;=n;=1)", DstT="int32")
case(
    "Cast",
    "Mul(Cast(=[h,w];DstT=float32);=[2.0,1.5])",
    "Round(Mul(Cast(=[n,n+1,n+2,n-9];DstT=float32);=0.5))",
    "Rint(Mul(Cast(=[n,n+1,n+2,n+3];DstT=float32);=1.25))",
    "Ceil(RealDiv(Cast(=n;DstT=float32);=3.0))",
    "Floor(Sub(Mul(Cast(=n;DstT=float64);float64=0.25);float64=0.75))",
    DstT="int32",
)
case("ToBool", "[b,n]", "=n", '=""', "=0.0")
