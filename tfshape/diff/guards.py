"""Steps that accept or refuse a call by its content, which no requirement on sizes describes."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.diff.description import parses_examples
from tfshape.diff.edits import Edits

_ASSERT = "Assert"


def changed_guards(edits: Edits) -> Iterator[tuple[int, str]]:
    """Each one that is new or tests something else, and what to say of it."""
    side, changed = edits.new, {*edits.added, *edits.edited}
    guards = [at for at, step in enumerate(side.steps) if step.op == _ASSERT or parses_examples(step.op)]
    tested = _conditions_after(edits, changed) if guards else set()
    for position in guards:
        step = side.steps[position]
        if step.op != _ASSERT:
            defaults = [source for source in step.sources if side.steps[source].op == "Const"]
            if not changed.isdisjoint([position, *defaults]) or _has_other_dtypes(edits, position):
                yield position, f"{step.title} parses other features (the Examples that worked may not have them)"
        elif step.operands and step.operands[0] != "true":
            condition = step.operands[0]
            if position not in edits.backward or (not isinstance(condition, str) and condition[0] in tested):
                yield position, f"{step.title} asserts something new (calls that worked may not meet it)"


def _conditions_after(edits: Edits, changed: set[int]) -> set[int]:
    """The integers and truths that changed, or are computed from such alone."""
    side = edits.new
    others = {at for at, step in enumerate(side.steps) if not "".join(step.types).startswith(("int", "bool"))}
    return side.downstream(changed - others, but=others)


def _has_other_dtypes(edits: Edits, position: int) -> bool:
    steps = edits.before(position), edits.new.steps[position]
    old, new = ([text.partition("[")[0] for text in step.types] for step in steps)
    return old != new
