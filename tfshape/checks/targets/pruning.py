"""Which nodes reach a target's compiler.

Both targets inline calls and drop what no output needs. Unlike TensorFlow's runtime, they take a loop or a branch
whole, with its unused variables and results.
"""

from __future__ import annotations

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
            live = Live(set(context.graph.control_results), set(slots))
            while self._sweep(context, live):  # the back edges of TF1 loops take more than one sweep
                pass
            self._known[context, slots] = live
        return self._known[context, slots]

    def _sweep(self, context: Context, live: Live) -> bool:
        nodes, slots = live
        before = len(nodes), len(slots)
        for node in reversed(context.graph.nodes):
            if node in nodes or any(slot in slots and slot not in context.fed for slot in node.outputs):
                nodes.update((node, *node.controls))
                calls = context.calls.get(node)
                if calls and calls[0].role == "call":
                    taken = self.called(node, calls[0].context, live).slots
                    slots.update(slot for position, slot in enumerate(node.inputs) if position in taken)
                else:
                    slots.update(node.inputs)
        return (len(nodes), len(slots)) != before
