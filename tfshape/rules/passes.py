"""Names the integer that each pass of a loop picks out of data, such as `lengths[i]`."""

from __future__ import annotations

from tfshape.rules.op import Key, Op
from tfshape.types.dims import mentioned
from tfshape.types.tensor import Type, scalar


def named_by_pass(op: Op, picked: Type, index: Key) -> Type:
    """Sizes built on the new symbol are related to each other, and known to differ from pass to pass."""
    if picked.shape != () or picked.value is not None or op.dtypes[0] not in ("int32", "int64"):
        return picked
    symbols = [symbol for element in op.input(index).value or () for symbol in mentioned(element)]
    return scalar(op.fresh(signed=True)) if any(symbol.kind == "index" for symbol in symbols) else picked
