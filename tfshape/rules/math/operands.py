"""Checks on operands that several kinds of math op make."""

from __future__ import annotations

from collections.abc import Callable

from tfshape.rules.op import Op
from tfshape.types.compare import Truth, any_of, equal, greater
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.shapes import Shape, element_count, shape_text
from tfshape.types.tensor import Element


def lone_element(op: Op, name: str) -> Element:
    """The element of a scalar, for which the kernel also takes a vector of one."""
    if shape := op.shape(name):
        single = len(shape) == 1 and equal(shape[0], 1)
        op.require(single, lambda: f"`{name}` must be a scalar, but is {shape_text(shape)}", "rank-mismatch")
    return op.element(name)


def positive(op: Op, name: str) -> Dim:
    """The element of a scalar that must be above 0."""
    count: Dim = op.scalar(name)
    op.require(greater(count, 0), lambda: f"`{name}` is {count}, but must be positive", "invalid-value")
    return count


def require_length(op: Op, name: str, length: int) -> None:
    shape = op.ranked(name, 1)
    op.require(equal(shape[0], length), lambda: f"`{name}` must be [{length}], but is {shape_text(shape)}")


def matrices(op: Op, position: int) -> tuple[Shape, Dim, Dim]:
    """The batch shape, rows and columns of an input."""
    shape = op.min_rank(position, 2)
    return (None, UNKNOWN, UNKNOWN) if shape is None else (shape[:-2], shape[-2], shape[-1])


def require_unless_empty(op: Op, truth: Truth, shape: Shape, failure: Callable[[], str], code: str) -> None:
    """A check that the kernel makes only if a tensor of this shape has elements."""
    if truth is not True and (count := element_count(shape)) is not UNKNOWN:
        op.require(any_of(truth, equal(count, 0)), failure, code)
