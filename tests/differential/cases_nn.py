from tests.differential.harness import case, each

PADDINGS = each("SAME", "VALID")
ONES, HALVING, HALVING_3D = [1, 1, 1, 1], [1, 2, 2, 1], [1, 2, 1, 2, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
GPU = {"kernel": "only a GPU runs it"}
ROUNDING = {"lax": "the shape function refuses a window larger than the input, which the kernels round to no output"}
ANY_RANK = {"behind": "the kernel takes rank 4 or 5, whatever the data format says"}
ONEDNN = {"kernel": "only oneDNN runs it"} | ROUNDING
UNCHECKED = {"invalid": "the kernel checks too little"}

# Convolutions
case("Conv2D DepthwiseConv2dNative", "[b,h+2,w+1,c];[4,2,c,f]", strides=HALVING, padding=PADDINGS)
case("Conv2D DepthwiseConv2dNative", "[b,h,w,c];[3,3,c,f]", strides=ONES, **EXPLICIT)
case("Conv2D", "[b,h+4,w,2*c];[3,1,c,2*f]", strides=ONES, padding="VALID", dilations=[1, 2, 2, 1])
case("Conv2D", "[b,c,h+1,w];[3,1,c,f]", strides=[1, 1, 2, 1], padding="VALID", data_format="NCHW", waive=GPU | ROUNDING)
case("Conv3D", "[b,d+1,h,w,c];[3,1,2,c,f]", strides=HALVING_3D, padding=PADDINGS)
case("Conv", "[b,h+1,w,c];[3,1,c,f]", strides=HALVING, padding=PADDINGS)
case(
    "Conv",
    "[a,b,d,h+1,w,c];[1,3,1,c,f]",
    strides=HALVING_3D,
    padding="VALID",
    batch_dims=2,
    waive={"behind": "an empty output has another rank"},
)
BIAS = {"fused_ops": ["BiasAdd"], "num_args": 1, "padding": "VALID"}
case("_FusedConv2D", "[b,h+1,w,c];[3,1,c,f];{[f]};{}", strides=HALVING, **BIAS)
case("_FusedDepthwiseConv2dNative", "[b,h+1,w,c];[3,1,c,f];[c*f]", strides=HALVING, **BIAS, waive=ONEDNN)
case("_FusedConv3D", "[b,d,h+1,w,c];[1,3,1,c,f];[f]", strides=HALVING_3D, **BIAS, waive=ONEDNN)
PADDED = {"mode": "REFLECT", "strides": HALVING, "padding": "VALID"}
case("FusedPadConv2D", "[b,h,w,c];=[[0,0],[1,1],[0,1],[0,0]];[3,3,c,f]", **PADDED)
case("FusedResizeAndPadConv2D", "[b,3,4,c];=[h,w];=[[0,0],[1,1],[0,1],[0,0]];[3,3,c,f]", **PADDED)

STRIDED = {"strides": HALVING, "padding": "SAME"}
IMAGE, KERNEL, GRADIENT = "[b,2*h,w,c]", "[3,2,c,f]", "[b,h,(w+1)//2,f]"
case("Conv2DBackpropInput", f"={IMAGE};{KERNEL};{GRADIENT}", f"=[2*h,w];{KERNEL};{GRADIENT}", **STRIDED)
case("Conv2DBackpropInput", "=[b,h+2,w+1,c];[3,2,c,f];[b,h,w,f]", strides=ONES, padding="VALID")
case("Conv2DBackpropFilter", f"{IMAGE};={KERNEL};{GRADIENT}", **STRIDED)
case("Conv2DBackpropInputV2 Conv2DBackpropFilterV2", f"{IMAGE};{KERNEL};{GRADIENT}", **STRIDED, waive=GPU)
case("DepthwiseConv2dNativeBackpropInput", f"={IMAGE};{KERNEL};[b,h,(w+1)//2,c*f]", **STRIDED)
case("DepthwiseConv2dNativeBackpropFilter", f"{IMAGE};={KERNEL};[b,h,(w+1)//2,c*f]", **STRIDED)
STRIDED_3D = {"strides": HALVING_3D, "padding": "SAME"}
VOLUME, KERNEL_3D, GRADIENT_3D = "[b,2*d,h,2,c]", "[2,1,2,c,f]", "[b,d,h,1,f]"
case("Conv3DBackpropInput Conv3DBackpropFilter", f"{VOLUME};{KERNEL_3D};{GRADIENT_3D}", **STRIDED_3D)
case("Conv3DBackpropInputV2", f"={VOLUME};{KERNEL_3D};{GRADIENT_3D}", **STRIDED_3D)
case("Conv3DBackpropFilterV2", f"{VOLUME};={KERNEL_3D};{GRADIENT_3D}", **STRIDED_3D)

case("Dilation2D", "[b,h+3,w,c];[3,2,c]", strides=HALVING, rates=[1, 2, 1, 1], padding=PADDINGS)
case("Dilation2DBackpropInput Dilation2DBackpropFilter", f"{IMAGE};[3,2,c];[b,h,(w+1)//2,c]", rates=ONES, **STRIDED)
case("ExtractImagePatches", "[b,h+3,w,c]", ksizes=[1, 3, 2, 1], strides=HALVING, rates=[1, 2, 1, 1], padding=PADDINGS)
case("ExtractVolumePatches", "[b,d+1,h,w,c]", ksizes=[1, 3, 2, 1, 1], strides=HALVING_3D, padding=PADDINGS)

# Pooling
WINDOW, WINDOW_3D = [1, 4, 2, 1], [1, 3, 1, 2, 1]
case("MaxPool AvgPool MaxPoolWithArgmax", "[b,h+2,w,c]", ksize=WINDOW, strides=HALVING, padding=PADDINGS)
case("MaxPool", "[b,h,w,c]", ksize=WINDOW, strides=HALVING, **EXPLICIT)
case("MaxPool", "[b,h,w,2*c]", ksize=[1, 1, 1, 2], strides=each([1, 1, 1, 2], [1, 2, 2, 2]), padding="VALID")
case(
    "MaxPool AvgPool",
    "[b,c,h,w]",
    ksize=[1, 1, 2, 2],
    strides=ONES,
    padding="VALID",
    data_format="NCHW",
    waive=GPU | ROUNDING,
)
case(
    "MaxPool",
    "[b,c,h,w,4]",
    ksize=[1, 1, 2, 2],
    strides=ONES,
    padding="VALID",
    data_format="NCHW_VECT_C",
    waive=GPU | ROUNDING,
)
case("MaxPoolV2", "[b,h+2,w,c];=[1,4,2,1];=[1,s,2,1]", padding=PADDINGS)
case("MaxPool3D AvgPool3D", "[b,d+1,h,w,c]", ksize=WINDOW_3D, strides=HALVING_3D, padding=PADDINGS)
POOLED, POOLED_3D = "[b,h,(w+1)//2,c]", "[b,d,h,1,c]"
case("MaxPoolGrad", f"{IMAGE};{POOLED};{POOLED}", ksize=WINDOW, **STRIDED)
case("MaxPoolGradGrad", f"{IMAGE};{POOLED};{IMAGE}", ksize=WINDOW, **STRIDED)
case("MaxPoolGradV2", f"{IMAGE};{POOLED};{POOLED};={WINDOW};={HALVING}", padding="SAME")
case("MaxPoolGradGradV2", f"{IMAGE};{POOLED};{IMAGE};={WINDOW};={HALVING}", padding="SAME")
case("MaxPoolGradWithArgmax", f"{IMAGE};{POOLED};int64{POOLED}<1", ksize=WINDOW, **STRIDED)
case("MaxPoolGradGradWithArgmax", f"{IMAGE};{IMAGE};int64{POOLED}<1", ksize=WINDOW, **STRIDED, waive=GPU)
case("MaxPool3DGrad", f"{VOLUME};{POOLED_3D};{POOLED_3D}", ksize=WINDOW_3D, **STRIDED_3D)
case("MaxPool3DGradGrad", f"{VOLUME};{POOLED_3D};{VOLUME}", ksize=WINDOW_3D, **STRIDED_3D)
case("AvgPoolGrad", f"={IMAGE};{POOLED}", ksize=WINDOW, **STRIDED, waive=UNCHECKED)
case("AvgPool3DGrad", f"={VOLUME};{POOLED_3D}", ksize=WINDOW_3D, **STRIDED_3D, waive=UNCHECKED)
case(
    "FractionalMaxPool FractionalAvgPool",
    "[b,h,3*w,c]",
    pooling_ratio=each([1.0, 1.5, 2.0, 1.0], [1.0, 1.44, 1.2, 1.0]),
)
case("FractionalMaxPoolGrad", "[b,4,4,c]=1.0;[b,2,2,c]=1.0;[b,2,2,c];~[0,2,4];~[0,2,4]", waive=UNCHECKED)
case("FractionalAvgPoolGrad", "=[b,4,4,c];[b,2,2,c];~[0,2,4];~[0,2,4]", waive=UNCHECKED)

# Bias and normalisation
case("BiasAdd BiasAddV1", "[b,c];[c]", "[b,h,w,c];[c]")
case("BiasAdd", "[b,c,w];[c]", data_format="NCHW")
case("BiasAddGrad", "[b,c]", "[b,h,w,c]", data_format=each("NHWC", "NCHW"))
NORMS = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
case(NORMS, "[b,h,w,c];[c];[c];[c];[c]", is_training=False, waive=ANY_RANK)
case(NORMS, "[b,c,h,w];[c];[c];[0];[0]", data_format="NCHW", waive=ANY_RANK)
case("FusedBatchNormV3", "[b,c,d,h,w];[c];[c];[c];[c]", data_format="NCDHW", exponential_avg_factor=0.5, waive=ANY_RANK)
case(
    "_FusedBatchNormEx",
    "[b,h,w,4];[4];[4];[4];[4];{}",
    is_training=False,
    waive=GPU | ANY_RANK | {"invalid": "cuDNN wants more of the channels"},
)
case(
    "FusedBatchNormGrad FusedBatchNormGradV2",
    "[b,h,w,c];[b,h,w,c];[c];[c];[c]",
    is_training=each(True, False),
    waive=ANY_RANK,
)
case("FusedBatchNormGradV3", "[b,c,h,w];[b,c,h,w];[c];[c];[c];[]", data_format="NCHW", waive=ANY_RANK)
case(
    "_FusedBatchNormGradEx", "[b,h,w,c];[b,h,w,c];[c];[c];[c];[];[c];[b,h,w,c]", num_side_inputs=1, waive=GPU | ANY_RANK
)
GLOBAL = {"variance_epsilon": 0.001, "scale_after_normalization": True}
case("BatchNormWithGlobalNormalization", "[b,h,w,c];[c];[c];[c];[c]", **GLOBAL, waive=UNCHECKED)
case("BatchNormWithGlobalNormalizationGrad", "[b,h,w,c];[c];[c];[c];[b,h,w,c]", **GLOBAL, waive=UNCHECKED)
case("LRN", "[b,h,w,c]")
case("LRNGrad", "[b,h,w,c];[b,h,w,c];[b,h,w,c]")

# Losses and ranking
case("Softmax LogSoftmax L2Loss", "[c]", "[b,t,c]")
case(
    "SoftmaxCrossEntropyWithLogits",
    "[b,c];[b,c]",
    "[b,c];[c]",
    "[1,c];[b,1]",
    waive={"behind": "the shape function forgets that a batch of 1 broadcasts"},
)
case("SparseSoftmaxCrossEntropyWithLogits", "[b,c];int32[b]<c")
case("TopKV2", "[b,n+k];=k", "[n+k];=k", "=[a,3,b,3,-1];=5", "=[a,3,b,3,-1];=k")
case("TopK", "[b,n+k]", k="k", waive={"kernel": "its kernel asks for an attr that the op lacks"})
case("TopKUnique TopKWithUnique KthOrderStatistic", "[b,n+k]", k="k", waive={"kernel": "only a TPU runs it"})
case("ApproxTopK", "[b,n+k]", k="k", waive={"kernel": "only XLA runs it"})
case("InTopK", "[b,c];int32[b]<c", k=1)
case("InTopKV2", "[b,c];int32[b]<c;=k")
case("NthElement", "[b,n+k];=k")
LABELLED = "[t,2,c];[2,2]~[0,0,1,0];[2]~0;[2]~t"
case("CTCLoss", LABELLED)
case("CTCLossV2", LABELLED, waive=GPU)
case("CTCGreedyDecoder", "[t,b,c];[b]~t")
case("CTCBeamSearchDecoder", "[t,b,c];[b]~t", beam_width=4, top_paths=2)

# Recurrent cells
WEIGHTS = "[b,c];[b,c];[n+c,4*c];[c];[c];[c];[4*c]"
case("LSTMBlockCell", f"[b,n];{WEIGHTS}")
case(
    "LSTMBlockCellGrad",
    f"[b,n];{WEIGHTS}" + ";[b,c]" * 8,
    use_peephole=True,
    waive={"behind": "the kernel takes peepholes of any size"},
)
case("BlockLSTM BlockLSTMV2", f"=t;[t,b,n];{WEIGHTS}", waive=UNCHECKED)
case("BlockLSTMGrad BlockLSTMGradV2", f"=t;[t,b,n];{WEIGHTS}" + ";[t,b,c]" * 9, use_peephole=True, waive=UNCHECKED)
GRU = "[b,n];[b,c];[n+c,2*c];[n+c,c];[2*c];[c]"
case("GRUBlockCell", GRU)
case("GRUBlockCellGrad", GRU + ";[b,c]" * 4)

LAYER, RESULTS = "[t,b,n];[1,b,c];[1,b,c];[p]", ";[t,b,c];[1,b,c];[1,b,c]" * 2
case("CudnnRNN CudnnRNNV2", LAYER, waive=GPU)
case("CudnnRNN", "[t,b,n];[2,b,c];[];[p]", rnn_mode="gru", direction="bidirectional", waive=GPU)
case("CudnnRNNV3", f"{LAYER};[b]", waive=GPU)
case("CudnnRNNBackprop", f"{LAYER}{RESULTS};[r]", waive=GPU)
case("CudnnRNNBackpropV2", f"{LAYER}{RESULTS};[r];[2]", waive=GPU)
case("CudnnRNNBackpropV3", f"{LAYER};[b]{RESULTS};[r];[2]", waive=GPU)
case("CudnnRNNParamsSize", "=1;=c;=n", T="float32", S="int32", waive=GPU)
case("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2", "=1;=c;=n;{[c,n];[c,c]};{[c];[c]}", waive=GPU)
case("CudnnRNNParamsToCanonical", "=1;=c;=n;[p]", num_params=2, waive=GPU)
case("CudnnRNNParamsToCanonicalV2", "=1;=c;=n;[p]", num_params_weights=2, num_params_biases=2, waive=GPU)
