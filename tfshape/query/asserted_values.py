"""The assertions that hold an integer input's elements against a number, such as `assert_less(ids, 30522)`."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.engine.analysis import Entry
from tfshape.model.graph import MISSING, Node
from tfshape.query.constraints import EntryConstraints
from tfshape.query.indices import Values
from tfshape.query.paths import Paths
from tfshape.query.scopes import Step, Value
from tfshape.query.xla import is_compiled
from tfshape.types.named_tuple import NamedTuple
from tfshape.types.tensor import range_of

# Whether the left operand must be the smaller, and by how much at least.
_ORDERS = {"Less": (True, 1), "LessEqual": (True, 0), "Greater": (False, 1), "GreaterEqual": (False, 0)}


class AssertedValues(NamedTuple):
    node: Node
    key: str  # the input's
    values: Values


def asserted_values(paths: Paths, entry: Entry, constraints: EntryConstraints) -> Iterator[AssertedValues]:
    """Those that every call meets."""
    steps = [Step(residual.scope, residual.node) for residual in constraints.residuals if residual.node.op == "Assert"]
    ranges = {key: range_of(entry.summary.types[slot]) for key, slot in entry.inputs.items() if slot != MISSING}
    keys = {found[:2]: key for key, found in ranges.items() if found and found.low.has_elements}
    for step in steps:
        comparison = _comparison(paths, step) if step.is_well_formed and not is_compiled(step.scope) else None
        if comparison is None:
            continue
        is_rising, gap = _ORDERS[comparison.op]
        small, large = comparison.inputs if is_rising else comparison.inputs[::-1]
        for tested, bound in ((small, large), (large, small)):
            found, number = range_of(tested.type), bound.number
            if found and found[:2] in keys and isinstance(number, int) and bound.type.shape == ():
                values = Values(high=number - gap) if tested is small else Values(low=number + gap)
                yield AssertedValues(step.node, keys[found[:2]], values)


def _comparison(paths: Paths, assertion: Step) -> Step | None:
    """The comparison that must hold of all elements."""
    condition = _outside_its_guard(paths, assertion)
    reduction = condition.producer if condition else None
    if reduction is None or reduction.op != "All" or not reduction.is_well_formed:
        return None
    comparison = reduction.input(0).source.producer
    return comparison if comparison and comparison.op in _ORDERS and comparison.is_well_formed else None


def _outside_its_guard(paths: Paths, assertion: Step) -> Value | None:
    """Its condition, if every call tests that. `tf.Assert` puts the node in the false branch of a test of the same."""
    condition, call = assertion.input(0).source, assertion.scope.call
    if paths.is_certain(*assertion):
        return condition
    owner, passed = condition.argument_of, condition.passed
    if not (owner and passed and call and call.role == "branch" and condition.scope is assertion.scope):
        return None
    is_false_branch = getattr(owner.node.spec.attrs.get("else_branch"), "name", None) == call.summary.graph.name
    is_guard = is_false_branch and owner.input(0).source == passed.source and paths.is_certain(*owner)
    return passed.source if is_guard else None
