"""Walks over graphs: reachability, and orders of execution."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

from tfshape.model.graph import Graph, Node
from tfshape.model.ops import BACK_EDGES, MERGES
from tfshape.model.resolved_op import Defect

Item = TypeVar("Item", bound=Hashable)


def reachable(
    roots: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]], but: Container[Item] = ()
) -> set[Item]:
    """The roots and all that they lead to, without stepping on the items in `but`."""
    found = set(roots)
    pending = list(found)
    while pending:
        for item in neighbours(pending.pop()):
            if item not in found and item not in but:
                found.add(item)
                pending.append(item)
    return found


def ancestors(graph: Graph, ends: Iterable[Node], fed: Container[int] = ()) -> set[Node]:
    """The nodes and all that they need, control inputs included, up to the slots that are fed."""
    return reachable(ends, lambda node: direct_sources(graph, node, fed))


def descendants(graph: Graph, starts: Iterable[Node]) -> set[Node]:
    """The nodes and all that take their outputs, however indirectly."""
    return reachable(starts, lambda node: [user for slot in node.outputs for user in graph.consumers(slot)])


def direct_sources(graph: Graph, node: Node, fed: Container[int] = ()) -> list[Node]:
    """A node's control inputs, and the producers of those of its inputs that are not fed."""
    return [*node.controls, *[source for slot in node.inputs if slot not in fed and (source := graph.producers[slot])]]


def dependents(graph: Graph, is_source: Callable[[Node], bool]) -> set[Node]:
    """The nodes that pass the test, and all that run after one of them by a data or control edge."""
    found: set[Node] = set()
    for node in graph.nodes:
        if not found.isdisjoint(direct_sources(graph, node)) or is_source(node):
            found.add(node)
    return found


def sources_first(items: Iterable[Item], sources: Callable[[Item], Iterable[Item]]) -> tuple[list[Item], list[Item]]:
    """The items and all they rest on, each after its sources; and the items at which a cycle had to be cut."""
    order: list[Item] = []
    cut: list[Item] = []
    finished: dict[Item, bool] = {}
    for root in items:
        if root in finished:
            continue
        finished[root] = False
        path: list[tuple[Item, Iterator[Item]]] = [(root, iter(sources(root)))]
        while path:
            item, pending = path[-1]
            for source in pending:
                state = finished.get(source)
                if state is None:
                    finished[source] = False
                    path.append((source, iter(sources(source))))
                    break
                if not state:
                    cut.append(item)
            else:
                finished[item] = True
                order.append(item)
                path.pop()
    return order, cut


def forward_sources(graph: Graph, node: Node) -> list[Node]:
    """The nodes that run before this one: all its inputs but a TF1 loop's back edge."""
    producers = graph.producers
    found = [source for slot in node.inputs if (source := producers[slot]) is not None]
    if node.op in MERGES:
        found = [source for source in found if source.op not in BACK_EDGES]
    found += node.controls
    return found


def sort_nodes(graph: Graph, early: list[Node]) -> None:
    """Moves the nodes that came too early, and all that rests on them, behind the others."""
    start = graph.nodes.index(early[0])
    in_place, moved = graph.nodes[:start], dict.fromkeys(early)
    moved_slots = {slot for node in early for slot in node.outputs}
    for node in graph.nodes[start:]:
        if node in moved or not (moved_slots.isdisjoint(node.inputs) and moved.keys().isdisjoint(node.controls)):
            moved[node] = None
            moved_slots.update(node.outputs)
        else:
            in_place.append(node)
    ordered, cut = sources_first(
        [node for node in graph.nodes[start:] if node in moved],
        lambda node: [source for source in forward_sources(graph, node) if source in moved],
    )
    graph.nodes = in_place + ordered
    for node in dict.fromkeys(cut):
        graph.add_defect(node, Defect("cycle", f"{node.name} depends on its own output, outside any loop"))
        graph.unusable.add(node)
