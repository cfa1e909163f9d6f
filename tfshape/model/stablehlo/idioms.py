"""Rewrites the sequences of ops in which JAX spells one operation on sizes, and whose steps would lose the size."""

from __future__ import annotations

from typing import TypeAlias

from tfshape.model.stablehlo.instructions import Instruction, Value

# A name stands for any value, the same each time. A number is a constant, and a tuple an op with its operands.
Pattern: TypeAlias = "str | int | tuple[Pattern, ...]"

_QUOTIENT, _REMAINDER = ("divide", "x", "y"), ("remainder", "x", "y")
_INEXACT = ("NE", _REMAINDER, 0)
# StableHLO's division rounds towards zero, so Python's needs a correction where the signs differ.
_FLOORING: dict[str, Pattern] = {
    "jax.floor_divide": (
        "select",
        ("and", ("NE", ("sign", "x"), ("sign", "y")), _INEXACT),
        ("subtract", _QUOTIENT, 1),
        _QUOTIENT,
    ),
    "jax.remainder": (
        "select",
        ("and", ("NE", ("LT", _REMAINDER, 0), ("LT", "y", 0)), _INEXACT),
        ("add", _REMAINDER, "y"),
        _REMAINDER,
    ),
}


def rewrite_idiom(instruction: Instruction) -> None:
    """Changes the last instruction of an idiom in place. The others are then unused."""
    found: dict[str, Value] = {}
    if instruction.op == "stablehlo.select" and instruction.results[0].declared.dtype in ("int32", "int64"):
        for op, pattern in _FLOORING.items():
            found = {}
            if _matches(pattern, instruction.results[0], found):
                instruction.op, instruction.operands = op, (found["x"], found["y"])
                instruction.operand_names, instruction.attrs = ("lhs", "rhs"), {}
                return
    elif instruction.op == "stablehlo.real_dynamic_slice":
        # The start may depend on data, and then the limit alone says nothing of the size.
        operand, found["start"], limit, strides = instruction.operands
        if _matches(("add", "start", "sizes"), limit, found):
            instruction.operands = operand, found["start"], found["sizes"], strides
            instruction.operand_names = "operand", "start_indices", "slice_sizes", "strides"


def _matches(pattern: Pattern, value: Value, found: dict[str, Value]) -> bool:
    if isinstance(pattern, str):
        return found.setdefault(pattern, value) is value
    if isinstance(pattern, int):
        return value.constant is not None and value.constant.value == (pattern,)
    source, (op, *operands) = value.source, pattern
    if source is None or source.attrs.get("comparison_direction", source.op.removeprefix("stablehlo.")) != op:
        return False
    return all(_matches(each, operand, found) for each, operand in zip(operands, source.operands, strict=True))
