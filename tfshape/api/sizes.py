"""Dims as callers write and read them: a number, the text of an expression, or None."""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from tfshape.types.dims import broadcast, maximum, minimum
from tfshape.types.expr import UNKNOWN, Dim, as_dim
from tfshape.types.findings import TfshapeError
from tfshape.types.shapes import MAX_RANK, Shape
from tfshape.types.symbols import Namer, Symbol

PlainDim: TypeAlias = int | str | None
PlainShape: TypeAlias = tuple[PlainDim, ...] | None

_OPERATORS: dict[type, Callable[[Dim, Dim], Dim]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., Dim]] = {"min": minimum, "max": maximum, "broadcast": broadcast}


class _Named(Symbol):
    __slots__ = ("__weakref__",)


_symbols: WeakValueDictionary[str, _Named] = WeakValueDictionary()  # a name lives as long as a tensor that has it
_numbers = itertools.count(1)


def named_size(name: str) -> Dim:
    """The same name is the same size, in any call."""
    return as_dim(_symbols.setdefault(name, _Named(name)))


def renewed(symbol: Symbol) -> Dim:
    """A data-dependent size with the same bounds, under a name that no other has."""
    stem = Namer().unique(symbol.hint)
    name = next(name for number in _numbers if (name := f"{stem}_{number}") not in _symbols)
    twin = _symbols[name] = _Named(name)
    twin.low, twin.high = symbol.low, symbol.high
    return as_dim(twin)


def plain_dim(dim: Dim) -> PlainDim:
    return dim if isinstance(dim, int) else None if dim is UNKNOWN else str(dim)


def plain_shape(shape: Shape) -> PlainShape:
    return None if shape is None else tuple(map(plain_dim, shape))


def given_dims(shape: Any) -> PlainShape:
    """Of a sequence or a tf.TensorShape, with -1 as None."""
    if shape is None or getattr(shape, "rank", 0) is None:
        return None
    if isinstance(shape, (str, bytes)) or not isinstance(shape, Iterable):
        raise TfshapeError(f"{shape!r} is no shape; write one like ['batch', 128, None], or [] for a scalar")
    dims = tuple(map(_given_dim, shape))
    if len(dims) > MAX_RANK:
        raise TfshapeError(f"a shape has {len(dims)} dims, but TensorFlow allows at most {MAX_RANK}")
    return dims


def parse_dim(dim: PlainDim) -> Dim:
    if not isinstance(dim, str):
        return UNKNOWN if dim is None else dim
    try:
        return _evaluate(ast.parse(dim.strip(), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        raise TfshapeError(f"{dim!r} is no dim; write a size, a name, an expression such as '2*n', or None") from None


def parse_shape(shape: Any) -> Shape:
    given = given_dims(shape)
    parsed = None if given is None else tuple(map(parse_dim, given))
    if any(isinstance(dim, int) and dim < 0 for dim in parsed or ()):
        raise TfshapeError(f"the shape {shape!r} has a negative size")
    return parsed


def _given_dim(dim: Any) -> PlainDim:
    if dim is None or isinstance(dim, str):
        return None if dim in ("?", "-1", "None") else dim
    if isinstance(dim, bool) or not hasattr(dim, "__index__") or not -1 <= dim < 2**63:
        raise TfshapeError(f"{dim!r} is no dim; write a size, a name such as 'batch', or None")
    return None if dim == -1 else operator.index(dim)


def _evaluate(node: ast.expr) -> Dim:
    match node:
        case ast.Constant(value=int(number)) if not isinstance(number, bool):
            return number
        case ast.Name(id=name) if name not in _FUNCTIONS:
            return named_size(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left), _evaluate(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS and arguments:
            return _FUNCTIONS[name](*map(_evaluate, arguments))
    raise ValueError(node)
