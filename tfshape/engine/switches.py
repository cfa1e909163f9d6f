"""TF1 conditionals: Switch, Merge and the deadness that spreads between them."""

from __future__ import annotations

from tfshape.engine.branch_join import join_branches, without_disjuncts
from tfshape.engine.evaluator import Evaluator, Types
from tfshape.engine.function_summary import FunctionSummary
from tfshape.model.graph import Node
from tfshape.model.ops import BACK_EDGES, MERGES, SWITCHES
from tfshape.rules.sources import dereferenced
from tfshape.types.compare import MAYBE, Truth, as_truth
from tfshape.types.expr import UNKNOWN
from tfshape.types.findings import Mismatch
from tfshape.types.shapes import shape_text
from tfshape.types.tensor import Type, scalar


def is_dead(summary: FunctionSummary, node: Node) -> bool:
    """Whether a Switch that went the other way keeps the node from running. If so, its outputs are marked dead."""
    dead_slots = summary.dead_slots
    if not dead_slots and not summary.dead:
        return False
    if node.op in MERGES:
        dead = dead_slots.issuperset(node.inputs)
    else:
        dead = not (dead_slots.isdisjoint(node.inputs) and summary.dead.isdisjoint(node.controls))
    if dead and node.op != "ControlTrigger" and summary.fed.keys().isdisjoint(node.outputs):
        summary.dead.add(node)
        dead_slots.update(node.outputs)
        return True
    return False


def predicate_truth(predicate: Type) -> Truth:
    return as_truth(predicate.value[0]) if predicate.value and predicate.shape == () else MAYBE


def switch(interpreter: Evaluator, summary: FunctionSummary, node: Node, inputs: Types, unreachable: bool) -> Types:
    data, predicate = inputs
    _require_scalar(predicate)
    taken = predicate.value[0] if predicate.value else None
    if isinstance(taken, int):
        taken = taken if 0 <= taken < node.count else node.count - 1
        summary.dead_slots.update(slot for slot in node.outputs if slot != node.first + taken)
    return (without_disjuncts(data if node.op == "RefSwitch" else dereferenced(data)),) * node.count


def merge(interpreter: Evaluator, summary: FunctionSummary, node: Node, inputs: Types, unreachable: bool) -> Types:
    live = [index for index, slot in enumerate(node.inputs) if slot not in summary.dead_slots]
    options = [inputs[index] if node.op == "RefMerge" else dereferenced(inputs[index]) for index in live] or inputs
    return join_branches(summary.graph.site(node), options), scalar(live[0] if len(live) == 1 else UNKNOWN, "int32")


def forward(interpreter: Evaluator, summary: FunctionSummary, node: Node, inputs: Types, unreachable: bool) -> Types:
    return inputs if node.op.startswith("Ref") else (dereferenced(inputs[0]),)


def loop_cond(interpreter: Evaluator, summary: FunctionSummary, node: Node, inputs: Types, unreachable: bool) -> Types:
    _require_scalar(inputs[0])
    return (inputs[0]._replace(shape=()),)


def _require_scalar(predicate: Type) -> None:
    if predicate.shape:
        raise Mismatch(f"the predicate must be a scalar, but is {shape_text(predicate.shape)}", "rank-mismatch")


def conditional_nodes(summary: FunctionSummary) -> set[Node]:
    """The nodes between an undecided Switch and its Merge."""
    producers = summary.graph.producers
    depths: dict[Node | None, int] = {}
    for node in summary.nodes:
        sources = [producers[slot] for slot in node.inputs if slot not in summary.dead_slots]
        if node.op in MERGES:  # that of a loop closes no branch
            sources = [source for source in sources if source is None or source.op not in BACK_EDGES]
        if node.op in MERGES and len(sources) > 1:
            depth = min(depths.get(source, 0) for source in sources) - 1
        else:
            depth = max((depths.get(source, 0) for source in (*sources, *node.controls)), default=0)
        if node.op in SWITCHES and summary.dead_slots.isdisjoint(node.outputs):
            predicate = producers[node.inputs[1]] if len(node.inputs) == 2 else None
            depth += predicate is None or predicate.op != "LoopCond"
        if depth > 0:
            depths[node] = depth
    return {node for node in depths if node is not None}
