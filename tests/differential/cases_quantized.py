from tests.differential.harness import case, each

RANGE = "=-1.0;=1.0"
RANGES = f"{RANGE};{RANGE}"
PER_CHANNEL = "[c]=-1.0;[c]=1.0"
ONEDNN = {"kernel": "only oneDNN runs it"}

case("QuantizeV2", f"[b,c];{RANGE}", T="qint8")
case(
    "QuantizeV2",
    f"[b,c,w];{PER_CHANNEL}",
    T="qint8",
    axis=1,
    mode="SCALED",
    waive={"behind": "one slice gives scalar limits"},
)
case("Dequantize", f"qint8[b,c];{RANGE}")
case("Dequantize", f"qint8[b,c,w];{PER_CHANNEL}", axis=1, mode="SCALED")
case("QuantizeAndDequantize FakeQuantWithMinMaxArgs", "[b,c]")
case("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4 FakeQuantWithMinMaxVars", f"[b,c];{RANGE}")
case(
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4",
    f"[b,c];{PER_CHANNEL}",
    axis=1,
    range_given=False,
    waive={"behind": "the kernel ignores the limits"},
)
case("QuantizeAndDequantizeV3", f"[b,c];{RANGE};=8")
case("QuantizeAndDequantizeV3", f"[b,c];{PER_CHANNEL};=8", axis=1)
case("QuantizeAndDequantizeV4Grad FakeQuantWithMinMaxVarsGradient", f"[b,c];[b,c];{RANGE}")
case("QuantizeAndDequantizeV4Grad", f"[b,c];[b,c];{PER_CHANNEL}", axis=1)
case("FakeQuantWithMinMaxArgsGradient", "[b,c];[b,c]")
case("FakeQuantWithMinMaxVarsPerChannel", f"[b,c];{PER_CHANNEL}")
case("FakeQuantWithMinMaxVarsPerChannelGradient", f"[b,c];[b,c];{PER_CHANNEL}")
case("Requantize", f"qint32[b,c];{RANGES}", out_type="quint8")
case("QuantizeDownAndShrinkRange", f"qint32[b,c];{RANGE}", out_type="quint8")
case("RequantizationRange", f"qint32[b,c];{RANGE}")
case("RequantizePerChannel", f"qint32[b,h,w,c];{PER_CHANNEL};{RANGE}", waive=ONEDNN)
case("RequantizationRangePerChannel", f"qint32[b,h,w,c];{PER_CHANNEL}", clip_value_max=6.0, waive=ONEDNN)

IMAGE, FILTER = "quint8[b,h+1,w,c]", "quint8[3,2,c,f]"
SLIDING = {"strides": [1, 2, 2, 1], "padding": "VALID"}
case("QuantizedRelu QuantizedRelu6", f"quint8[b,c];{RANGE}")
case("QuantizedReluX", f"quint8[b,c];=6.0;{RANGE}", waive={"kernel": "it has none"})
case("QuantizedAdd QuantizedMul", f"quint8[b,c];quint8[c];{RANGES}", f"quint8[];quint8[b,c];{RANGES}")
case("QuantizedBiasAdd", f"quint8[b,c];quint8[c];{RANGES}", out_type="qint32")
case("QuantizedMatMul", f"quint8[b,c];quint8[f,c];{RANGES}", transpose_b=True)
case("QuantizedConv2D", f"{IMAGE};{FILTER};{RANGES}", **SLIDING)
case("QuantizedMaxPool QuantizedAvgPool", f"{IMAGE};{RANGE}", ksize=[1, 3, 2, 1], **SLIDING)
case("_QuantizedMaxPool3D", f"quint8[b,d,h,w,c];{RANGE}", ksize=[1] * 5, strides=[1] * 5, padding="SAME", waive=ONEDNN)
case("QuantizedInstanceNorm", f"{IMAGE};{RANGE}")
case("QuantizedReshape", f"quint8[b,2*c];=[2*b,c];{RANGE}")
case("QuantizedResizeBilinear", f"{IMAGE};=[y,x];{RANGE}")
PARTS, LIMITS = "{quint8[b,c];quint8[b,f]}", "{=-1.0;=-1.0};{=1.0;=1.0}"
case("QuantizedConcat", f"=1;{PARTS};{LIMITS}")
case("QuantizedConcatV2", f"{PARTS};=1;{LIMITS}", waive=ONEDNN)
case(
    "QuantizedBatchNormWithGlobalNormalization",
    f"{IMAGE};{RANGE}" + f";quint8[c];{RANGE}" * 4,
    out_type="qint32",
    variance_epsilon=0.001,
    scale_after_normalization=True,
)

PRODUCT = f"quint8[b,c];qint8[c,f];[f];{RANGES}"
case("QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu", PRODUCT, waive=ONEDNN)
case(
    "QuantizedMatMulWithBiasAndRequantize QuantizedMatMulWithBiasAndReluAndRequantize",
    f"{PRODUCT};{RANGE}",
    waive=ONEDNN,
)
case("QuantizedMatMulWithBiasAndDequantize", f"{PRODUCT};{RANGE}", Toutput="float32", waive=ONEDNN)


def fused(prefix, suffixes, rest):
    case(
        " ".join(prefix + suffix for suffix in suffixes),
        f"{IMAGE};{FILTER};{rest}",
        **SLIDING | {"padding": "SAME"},
        waive=ONEDNN,
    )


CONV, DEPTHWISE = "QuantizedConv2D", "QuantizedDepthwiseConv2D"
fused(CONV, ["AndRelu", "PerChannel"], f"{RANGE};[f];[f]")
fused(CONV, ["AndRequantize", "AndReluAndRequantize"], f"{RANGES};{RANGE}")
fused(f"{CONV}WithBias", ["", "AndRelu"], f"[f];{RANGES}")
fused(f"{CONV}WithBias", ["AndRequantize", "AndReluAndRequantize"], f"[f];{RANGES};{RANGE}")
fused(f"{CONV}WithBias", ["SumAndRelu"], f"[f];{RANGES};[b,h//2+1,(w+1)//2,f]")
SUMMED = f"[f];{RANGES};{RANGE};quint8[b,h//2+1,(w+1)//2,f];{RANGE}"
fused(f"{CONV}WithBias", ["SumAndReluAndRequantize", "SignedSumAndReluAndRequantize"], SUMMED)
fused(DEPTHWISE, [""], RANGES)
fused(f"{DEPTHWISE}WithBias", ["", "AndRelu"], f"[c*f];{RANGES}")
fused(f"{DEPTHWISE}WithBias", ["AndReluAndRequantize"], f"[c*f];{RANGES};{RANGE}")


def limits(*prefixes, bits=8):
    ends = {"min": -(2 ** (bits - 1)), "max": 2 ** (bits - 1) - 1}
    return {f"{prefix}quantization_{end}_val": value for prefix in prefixes for end, value in ends.items()}


SCALE = "[];=0"
case("UniformQuantize", f"[b,c];{SCALE}", Tout="qint8", **limits(""))
case("UniformQuantize", "[b,c];[c];[c]=0", Tout="qint8", quantization_axis=1, **limits(""))
case("UniformDequantize", f"qint8[b,c];{SCALE}", **limits(""))
case("UniformRequantize", f"qint8[b,c];{SCALE};{SCALE}", Tout="qint8", **limits("input_", "output_"))
case("UniformQuantizedClipByValue", f"qint32[b,c];qint32[];qint32[];{SCALE}", **limits("", bits=32))
ALL_SCALES = ";".join([SCALE] * 3)
case("UniformQuantizedAdd", f"qint32[b,c];qint32[c];{ALL_SCALES}", **limits("lhs_", "rhs_", "output_", bits=32))
FULL = limits("lhs_", "rhs_") | limits("output_", bits=32)
case("UniformQuantizedDot", f"qint8[b,c];qint8[c,f];{ALL_SCALES}", **FULL)
case("UniformQuantizedDotHybrid", "[b,c];qint8[c,f];[f];[f]=0", rhs_quantization_axis=1, **limits("rhs_"))
case(
    "UniformQuantizedConvolution",
    f"qint8[b,2*c,h+3,w];qint8[2*f,c,3,2];{ALL_SCALES}",
    padding=each("SAME", "VALID"),
    window_strides=[2, 1],
    lhs_dilation=[1, 2],
    rhs_dilation=[2, 1],
    feature_group_count=2,
    **FULL,
)
case(
    "UniformQuantizedConvolutionHybrid",
    f"[b,w,c];qint8[3,c,f];{SCALE}",
    padding="EXPLICIT",
    explicit_padding=[1, 2],
    dimension_numbers="\x10\x02\x1a\x01\x01\x20\x01\x28\x02\x32\x01\x00\x40\x02\x4a\x01\x01",  # NWC, WIO, NWC
    **limits("rhs_"),
)

case("CustomAggregator", "[a,b]", id="x", calibration_method=each(1, 3), num_bins=each(0, 8))
case("CalibrationStatisticsSaver", "[];[];int64[n]", ids=["x"], calibration_methods=[1], output_file_path="ranges")
