"""Ops on quantized tensors that carry their range in two further tensors."""

from __future__ import annotations

from tfshape.rules.array.joining import concatenated_shape
from tfshape.rules.array.reshape import reshaped_shape
from tfshape.rules.image.resize import resize
from tfshape.rules.math.matmul import matmul
from tfshape.rules.nn.bias import bias_add
from tfshape.rules.nn.convolution import convolution
from tfshape.rules.nn.normalization import per_channel
from tfshape.rules.nn.pooling import pool
from tfshape.rules.op import Op, Outputs
from tfshape.rules.operands import described, nonempty_output, scalars
from tfshape.rules.registry import rule
from tfshape.types.shapes import Shape, refine


@rule("QuantizedAdd QuantizedMul")
def elementwise(op: Op) -> Outputs:
    return _with_range(op, op.broadcast(op.shape(0), op.shape(1)), operands=2)


@rule("QuantizedBiasAdd")
def add_bias(op: Op) -> Outputs:
    return _with_range(op, bias_add(op), operands=2)


@rule("QuantizedMatMul")
def product(op: Op) -> Outputs:
    return _with_range(op, matmul(op), operands=2)


@rule("QuantizedConv2D")
def convolve(op: Op) -> Outputs:
    return _with_range(op, nonempty_output(op, convolution(op)), operands=2)


@rule("QuantizedMaxPool QuantizedAvgPool _QuantizedMaxPool3D")
def pooling(op: Op) -> Outputs:
    return _with_range(op, pool(op), operands=1)


@rule("QuantizedInstanceNorm")
def instance_norm(op: Op) -> Outputs:
    return _with_range(op, op.ranked(0, 4), operands=1)


@rule("QuantizedReshape")
def reshape(op: Op) -> Outputs:
    return _with_range(op, reshaped_shape(op, op.shape(0), 1), operands=2)


@rule("QuantizedResizeBilinear")
def resize_images(op: Op) -> Outputs:
    return _with_range(op, resize(op), operands=2)


@rule("QuantizedConcat QuantizedConcatV2")
def concatenate(op: Op) -> Outputs:
    axis = op.scalar("axis" if op.has_input("axis") else "concat_dim")
    shape, _ = concatenated_shape(op, [tensor.shape for tensor in op.group("values")], axis)
    return _with_range(op, shape, operands=op.attrs["N"] + 1)


@rule("QuantizedBatchNormWithGlobalNormalization")
def batch_norm(op: Op) -> Outputs:
    return [per_channel(op, "t", op.ranked("t", 4), ["m", "v", "beta", "gamma"])[0], (), ()]


@rule("QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu QuantizedMatMulWithBiasAndReluAndRequantize")
@rule("QuantizedMatMulWithBiasAndRequantize QuantizedMatMulWithBiasAndDequantize")
def fused_product(op: Op) -> Outputs:
    op.ranked("bias", 1)
    return _with_range(op, matmul(op), operands=3)[: len(op.dtypes)]


@rule(
    """QuantizedConv2DAndRelu QuantizedConv2DAndReluAndRequantize QuantizedConv2DAndRequantize QuantizedConv2DPerChannel
    QuantizedConv2DWithBias QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasAndReluAndRequantize
    QuantizedConv2DWithBiasAndRequantize QuantizedConv2DWithBiasSignedSumAndReluAndRequantize
    QuantizedConv2DWithBiasSumAndRelu QuantizedConv2DWithBiasSumAndReluAndRequantize QuantizedDepthwiseConv2D
    QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu
    QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize"""
)
def fused_convolution(op: Op) -> Outputs:
    """Unless it is requantized, the output has a range for each of the filter's."""
    shape, limits = convolution(op), op.shape("min_filter")
    if "Depthwise" not in op.name:  # TensorFlow checks no more of the depthwise ones
        scalars(op, "min_input", "max_input")
        if op.has_input("bias"):
            op.ranked("bias", 1)
        limits = _filter_limits(op, "min_filter", "max_filter")
        if op.has_input("min_freezed_output"):
            scalars(op, "min_freezed_output", "max_freezed_output")
    if op.name.endswith("Requantize"):
        limits = ()
    return [shape, limits, limits]


def _filter_limits(op: Op, low: str, high: str) -> Shape:
    if op.name == "QuantizedConv2DAndRequantize":
        scalars(op, low, high)
    for key in (low, high):
        if len(op.shape(key) or ()) > 1:
            op.fail(f"{described(op, key)} must be a scalar or a vector", "rank-mismatch")
    return refine(op.shape(low), op.shape(high))


def _with_range(op: Op, shape: Shape, operands: int) -> Outputs:
    """All inputs after the first few are limits."""
    scalars(op, *range(operands, len(op.inputs)))
    return [shape, (), ()]
