"""Walks an analysis from its entries along the calls that can run, knowing how each context was reached."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.function_summary import FunctionSummary
from tfshape.engine.switches import conditional_nodes
from tfshape.model.graph import Node
from tfshape.query.interface import entries_of
from tfshape.query.scopes import Scope

_MAX_VISITS = 16  # of one context in one walk


class Paths:
    """The scopes that can run, depth first."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._conditional: dict[FunctionSummary, set[Node]] = {}

    def from_entry(self, entry: Entry, enter: Callable[[FunctionSummary], bool] = lambda _: True) -> Iterator[Scope]:
        """The contexts that the entry's outputs need, if `enter` accepts them and all their callers."""
        if enter(entry.summary):
            yield from self._walk(Scope.of_entry(self._analysis, entry), enter)

    def everything(self, enter: Callable[[FunctionSummary], bool] = lambda _: True) -> Iterator[Scope]:
        """The entries first, then the rest of the top level, then the functions that nothing calls."""
        analysis = self._analysis
        for entry in entries_of(analysis):
            yield from self.from_entry(entry, enter)
        rest = [analysis.top] if analysis.options.signature is None else []
        for summary in filter(enter, rest + analysis.uncalled):
            yield from self._walk(Scope(analysis, summary), enter)

    def is_conditional(self, summary: FunctionSummary, node: Node) -> bool:
        """Whether the node sits in an undecided TF1 branch."""
        if not self._analysis.has_switches(summary.graph):
            return False
        if summary not in self._conditional:
            self._conditional[summary] = conditional_nodes(summary)
        return node in self._conditional[summary]

    def is_certain(self, scope: Scope, node: Node) -> bool:
        """Whether no undecided branch or loop lies on the way to the node."""
        return not self.is_conditional(scope.summary, node) and all(
            call.certain and not self.is_conditional(caller.summary, at) for caller, at, call in scope.chain
        )

    def _walk(self, root: Scope, enter: Callable[[FunctionSummary], bool]) -> Iterator[Scope]:
        counts: dict[FunctionSummary, int] = {}
        pending = [root]
        while pending:
            scope = pending.pop()
            counts[scope.summary] = counts.get(scope.summary, 0) + 1
            if counts[scope.summary] <= _MAX_VISITS:
                yield scope
                pending += reversed(list(self._callees(scope, enter)))

    def _callees(self, scope: Scope, enter: Callable[[FunctionSummary], bool]) -> Iterator[Scope]:
        summary, live = scope.summary, scope.live
        frame_of = self._analysis.frames_in(summary.graph)
        for node, calls in summary.calls.items():
            if node in live.nodes and frame_of.get(node) is summary.frame:
                for call in calls:
                    if not call.dead and enter(call.summary):
                        yield scope.enter(node, call)
        for node, calls in summary.frames.items():
            for call in calls:
                if not call.dead and enter(call.summary):
                    yield scope.enter(node, call)
