"""What running a StableHLO module adds to an ordinary call, loop or branch: its types are fixed at compile time."""

from __future__ import annotations

from collections.abc import Sequence

from tfshape.engine.evaluator import Types
from tfshape.model.graph import Graph
from tfshape.rules.op import Op
from tfshape.rules.operands import require_shape
from tfshape.types.shapes import refine


def module_arguments(op: Op, main: Graph) -> Types:
    """The node's inputs, which must fit the types that the main function declares."""
    shapes = [require_shape(op, position, each.declared.shape) for position, each in enumerate(main.arguments)]
    return tuple(t if t.shape == shape else t._replace(shape=shape) for t, shape in zip(op.inputs, shapes, strict=True))


def with_shapes_of(tensors: Types, others: Types) -> Types:
    """A loop's next state has the shapes of the last, however they are spelt, or the module would not compile."""
    return tuple(
        tensor if tensor.shape == other.shape or other.shape is None else tensor._replace(shape=other.shape, value=None)
        for tensor, other in zip(tensors, others, strict=True)
    )


def with_common_shapes(branches: Sequence[Types]) -> list[Types]:
    """All branches give the same shapes, or the module would not compile."""
    common = branches[0]
    for results in branches[1:]:
        pairs = zip(common, results, strict=True)
        common = tuple(a._replace(shape=refine(a.shape, b.shape)) for a, b in pairs)
    return [with_shapes_of(results, common) for results in branches]
