"""What TensorFlow may compute although no output needs it, since it cannot always prune through a call."""

from __future__ import annotations

from tfshape.engine.liveness import Live
from tfshape.model.graph import MISSING, Node
from tfshape.model.ops import CONTROL_FLOW, LOOPS
from tfshape.query.scopes import Scope
from tfshape.query.xla import is_compiled


def unpruned(scope: Scope, all_results: bool) -> Live:
    """The nodes and slots that may be computed beyond the live ones; `all_results` if the caller may take each."""
    summary, live = scope.summary, scope.live
    roots = set(summary.graph.results if all_results else ())
    for node in summary.calls:
        if node in live.nodes and _may_run_whole(scope, node):
            roots.update(node.inputs, node.outputs)
    roots = roots - live.slots - {MISSING}
    if summary.frame is not None or not roots:
        return Live(set(), set())
    nodes, slots = scope.analysis.liveness.of(summary, frozenset(roots))
    return Live(nodes - live.nodes, slots - live.slots)


def _may_run_whole(scope: Scope, node: Node) -> bool:
    """Only what is inlined or lowered can be pruned. A loop with an assertion in it keeps its variables even then."""
    attrs, has_flag = node.spec.attrs, scope.analysis.meta.library.has_flag
    if node.op in LOOPS or (node.op in CONTROL_FLOW and attrs.get("_lower_using_switch_merge") is not True):
        return True
    names = [function.name for function in node.spec.functions]
    flags = "_noinline", "_XlaMustCompile"
    return is_compiled(scope) or any(attrs.get(f) is True or any(has_flag(n, f) for n in names) for f in flags)
