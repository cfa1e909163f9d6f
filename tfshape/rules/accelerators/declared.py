"""Ops whose attrs declare the shapes of their outputs: compiled modules, custom calls and transfers."""

from __future__ import annotations

from tfshape.rules.op import Op, Output, Outputs
from tfshape.rules.operands import named_sizes
from tfshape.rules.registry import rule
from tfshape.types.shapes import Shape

_SHAPE_LISTS = {"XlaCallModule": "Sout", "XlaCustomCallV2": "result_shapes", "DTensorRestoreV2": "input_shapes"}


@rule("XlaCustomCall XlaRecv XlaRecvFromHost InfeedDequeue OutfeedDequeue OutfeedDequeueV2 TPUDummyInput")
@rule("CollectiveBcastRecv CollectiveBcastSend NcclBroadcast")
def one_shape(op: Op) -> Output:
    if op.has_input("device_ordinal"):
        op.scalar("device_ordinal")
    shape: Shape = op.attrs["shape"]
    return shape


@rule("XlaCallModule XlaCustomCallV2 InfeedDequeueTuple OutfeedDequeueTuple OutfeedDequeueTupleV2 DTensorRestoreV2")
def many_shapes(op: Op) -> Outputs:
    if op.has_input("device_ordinal"):
        op.scalar("device_ordinal")
    if op.has_input("prefix"):
        named_sizes(op, prefix="", tensor_names="tensors", shape_and_slices="tensors")
    name = _SHAPE_LISTS.get(op.name, "shapes")
    shapes = op.attrs[name]
    if len(shapes) != len(op.dtypes):
        op.fail(f"{name} has {len(shapes)} shapes for {len(op.dtypes)} outputs", "invalid-attr")
    return list(shapes)


@rule("XlaHostCompute")
def host_compute(op: Op) -> Outputs:
    """A function can take the place of the shapes."""
    return [None] * len(op.dtypes) if op.attrs["shape_inference_graph"].name else many_shapes(op)


@rule("XlaSend XlaSendToHost InfeedEnqueue InfeedEnqueueTuple InfeedEnqueuePrelinearizedBuffer")
@rule("OutfeedEnqueue OutfeedEnqueueTuple")
def send(op: Op) -> Outputs:
    return []


@rule("Prelinearize PrelinearizeTuple")
def prelinearize(op: Op) -> Output:
    return ()
