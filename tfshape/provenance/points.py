"""What the walk moves between: a part of a tensor, in a context reached along one call path."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tfshape.engine.function_summary import Call, FunctionSummary
from tfshape.engine.schedule import Frame
from tfshape.model.graph import Node
from tfshape.provenance.parts import TypePart, size_at
from tfshape.query.paths import Visit
from tfshape.types.expr import Dim
from tfshape.types.symbols import Site
from tfshape.types.tensor import Type

Kind = Literal[
    "input",
    "argument",
    "weight",
    "constant",
    "op",
    "computed",
    "data",
    "loop",
    "loop-exit",
    "branches",
    "written",
    "no-rule",
    "recorded",
    "failure",
    "untraced",
]


class Scope:
    """A context and the call that led to it. Each call path has one, so they compare by identity."""

    def __init__(
        self, summary: FunctionSummary, caller: Scope | None = None, node: Node | None = None, call: Call | None = None
    ) -> None:
        self.summary, self.caller, self.node, self.call = summary, caller, node, call
        self.frame = summary.frame if isinstance(summary.frame, Frame) else None
        self._entered: dict[tuple[Node, FunctionSummary, str, int], Scope] = {}
        self._members: set[Node] | None = None
        self._loops: dict[Node, Node] | None = None

    @property
    def root(self) -> Scope:
        scope = self
        while scope.caller is not None:
            scope = scope.caller
        return scope

    @property
    def call_path(self) -> tuple[Site, ...]:
        """The calls, branches and loops that lead here, outermost first."""
        scope, sites = self, []
        while scope.caller is not None and scope.node is not None:
            sites.append(scope.caller.summary.graph.site(scope.node))
            scope = scope.caller
        return tuple(sites[::-1])

    def enter(self, node: Node, call: Call) -> Scope:
        key = node, call.summary, call.role, call.number
        if key not in self._entered:
            self._entered[key] = Scope(call.summary, self, node, call)
        return self._entered[key]

    def calls_at(self, node: Node) -> list[Call]:
        return self.summary.calls.get(node) or self.summary.frames.get(node, [])

    def owner(self, node: Node) -> Scope:
        """The scope that ran a node of this graph: that of the innermost TF1 loop around it."""
        scope = self
        while scope.frame is not None and scope.caller is not None and not scope._runs(node):
            scope = scope.caller
        while scope.summary.frames and (anchor := scope._loop_around(node)) is not None:
            body = next(call for call in scope.summary.frames[anchor] if call.role == "body")
            scope = scope.enter(anchor, body)
        return scope

    def below(self, dead_too: bool = False, seen: set[FunctionSummary] | None = None) -> Iterator[Scope]:
        """This scope and one for each context that it leads to, breadth first, without a loop's exact passes."""
        seen = set() if seen is None else seen
        scopes = [self]
        for scope in scopes:
            if scope.summary not in seen:
                seen.add(scope.summary)
                yield scope
                for node, calls in list(scope.summary.calls.items()):
                    taken = [call for call in calls if call.role != "iteration" and (dead_too or not call.dead)]
                    scopes += [scope.owner(node).enter(node, call) for call in taken]

    def _runs(self, node: Node) -> bool:
        if self._members is None:
            self._members = _repeated_nodes(self.frame)
        return node in self._members

    def _loop_around(self, node: Node) -> Node | None:
        if self._loops is None:
            self._loops = {
                member: anchor
                for anchor, calls in self.summary.frames.items()
                for member in _repeated_nodes(calls[0].summary.frame)
            }
        return self._loops.get(node)


def _repeated_nodes(frame: object) -> set[Node]:
    if not isinstance(frame, Frame):
        return set()
    return set(frame.nodes).difference(frame.enters, frame.tail)


def scope_of(visit: Visit) -> Scope:
    chain = list(visit.chain)[::-1]
    scope = Scope(chain[0][0].summary if chain else visit.summary)
    for _, node, call in chain:
        scope = scope.enter(node, call)
    return scope


class Point(NamedTuple):
    scope: Scope
    slot: int
    part: TypePart

    @property
    def tensor(self) -> Type:
        return self.scope.summary.types[self.slot]

    @property
    def size(self) -> Dim | None:
        return size_at(self.tensor, self.part)

    @property
    def node(self) -> Node | None:
        return self.scope.summary.graph.producers[self.slot]

    @property
    def site(self) -> Site:
        graph, node = self.scope.summary.graph, self.node
        return Site(graph.name, graph.tensor_name(self.slot), "_Arg") if node is None else graph.site(node)

    def at(self, slot: int, scope: Scope | None = None) -> Point:
        """The same part of another tensor."""
        return Point(scope or self.scope, slot, self.part)


class Hop(NamedTuple):
    """One move backwards. Without a kind, the size is only passed on, from any of the sources."""

    sources: tuple[Point, ...] = ()
    kind: Kind | None = None
    text: str = ""
    advice: str | None = None  # what would pin an unknown down
    site: Site | None = None  # where that is not the point's own node


def ports(node: Node, name: str) -> list[int]:
    """The positions of the inputs that the op's definition calls `name`."""
    positions = node.spec.inputs.ranges.get(name, ()) if node.spec.inputs else ()
    return [position for position in positions if position < len(node.inputs)]
