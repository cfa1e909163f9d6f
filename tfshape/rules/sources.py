"""Ops that bring a tensor into the graph or hand one on unchanged."""

from __future__ import annotations

from tfshape.rules.op import Op, Output, Outputs
from tfshape.rules.registry import rule
from tfshape.types.shapes import Shape
from tfshape.types.tensor import FILLER, Type

_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21


def dereferenced(tensor: Type) -> Type:
    """A ref variable's content as a plain tensor. Any other tensor stays as it is."""
    if tensor.handle is not None and tensor.handle.kind == "variable" and tensor.dtype != "resource":
        return tensor._replace(handle=None)
    return tensor


@rule("Const HostConst")
def constant(op: Op) -> Output:
    tensor: Type = op.attrs["value"]
    if tensor.dtype != op.dtypes[0]:
        op.fail(f"the constant holds {tensor.dtype}, but its dtype attr says {op.dtypes[0]}", "invalid-attr")
    return tensor


@rule("Placeholder")
def placeholder(op: Op) -> Output:
    shape: Shape = op.attrs["shape"]
    return None if shape == () and op.host.producer <= _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS else shape


@rule("PlaceholderV2 ImmutableConst")
def declared(op: Op) -> Output:
    shape: Shape = op.attrs["shape"]
    return shape


@rule("PlaceholderWithDefault")
def placeholder_with_default(op: Op) -> Output:
    """It can be fed, so the default says nothing of the output."""
    return declared(op)


@rule("FakeParam")
def fake_param(op: Op) -> Output:
    return Type(None, op.attrs["shape"], hint=FILLER)


@rule("Identity StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity Print")
def identity(op: Op) -> Output:
    return dereferenced(op.inputs[0])


@rule("RefIdentity DebugGradientRefIdentity")
def ref_identity(op: Op) -> Output:
    return op.inputs[0]


@rule("IdentityN")
def identity_n(op: Op) -> Outputs:
    return [dereferenced(tensor) for tensor in op.inputs]


@rule("NoOp ControlTrigger _Retval _DeviceRetval")
def no_outputs(op: Op) -> Outputs:
    return []
