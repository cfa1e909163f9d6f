"""What the rules for records, queues, tables and datasets share: tuples of tensors whose sizes come from data."""

from __future__ import annotations

from collections.abc import Sequence

from tfshape.rules.op import Key, Op
from tfshape.types.compare import equal
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.handles import Contents
from tfshape.types.shapes import Shape, element_count, shape_text
from tfshape.types.tensor import Type

MISMATCH = "component-mismatch"


def contents(op: Op, key: Key, kind: str) -> Contents | None:
    handle = op.input(key).handle
    return handle if isinstance(handle, Contents) and handle.kind == kind else None


def holding(op: Op, handle: Contents | None = None) -> Type:
    """The output of an op that creates a resource. Older ops name theirs by a pair of strings."""
    return Type(None, (2,) if op.dtypes[0] == "string" else (), handle=handle)


def scalars(op: Op, names: str) -> None:
    """Checks that these inputs, as far as the op has them, are scalars."""
    for name in names.split():
        if op.has_input(name):
            op.ranked(name, 0)


def single(op: Op, key: Key) -> None:
    """Checks that an input has one element, of whatever rank."""
    shape = op.shape(key)
    op.require(
        equal(element_count(shape), 1),
        lambda: f"{op.input_name(key)} must have one element, but is {shape_text(shape)}",
    )


def max_rank(op: Op, key: Key, rank: int) -> Shape:
    shape = op.shape(key)
    if shape is not None and len(shape) > rank:
        op.fail(f"{op.input_name(key)} must have rank {rank} or less, but is {shape_text(shape)}", "rank-mismatch")
    return shape


def length(op: Op, key: Key) -> Dim:
    """The size of an input that must be a vector."""
    return op.ranked(key, 1)[0]


def positions(op: Op, name: str) -> range:
    """Where the tensors of a list input are, as keys."""
    assert op.spec.inputs is not None
    return op.spec.inputs.ranges[name]


def named(op: Op, shape: Shape) -> Shape:
    """The shape with a new symbol for each size that only the data decides."""
    return None if shape is None else tuple([op.fresh() if dim is UNKNOWN else dim for dim in shape])


def attr_shapes(op: Op, name: str, count: int) -> tuple[Shape, ...]:
    """An attr that must hold this many shapes."""
    shapes: tuple[Shape, ...] = op.attrs[name]
    if len(shapes) != count:
        op.fail(f"the attr {name} has {len(shapes)} shapes for {count} components", "invalid-attr")
    return shapes


def check_dtypes(op: Op, held: Sequence[Type], dtypes: Sequence[str | None], holder: str) -> None:
    """Checks that the op takes or gives the components that `holder` ("the queue") has."""
    if len(held) != len(dtypes):
        op.fail(f"{holder} has {len(held)} components, but {op.name} has {len(dtypes)}", MISMATCH)
    for index, (component, dtype) in enumerate(zip(held, dtypes, strict=True)):
        if component.dtype and dtype and component.dtype != dtype:
            op.fail(f"component {index} of {holder} is {component.dtype}, but {op.name} has {dtype}", MISMATCH)


def fit(op: Op, held: Shape, shape: Shape, what: str) -> Shape:
    """Merges the shape that `what` ("component 0 of the queue") has with the one that the op has for it."""
    return op.agree(
        held, shape, lambda: f"{what} is {shape_text(held)}, but {op.name} has {shape_text(shape)}", MISMATCH
    )
