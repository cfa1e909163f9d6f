"""Reads and checks the integer operands that several array ops share: axes, pairs, sizes and indices."""

from __future__ import annotations

from collections.abc import Iterable

from tfshape.rules.op import Key, Op
from tfshape.types.compare import Truth, any_of, at_least, equal, less
from tfshape.types.dims import maximum, minimum, select, substitute
from tfshape.types.expr import UNKNOWN, Dim, Expr, as_dim
from tfshape.types.prover import never_negative
from tfshape.types.shapes import MAX_RANK, Dims, Shape, element_count, shape_text, unknown_dims
from tfshape.types.symbols import Symbol
from tfshape.types.tensor import COUNTING, Type

_SMALL_SIZES = (1, 2, 4, 8, 16, 32)


def lone_element(op: Op, key: Key) -> Dim:
    """The element of an operand that is a scalar or, as old graphs have it, any other tensor of one element."""
    shape = op.shape(key)
    if equal(element_count(shape), 1) is False:
        op.fail(f"{op.input_name(key)} must be a scalar, but is {shape_text(shape)}", "rank-mismatch")
    element: Dim = op.element(key)
    return element


def known_axis(op: Op, axis: Dim, rank: int) -> int | None:
    """An axis operand counted from the front, if its value or the rank settles it."""
    if isinstance(axis, int):
        return op.axis(axis, rank)
    return 0 if rank == 1 else None


def per_axis(op: Op, shape: Shape, *keys: Key) -> Shape:
    """The shape of a tensor for each of whose axes these operands have one entry."""
    for key in keys:
        operand = op.shape(key)
        if not operand:
            continue
        if shape is not None:
            op.require(
                equal(operand[0], len(shape)),
                f"{op.input_name(key)} has {operand[0]} entries for the {len(shape)} axes of {shape_text(shape)}",
                "rank-mismatch",
            )
        elif isinstance(operand[0], int):
            shape = unknown_dims(operand[0])
    return shape


def entries(op: Op, key: Key, count: int) -> Dims:
    """The elements of an operand that has this many."""
    value = op.input(key).value
    return value if value is not None and len(value) == count else (UNKNOWN,) * count


def vector_length(op: Op, *keys: Key) -> int | None:
    """The length that these vectors must share, if it is a number and small enough to count axes."""
    length = op.ranked(keys[0], 1)[0]
    for key in keys[1:]:
        what = f"the lengths of {op.input_name(keys[0])} and {op.input_name(key)}"
        length = op.same(length, op.ranked(key, 1)[0], what)
    return length if isinstance(length, int) and length <= MAX_RANK else None


def margins(op: Op, key: Key, count: int) -> list[tuple[Dim, Dim]]:
    """The rows of a `[count, 2]` operand of paddings or crops."""
    op.merge(op.ranked(key, 2), (count, 2), f"the actual and expected shapes of {op.input_name(key)}")
    sizes = entries(op, key, 2 * count)
    for size in sizes:
        op.require_size(size, f"an entry of {op.input_name(key)}")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def is_empty(dims: Iterable[Dim]) -> Truth:
    return any_of(*[equal(dim, 0) for dim in dims])


def require_multiple(op: Op, size: Dim, factor: Dim, what: str) -> Dim:
    """The quotient of a size that must divide evenly."""
    op.require(equal(size % factor, 0), lambda: f"{what} is {size}, which is no multiple of {factor}", sizes=(size,))
    return size // factor


def index_range(indices: Type) -> tuple[Dim, Dim]:
    """The least and the greatest of the indices that are known."""
    if indices.hint == COUNTING and indices.shape and indices.value is None:
        return 0, indices.shape[0] - 1
    known = {index: None for index in indices.value or () if index is not UNKNOWN}
    return (minimum(*known), maximum(*known)) if known else (UNKNOWN, UNKNOWN)


def require_indices(op: Op, indices: Type, size: Dim, shape: Shape, excused: Truth = False) -> None:
    """Indices into an axis of this size must lie in it, unless the kernel has nothing to copy."""
    low, high = index_range(indices)
    for index, inside in ((low, at_least(low, 0)), (high, less(high, size))):
        if index is not UNKNOWN and inside is not True:
            message = f"index {index} is out of range for an axis of size {size} in {shape_text(shape)}"
            op.require(any_of(inside, excused), message, "index-out-of-range", sizes=(size,))


def by_sign(operand: Dim, plain: Dim, negative: Dim, context: Iterable[Dim] = ()) -> Dim:
    """A size that is `plain` unless the operand is negative. `context` holds sizes, which never are.

    Operands such as `n - 1` are negative only for a few small `n`, where the two answers mostly agree.
    """
    cases = negative_cases(operand, context)
    if cases is not None:
        for size in (plain, maximum(plain, 0)):
            if all(equal(substitute(size, case), substitute(negative, case)) is True for case in cases):
                return size
    return select(at_least(operand, 0), plain, negative)


def negative_cases(operand: Dim, context: Iterable[Dim]) -> list[dict[Symbol, Dim]] | None:
    """The values of its one symbol that make the operand negative and no size in the context, if they are few."""
    if never_negative(operand):
        return []
    if not isinstance(operand, Expr) or operand is UNKNOWN:
        return None
    sizes = [size for size in context if isinstance(size, Expr) and size is not UNKNOWN]
    if any(never_negative(operand - size) for size in sizes):
        return []
    symbol, *others = operand.symbols
    if others or symbol.low < 0:
        return None
    for limit in _SMALL_SIZES:
        if never_negative(substitute(operand, {symbol: as_dim(symbol) + limit})):
            cases: list[dict[Symbol, Dim]] = [{symbol: size} for size in range(limit)]
            return [
                case
                for case in cases
                if not never_negative(substitute(operand, case))
                and not any(less(substitute(size, case), 0) is True for size in sizes)
            ]
    return None
