"""Lifts the constraints of nodes out of their loops and calls, to errors and to a signature's requirements."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.function_summary import Loop
from tfshape.model.graph import Node
from tfshape.query.interface import entries_of
from tfshape.query.paths import Paths
from tfshape.query.scopes import Scope
from tfshape.rules.op import Constraint
from tfshape.types.assume import as_remainder, raised_sizes
from tfshape.types.compare import Condition, Truth, any_of, at_most, conjuncts, disjuncts, greater
from tfshape.types.dims import mentioned, substitute_truth
from tfshape.types.expr import UNKNOWN, sole_atom
from tfshape.types.findings import Finding
from tfshape.types.symbols import Symbol


class Requirement(NamedTuple):
    """A call whose sizes don't satisfy the condition fails, at this node if not before."""

    condition: Condition
    scope: Scope
    node: Node
    constraint: Constraint


def last_iteration_failures(paths: Paths, scope: Scope) -> Iterator[tuple[Node, Finding]]:
    """Nodes that fail in a loop, if it runs at all: on its last iteration, or on every one."""
    in_loop = any(call.role == "body" for _, _, call in scope.chain)
    for node, constraint in scope.summary.constraints if in_loop else ():
        if node in scope.live.nodes:
            finding = Finding(
                constraint.code, "error", constraint.failure, scope.summary.graph.site(node), related=constraint.related
            )
            truth, _, where = _lifted(paths, scope, node, constraint)
            if truth is False:
                when = f"on the loop's last iteration, where {where}" if where else "on every iteration"
                yield node, finding._replace(message=f"{constraint.failure} {when}")
            elif limit := _one_iteration_too_many(paths, scope, node, constraint):
                message = f"{constraint.failure} if the loop runs to its limit, where {limit}"
                yield node, finding._replace(severity="warning", message=message)


def _one_iteration_too_many(paths: Paths, scope: Scope, node: Node, constraint: Constraint) -> str | None:
    """If a loop that may also stop early has a limit that is just too high for the node, that iteration in words."""
    loop = scope.call.loop if scope.call and scope.call.role == "body" else None
    if loop is None or loop.index is None or loop.index.at_most is None or paths.is_conditional(scope.summary, node):
        return None
    index, last = loop.index, loop.index.at_most
    before, at_last = (substitute_truth(constraint.condition, {index: number}) for number in (last - 1, last))
    return f"{index} = {last}" if before is True and at_last is False else None


def requirements(paths: Paths, entry: Entry) -> list[Requirement]:
    """What the input sizes must satisfy, from the nodes that run on every call."""
    found: dict[Condition, Requirement] = {}
    scopes = list(paths.from_entry(entry, lambda summary: summary.has_diagnostics))
    for _round in range(2):  # the first round may show that a loop must make an iteration
        for scope in scopes:
            for node, constraint in scope.summary.constraints:
                if constraint.condition not in found and node in scope.live.nodes:
                    truth, always, _ = _lifted(paths, scope, node, constraint, found)
                    for part in conjuncts(truth) if always else ():
                        if isinstance(part, Condition) and _is_on_inputs(part):
                            found.setdefault(part, Requirement(part, scope, node, constraint))
        if not found:
            break
    return [requirement for condition, requirement in found.items() if not _follows(condition, found)]


def _lifted(
    paths: Paths, scope: Scope, node: Node, constraint: Constraint, known: Container[Truth] = ()
) -> tuple[Truth, bool, str]:
    """The need with each loop's last iteration put in; whether every call meets it; and those iterations in words."""
    truth: Truth = constraint.condition
    where: list[str] = []
    always = not paths.is_conditional(scope.summary, node)
    for caller, call_node, call in scope.chain:
        loop = call.loop
        if always and call.role in ("body", "iteration") and call.number == 0 and loop and loop.last is not UNKNOWN:
            runs = greater(loop.trips, 0)
            if loop.index is not None and loop.index in mentioned(truth):
                truth = substitute_truth(truth, {loop.index: loop.last})
                where.append(f"{loop.index} = {loop.last}")
            if isinstance(if_it_runs := substitute_truth(truth, raised_sizes(runs)), bool):
                return if_it_runs, False, " and ".join(where)
            if runs not in known:
                truth = _unless_skipped(truth, loop)
        else:
            always = always and (call.certain or bool(loop and call.number == 0 and greater(loop.trips, 0) in known))
        always = always and not paths.is_conditional(caller.summary, call_node)
        if not always:
            break
    return truth, always, ""


def _unless_skipped(truth: Truth, loop: Loop) -> Truth:
    if greater(loop.trips, 0) is True:
        return truth
    size = sole_atom(loop.trips)
    if isinstance(size, Symbol) and substitute_truth(truth, {size: 0}) is True:
        return truth
    return any_of(truth, at_most(loop.trips, 0))


def _is_on_inputs(condition: Condition) -> bool:
    is_flat = all(part.relation in (">=", "==", "!=") for part in disjuncts(condition))
    return is_flat and all(symbol.kind in ("input", "value") for symbol in condition.symbols)


def _follows(condition: Condition, others: dict[Condition, Requirement]) -> bool:
    """Whether another requirement plainly implies it."""
    if condition.relation == "or":
        narrower = (set(disjuncts(other)) < set(condition.args) for other in others)
        return any(narrower) or any(_follows(part, others) for part in condition.args)
    return condition.relation == ">=" and any(
        other.relation == ">="
        and other.symbols == condition.symbols
        and other != condition
        and at_most(other.args[0], condition.args[0]) is True
        and at_most(condition.args[0], other.args[0]) is not True
        for other in others
    )


def signature_requirements(analysis: Analysis) -> dict[str | None, list[Condition]]:
    """What each signature requires, as it is shown."""
    paths = Paths(analysis)
    return {
        entry.key: [as_remainder(found.condition) for found in requirements(paths, entry)]
        for entry in entries_of(analysis)
    }
