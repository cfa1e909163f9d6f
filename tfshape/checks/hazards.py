"""Warnings that rest on the whole graph."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.checks.needs import Requirement
from tfshape.engine.analysis import Analysis
from tfshape.engine.paths import Visit
from tfshape.model.graph import Graph, Node
from tfshape.rules.lists.access import created
from tfshape.types.assume import only_size, when_nonempty
from tfshape.types.dims import substitute_truth
from tfshape.types.findings import Finding, Related
from tfshape.types.lists import ItemList
from tfshape.types.symbols import Symbol

# op: the positions of the list or flow that it updates, and of the item
_WRITES = {
    "TensorListSetItem": (0, 2),
    "TensorListPushBack": (0, 1),
    "TensorListScatterIntoExistingList": (0, 1),
    **dict.fromkeys(("TensorArrayWriteV2", "TensorArrayWriteV3", "TensorArrayScatterV3"), (3, 2)),
}


def size_hazards(analysis: Analysis, required: list[Requirement]) -> Iterator[tuple[Requirement, Finding]]:
    """One for each input size that is open in the signature, but must be one number or must not be 0."""
    reported: set[tuple[str, Symbol]] = set()
    for requirement in required:
        condition, visit, node, need = requirement
        for symbol in sorted(condition.symbols & analysis.places.keys(), key=lambda symbol: symbol.serial):
            tensor, axis = analysis.places[symbol][0]
            if axis is None:
                continue
            if when_nonempty(condition) is False:
                if substitute_truth(condition, {symbol: 0}) is False:
                    continue
                code, message = "fixed-size", f"{symbol} may be any size, but only empty inputs work: {need.failure}"
            elif (size := only_size(condition, symbol)) is not None:
                code, message = "fixed-size", f"{symbol} may be any size, but only {size} works: {need.failure}"
            elif substitute_truth(condition, {symbol: 0}) is False and when_nonempty(condition) is True:
                code, message = "empty-input", f"it fails when {symbol} is 0: {need.failure}"
            else:
                continue
            if (code, symbol) not in reported:
                reported.add((code, symbol))
                source = analysis.top.graph.by_name[tensor.rpartition(":")[0]]
                related = (Related(analysis.top.graph.site(source), f"{symbol} is axis {axis} of this input"),)
                site = visit.context.graph.site(node)
                yield requirement, Finding(code, "warning", message, site, related=related + need.related)


def dropped_writes(graph: Graph) -> list[Node]:
    """Writes whose result nothing takes."""
    if all(spec.op not in _WRITES for spec in graph.specs):
        return []
    writes = [node for node in graph.nodes if node.op in _WRITES and node.spec.usable and node not in graph.unusable]
    used = {slot for node in graph.nodes for slot in node.inputs}.union(graph.results)
    awaited = {control for node in graph.nodes for control in node.controls}.union(graph.control_results)
    return [
        node
        for node in writes
        if node.first not in used
        and not (node.op.startswith("TensorArray") and node in awaited)  # an array changes in place
        and not _is_gradient_reset(graph, node)
    ]


def _is_gradient_reset(graph: Graph, write: Node) -> bool:
    """A write's gradient reads the slot and zeroes it, whether or not anything asks for the zeroed list."""
    items, item = (write.inputs[position] for position in _WRITES[write.op])
    source = graph.producers[item]
    if source is not None and source.op == "Fill" and source.inputs:
        source = graph.producers[source.inputs[-1]]
    if source is None or source.op != "Const" or not source.spec.usable:
        return source is not None and source.op == "ZerosLike"
    index = set(write.inputs) - {items, item}
    is_read = any(node is not write and not index.isdisjoint(node.inputs) for node in graph.consumers(items))
    return is_read and all(element == 0 for element in source.spec.attrs["value"].value or ())


def stale_read(visit: Visit, write: Node) -> Finding | None:
    """A finding if the list from before the write is what gets read."""
    context = visit.context
    older = write.inputs[_WRITES[write.op][0]]
    items = context.types[older].handle
    readers = [node for node in context.graph.consumers(older) if node is not write and node in visit.live.nodes]
    is_read = any(node.op not in ("TensorListLength", "TensorListElementShape") for node in readers)
    is_returned = older in context.graph.results and older in visit.live.slots
    if write in context.dead or not (is_read or is_returned):
        return None
    message = "the result of this write is dropped, and the list is read without the item"
    return Finding(
        "write-dropped",
        "warning",
        message,
        context.graph.site(write),
        related=created(items) if isinstance(items, ItemList) else (),
    )


def unchecked_ops(analysis: Analysis) -> Iterator[Finding]:
    """One for each op type that has no rule, or whose rule crashed."""
    for op, sites in nodes_without_rule(analysis).items():
        count = f" ({len(sites)} nodes)" if len(sites) > 1 else ""
        message = f"there is no rule for {op}, so its inputs are unchecked and its outputs unknown{count}"
        yield Finding("unknown-op", "warning", message, sites[0][0].site(sites[0][1]))
    for op, (context, node, error) in analysis.walker.crashes.items():
        message = f"tfshape's rule for {op} crashed ({error}), so the node is unchecked"
        yield Finding("internal-error", "warning", message, context.graph.site(node))


def nodes_without_rule(analysis: Analysis) -> dict[str, list[tuple[Graph, Node]]]:
    found: dict[str, list[tuple[Graph, Node]]] = {}
    for graph in analysis.graphs:
        lacking = {spec for spec in graph.specs if not analysis.has_rule(spec)}
        for node in graph.nodes if lacking else ():
            if node.spec in lacking:
                found.setdefault(node.op, []).append((graph, node))
    return found
