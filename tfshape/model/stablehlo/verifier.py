"""Checks what the rules take for granted of a known op: how many operands it has, and their dtypes."""

from __future__ import annotations

from tfshape.model.stablehlo.bytecode import damaged
from tfshape.model.stablehlo.instructions import Instruction
from tfshape.model.stablehlo.opset import Version
from tfshape.types.dtypes import INTEGER_RANGES

_SIZE_OPERANDS = frozenset(
    {
        *("output_dimensions", "output_shape", "shape", "slice_sizes", "limit_indices", "strides", "padding"),
        *("edge_padding_low", "edge_padding_high", "interior_padding", "start_indices"),
    }
)
_RESULT_DTYPES = {"compare": "bool", "get_dimension_size": "int32"}
# The ops whose rules hand on the elements of their operands, or compute with them.
_KEEP_DTYPE = frozenset(
    {
        *("reshape", "dynamic_reshape", "broadcast_in_dim", "dynamic_broadcast_in_dim", "concatenate", "slice"),
        *("real_dynamic_slice", "clamp", "select", "negate", "sign", "not", "add", "subtract", "multiply", "divide"),
        *("remainder", "maximum", "minimum", "power", "and", "or", "xor"),
    }
)


def verify(instruction: Instruction, version: Version) -> None:
    """Raises Unreadable for an op that StableHLO's own verifier would refuse."""
    op, names = version.op, version.operands
    has_list = any(name.startswith("*") for name in names)
    spare = len(instruction.operands) - len(names) + has_list
    if spare < 0 or (spare and not has_list):
        raise damaged(f"a {op} has {len(instruction.operands)} operands")
    data = set()
    for position, value in enumerate(instruction.operands):
        name, dtype = names[min(position, len(names) - 1)], value.declared.dtype
        if name in _SIZE_OPERANDS or name == "pred":
            if dtype not in (("bool",) if name == "pred" else INTEGER_RANGES):
                raise damaged(f"the {name} of a {op} is {dtype}")
        else:
            data.add(dtype)
    results = {value.declared.dtype for value in instruction.results}
    is_quantized = any(dtype and dtype.startswith("q") for dtype in data | results)
    if op in _RESULT_DTYPES:
        fits = results == {_RESULT_DTYPES[op]} and len(data) == 1
    else:
        fits = op not in _KEEP_DTYPE or (len(data) == 1 and data == results)
    if not fits and not is_quantized:
        raise damaged(f"the dtypes of a {op} do not fit together")
