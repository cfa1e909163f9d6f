"""Reads the dims and conditions of a description back into the algebra. Nothing in them is executed."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from tfshape.diff.description import Port
from tfshape.types import compare, dims
from tfshape.types.compare import Truth
from tfshape.types.division import floor_divide, modulo
from tfshape.types.expr import UNKNOWN, Dim, as_dim
from tfshape.types.symbols import Symbol

_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: floor_divide,
    ast.Mod: modulo,
    "min": dims.minimum,
    "max": dims.maximum,
    "broadcast": dims.broadcast,
}
_RELATIONS: dict[object, Callable[[Dim, Dim], Truth]] = {
    ast.Eq: compare.equal,
    ast.NotEq: compare.unequal,
    ast.GtE: compare.at_least,
    ast.LtE: compare.at_most,
}
_MAX_LENGTH = 20_000


class BadFormula(Exception):
    """Only a damaged snapshot has one."""


def split_dims(text: str) -> tuple[str, ...]:
    """At the commas outside parentheses."""
    found: list[str] = []
    for piece in text.split(", ") if text else ():
        if found and found[-1].count("(") > found[-1].count(")"):
            found[-1] += f", {piece}"
        else:
            found.append(piece)
    return tuple(found)


class Sizes:
    """What the names in one signature's formulas stand for."""

    def __init__(self, inputs: Mapping[str, Port]) -> None:
        self.named: dict[str, Dim] = {}
        for port in inputs.values():
            self.declare(port)

    def declare(self, port: Port) -> None:
        for name in (*(port.dims or ()), port.value):
            if name.isidentifier() and name not in self.named:
                self.named[name] = as_dim(Symbol(name, signed=name == port.value))

    def dim(self, text: str) -> Dim:
        return UNKNOWN if text == "?" else self._read(text, self._dim)

    def condition(self, text: str) -> Truth:
        return self._read(text, self._condition)  # type: ignore[no-any-return]

    def _read(self, text: str, convert: Callable[[ast.expr], Any]) -> Any:
        try:
            return convert(ast.parse(text[:_MAX_LENGTH], mode="eval").body)
        except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
            raise BadFormula(text) from None

    def _dim(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int(number)):
                return int(number)
            case ast.Name(id=name):
                return self.named[name]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._dim(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATIONS[type(op)](self._dim(left), self._dim(right))
            case ast.Call(func=ast.Name(id=name), args=[_, *_] as arguments):
                return _OPERATIONS[name](*map(self._dim, arguments))
        raise ValueError(node)

    def _condition(self, node: ast.expr) -> Truth:
        match node:
            case ast.BoolOp(op=op, values=parts):
                return (compare.any_of if isinstance(op, ast.Or) else compare.all_of)(*map(self._condition, parts))
            case ast.Compare(left=left, ops=[relation], comparators=[right]):
                return _RELATIONS[type(relation)](self._dim(left), self._dim(right))
        raise ValueError(node)
