"""Which nodes reach a target's compiler.

Both targets inline calls and drop what no output needs. Unlike TensorFlow's runtime, they take a loop or a branch
whole, with its unused variables and results.
"""

from __future__ import annotations

from collections.abc import Iterable

from tfshape.engine.function_summary import FunctionSummary
from tfshape.engine.liveness import Live
from tfshape.model.graph import Node

LOOPS = frozenset({"While", "StatelessWhile", "_While", "XlaWhile"})


class Pruner:
    def __init__(self, keeps_loops: bool) -> None:
        self._keeps_loops = keeps_loops  # whether a loop stays although the caller drops the result that needs it
        self._known: dict[tuple[FunctionSummary, frozenset[int]], Live] = {}

    def whole(self, summary: FunctionSummary) -> Live:
        return self.kept(summary, frozenset(summary.graph.results))

    def called(self, node: Node, callee: FunctionSummary, outer: Live) -> Live:
        results = callee.graph.results
        wanted = {result for slot, result in zip(node.outputs, results, strict=True) if slot in outer.slots}
        if self._keeps_loops:
            wanted.update(loop.first for loop in self.whole(callee).nodes if loop.op in LOOPS and loop.count)
        return self.kept(callee, frozenset(wanted))

    def kept(self, summary: FunctionSummary, slots: frozenset[int]) -> Live:
        if (summary, slots) not in self._known:
            self._known[summary, slots] = self._trace(summary, slots)
        return self._known[summary, slots]

    def _trace(self, summary: FunctionSummary, roots: frozenset[int]) -> Live:
        live, producers = Live(set(), set()), summary.graph.producers
        pending = list(summary.graph.control_results)

        def need(slots: Iterable[int]) -> None:
            fresh = set(slots) - live.slots
            live.slots.update(fresh)
            pending.extend(node for slot in fresh if slot not in summary.fed and (node := producers[slot]))

        need(roots)
        while pending:
            node = pending.pop()
            calls = summary.calls.get(node)
            if calls and calls[0].role == "call":  # again for each output that turns out to be needed
                taken = self.called(node, calls[0].summary, live).slots
                need(slot for position, slot in enumerate(node.inputs) if position in taken)
            elif node not in live.nodes:
                need(node.inputs)
            if node not in live.nodes:
                live.nodes.add(node)
                pending += node.controls
        return live
