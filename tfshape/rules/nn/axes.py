"""Checks inputs against named axes, for ops whose operands have fixed ranks."""

from __future__ import annotations

from tfshape.rules.op import Key, Op
from tfshape.types.compare import at_least, equal
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.shapes import Dims, Shape, more_static, shape_text


def described(op: Op, key: Key) -> str:
    return f"{op.input_name(key)} {shape_text(op.shape(key))}"


def tied(op: Op, left: Dim, right: Dim, what: str, *keys: Key) -> Dim:
    """`Op.same`, with the shapes of the inputs that the two dims come from in the message."""
    if left == right:
        return left
    op.require(
        equal(left, right),
        lambda: f"{' and '.join(described(op, key) for key in keys)} differ in {what}: {left} against {right}",
        sizes=(left, right),
    )
    return more_static(left, right)


def named_sizes(op: Op, **patterns: str) -> dict[str, Dim]:
    """The size of each axis, given the inputs' axes as in `boxes="count 4", scores="count"`. `_` is any size."""
    sizes: dict[str, Dim] = {}
    sources: dict[str, str] = {}
    for key, pattern in patterns.items():
        names = pattern.split()
        dims = op.ranked(key, len(names))
        expected = tuple(int(name) if name.isdigit() else dim for name, dim in zip(names, dims, strict=True))
        if expected != dims:
            fitted(op, key, expected)
        for name, dim in zip(names, dims, strict=True):
            if name in sizes:
                sizes[name] = tied(op, sizes[name], dim, name.replace("_", " "), sources[name], key)
            elif name != "_" and not name.isdigit():
                sizes[name], sources[name] = dim, key
    return sizes


def fitted(op: Op, key: Key, expected: Shape) -> Shape:
    """The shape of an input that must have the expected one."""
    shape = op.shape(key)
    return op.agree(
        expected,
        shape,
        lambda: f"{op.input_name(key)} must be {shape_text(expected)}, but is {shape_text(shape)}",
        "shape-mismatch",
    )


def common_shape(op: Op, count: int, rank: int | None = None) -> Shape:
    """The shape that the first `count` inputs must share."""
    shape = None if rank is None else op.ranked(0, rank)
    for key in range(count):
        shape = fitted(op, key, shape)
    return shape


def scalars(op: Op, *keys: Key) -> None:
    for key in keys:
        op.ranked(key, 0)


def entries(op: Op, key: Key, count: int, least: int | None = None) -> Dims:
    """The elements of an input that must be a vector of this many, none of them below `least`."""
    fitted(op, key, (count,))
    found: Dims = op.value(key) or (UNKNOWN,) * count
    if least is not None:
        for entry in found:
            require_at_least(op, entry, least, f"an entry of {op.input_name(key)}")
    return found


def require_at_least(op: Op, size: Dim, least: int, what: str, code: str = "invalid-value") -> None:
    op.require(at_least(size, least), lambda: f"{what} is {size}, but must be at least {least}", code, sizes=(size,))


def nonempty_output(op: Op, shape: Dims) -> Dims:
    for size in shape:
        op.require(at_least(size, 1), lambda: f"the output {shape_text(shape)} must not be empty", sizes=(size,))
    return shape


def require_filled(op: Op, key: Key, *dims: Dim) -> None:
    """These dims of an input must not be 0."""
    for dim in dims:
        op.require(at_least(dim, 1), lambda: f"{described(op, key)} must not be empty", sizes=(dim,))
