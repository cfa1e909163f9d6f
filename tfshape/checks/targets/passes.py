"""What the passes of a loop write to one list."""

from __future__ import annotations

from tfshape.checks.targets.lists import Buffer
from tfshape.checks.targets.program import Step, Value
from tfshape.checks.targets.sizes import filtered, is_given, usually_equal
from tfshape.engine.context import Loop
from tfshape.types.dims import mentioned, substitute
from tfshape.types.expr import Dim
from tfshape.types.symbols import Symbol


def loops_since(step: Step, buffer: Buffer) -> list[tuple[Loop, Symbol, int]]:
    """The loops that run the step again and again on one list: each with its index, and when its body began."""
    outside = set(buffer.creator.scope.outward)
    bodies = [scope for scope in step.scope.outward if scope not in outside and scope.role == "body"]
    loops = [(body.call.loop, body.context.born) for body in bodies if body.call and body.call.loop]
    return [(loop, loop.index, born) for loop, born in loops if loop.index is not None and loop.trips != 1]


def varies(item: Value, write: Step, buffer: Buffer) -> bool:
    """Whether the item's shape changes from pass to pass."""
    return any(_dim_varies(dim, write, buffer) for dim in item.type.shape or ())


def _dim_varies(dim: Dim, write: Step, buffer: Buffer) -> bool:
    for loop, counter, born in loops_since(write, buffer) if not is_given(dim) else ():
        if any(count.serial > born for count in filtered(dim)):
            return True
        first, *later = (substitute(dim, {counter: number}) for number in (0, 1, loop.last))
        if counter in mentioned(dim) and any(usually_equal(first, other) is False for other in later):
            return True
    return False
