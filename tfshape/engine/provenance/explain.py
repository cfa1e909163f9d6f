"""Answers `why`: the origins of each size of one tensor, in each context that it is computed in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.context import Context
from tfshape.engine.provenance.history import Event, history, is_list
from tfshape.engine.provenance.parts import LENGTH, RANK, Part, holder, parts_of
from tfshape.engine.provenance.points import Point, Scope
from tfshape.engine.provenance.targets import Target
from tfshape.engine.provenance.trace import Step, flattened, trace
from tfshape.types.expr import Dim
from tfshape.types.symbols import Site
from tfshape.types.tensor import Type

MAX_CONTEXTS = 4
_MAX_ELEMENTS = 8  # of an integer tensor; more are no shape


class Answer(NamedTuple):
    part: Part
    size: Dim
    steps: list[Step]
    advice: list[str]  # what would make it a number


class Case(NamedTuple):
    """The tensor in one context."""

    signature: str | None
    call_path: tuple[Site, ...]
    tensor: Type
    dead: bool
    answers: list[Answer]
    history: list[Event]


class Explanation(NamedTuple):
    name: str
    site: Site
    output: int
    cases: list[Case]
    left_out: int  # further contexts, with other types


def explain(analysis: Analysis, target: Target) -> Explanation:
    places: dict[Type, tuple[Entry | None, Scope, bool]] = {}
    for entry, scope, dead in _scopes(analysis, target):
        if not (dead and places and not next(iter(places.values()))[2]):
            places.setdefault(scope.context.types[target.slot], (entry, scope, dead))
    cases = [_case(analysis, *place, target.slot) for place in list(places.values())[:MAX_CONTEXTS]]
    point = Point(next(iter(places.values()))[1], target.slot, RANK)
    output = 0 if point.node is None else target.slot - point.node.first
    return Explanation(target.name, point.site, output, cases, len(places) - len(cases))


def _scopes(analysis: Analysis, target: Target) -> Iterator[tuple[Entry | None, Scope, bool]]:
    """Those that run the target's graph, with the signature that leads there and whether they are dead; dead last."""
    if target.entry is not None or target.graph.name is None:
        yield target.entry, Scope(target.entry.context if target.entry else analysis.top), False
        return
    for dead_too in (False, True):
        seen: set[Context] = set()
        for root in analysis.roots:
            for scope in Scope(root).below(dead_too, seen):
                if scope.context.graph.name == target.graph.name and target.slot < len(scope.context.types):
                    yield _entry_behind(analysis, scope), scope, dead_too


def _entry_behind(analysis: Analysis, scope: Scope) -> Entry | None:
    root = scope.root
    while scope.caller is not None and scope.caller is not root:
        scope = scope.caller
    for entry in analysis.signatures.values():
        if entry.context is root.context:
            needed = analysis.liveness.of(entry.context, frozenset(entry.outputs.values())).nodes
            if scope.node in needed:
                return entry
    return None


def _case(analysis: Analysis, entry: Entry | None, scope: Scope, dead: bool, slot: int) -> Case:
    names = {fed: key for e in [*analysis.signatures.values(), *filter(None, [entry])] for key, fed in e.inputs.items()}
    tensor = scope.context.types[slot]
    answers = [_answer(Point(scope, slot, part), names) for part in _asked_parts(tensor)]
    dead = dead or scope.context.graph.producers[slot] in scope.context.dead
    events = history(scope, slot) if is_list(tensor) else []
    return Case(entry.key if entry else None, scope.call_path, tensor, dead, answers, events)


def _asked_parts(tensor: Type) -> list[Part]:
    """A handle's own shape says nothing; what it holds does."""
    parts = [part for part in parts_of(tensor) if part.kind != "declared" and len(part.inside) < 2]
    elements = [part for part in parts if part.kind == "element"]
    if tensor.value is None or len(elements) > _MAX_ELEMENTS or len(tensor.shape or ()) > 1:
        elements = []
    handle = tensor.handle
    if handle is None:
        return [part for part in parts if part.kind == "dim"] + elements or [RANK]
    asked = [LENGTH] if is_list(tensor) and handle.kind != "stack" else []
    for component in range(len(handle.elements)):
        rank = Part("rank", 0, (component,))
        if (item := holder(tensor, rank)) is not None:
            dims = [part for part in parts if part.kind == "dim" and part.inside == rank.inside]
            asked += [rank] if item.shape is None else dims
    return asked


def _answer(point: Point, names: dict[int, str]) -> Answer:
    size, steps = point.size, trace(point, names)
    assert size is not None
    advice = [] if isinstance(size, int) else [step.advice for step in flattened(steps) if step.advice]
    return Answer(point.part, size, steps, list(dict.fromkeys(advice)))
