"""Walks an analysis from its entries along the calls that can run, knowing how each context was reached."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.function_summary import Call, FunctionSummary
from tfshape.engine.liveness import Live
from tfshape.engine.switches import conditional_nodes
from tfshape.model.graph import Node
from tfshape.types.symbols import Site

_MAX_VISITS = 16  # of one context in one walk


class Visit(NamedTuple):
    summary: FunctionSummary
    live: Live
    entry: Entry | None  # None for what no signature needs
    caller: Visit | None = None
    node: Node | None = None  # the caller's node: a call, branch or loop, or a TF1 loop's LoopCond
    call: Call | None = None

    @property
    def chain(self) -> Iterator[tuple[Visit, Node, Call]]:
        """Each caller with its node and call, from the innermost out."""
        visit = self
        while visit.caller is not None and visit.node is not None and visit.call is not None:
            yield visit.caller, visit.node, visit.call
            visit = visit.caller

    @property
    def call_path(self) -> tuple[Site, ...]:
        return tuple(caller.summary.graph.site(node) for caller, node, _ in self.chain)[::-1]


class Paths:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._conditional: dict[FunctionSummary, set[Node]] = {}

    def from_entry(self, entry: Entry, enter: Callable[[FunctionSummary], bool] = lambda _: True) -> Iterator[Visit]:
        """The contexts that the entry's outputs need, if `enter` accepts them and all their callers."""
        if enter(entry.summary):
            live = self._analysis.liveness.of(entry.summary, frozenset(entry.outputs.values()))
            yield from self._walk(Visit(entry.summary, live, entry), enter)

    def everything(self, enter: Callable[[FunctionSummary], bool] = lambda _: True) -> Iterator[Visit]:
        """The entries first, then the rest of the top level, then the functions that nothing calls."""
        analysis = self._analysis
        for entry in analysis.entries:
            yield from self.from_entry(entry, enter)
        if analysis.options.signature is None and enter(analysis.top):
            slots = frozenset(slot for node in analysis.sinks for slot in node.outputs)
            live = analysis.liveness.of(analysis.top, slots, frozenset(analysis.sinks))
            yield from self._walk(Visit(analysis.top, live, None), enter)
        for summary in filter(enter, analysis.uncalled):
            graph = summary.graph
            live = analysis.liveness.of(summary, frozenset(graph.results), frozenset(graph.control_results))
            yield from self._walk(Visit(summary, live, None), enter)

    def is_conditional(self, summary: FunctionSummary, node: Node) -> bool:
        """Whether the node sits in an undecided TF1 branch."""
        if not self._analysis.interpreter.schedules[summary.graph].has_switches:
            return False
        if summary not in self._conditional:
            self._conditional[summary] = conditional_nodes(summary)
        return node in self._conditional[summary]

    def is_certain(self, visit: Visit, node: Node) -> bool:
        """Whether no undecided branch or loop lies on the way to the node."""
        return not self.is_conditional(visit.summary, node) and all(
            call.certain and not self.is_conditional(caller.summary, at) for caller, at, call in visit.chain
        )

    def _walk(self, root: Visit, enter: Callable[[FunctionSummary], bool]) -> Iterator[Visit]:
        counts: dict[FunctionSummary, int] = {}
        pending = [root]
        while pending:
            visit = pending.pop()
            counts[visit.summary] = counts.get(visit.summary, 0) + 1
            if counts[visit.summary] <= _MAX_VISITS:
                yield visit
                pending += reversed(list(self._callees(visit, enter)))

    def _callees(self, visit: Visit, enter: Callable[[FunctionSummary], bool]) -> Iterator[Visit]:
        summary, live = visit.summary, visit.live
        frame_of = self._analysis.interpreter.schedules[summary.graph].frame_of
        for node, calls in summary.calls.items():
            if node in live.nodes and frame_of.get(node) is summary.frame:
                for call in calls:
                    if not call.dead and enter(call.summary):
                        inner = self._analysis.liveness.within(node, calls, call, live)
                        yield Visit(call.summary, inner, visit.entry, visit, node, call)
        for node, calls in summary.frames.items():
            for call in calls:
                if not call.dead and enter(call.summary):
                    yield Visit(call.summary, live, visit.entry, visit, node, call)
