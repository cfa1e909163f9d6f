"""Which nodes reach a target's compiler.

Both targets inline calls and drop what no output needs. Unlike TensorFlow's runtime, they take a loop or a branch
whole, with its unused variables and results.
"""

from __future__ import annotations

from collections.abc import Iterable

from tfshape.engine.context import Context
from tfshape.engine.liveness import Live
from tfshape.model.graph import Node

LOOPS = frozenset({"While", "StatelessWhile", "_While", "XlaWhile"})


class Pruner:
    def __init__(self, keeps_loops: bool) -> None:
        self._keeps_loops = keeps_loops  # whether a loop stays although the caller drops the result that needs it
        self._known: dict[tuple[Context, frozenset[int]], Live] = {}

    def whole(self, context: Context) -> Live:
        return self.kept(context, frozenset(context.graph.results))

    def called(self, node: Node, callee: Context, outer: Live) -> Live:
        results = callee.graph.results
        wanted = {result for slot, result in zip(node.outputs, results, strict=True) if slot in outer.slots}
        if self._keeps_loops:
            wanted.update(loop.first for loop in self.whole(callee).nodes if loop.op in LOOPS and loop.count)
        return self.kept(callee, frozenset(wanted))

    def kept(self, context: Context, slots: frozenset[int]) -> Live:
        if (context, slots) not in self._known:
            self._known[context, slots] = self._trace(context, slots)
        return self._known[context, slots]

    def _trace(self, context: Context, roots: frozenset[int]) -> Live:
        live, producers = Live(set(), set()), context.graph.producers
        pending = list(context.graph.control_results)

        def need(slots: Iterable[int]) -> None:
            fresh = set(slots) - live.slots
            live.slots.update(fresh)
            pending.extend(node for slot in fresh if slot not in context.fed and (node := producers[slot]))

        need(roots)
        while pending:
            node = pending.pop()
            calls = context.calls.get(node)
            if calls and calls[0].role == "call":  # again for each output that turns out to be needed
                taken = self.called(node, calls[0].context, live).slots
                need(slot for position, slot in enumerate(node.inputs) if position in taken)
            elif node not in live.nodes:
                need(node.inputs)
            if node not in live.nodes:
                live.nodes.add(node)
                pending += node.controls
        return live
