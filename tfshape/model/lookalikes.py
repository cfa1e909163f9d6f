"""Decodes functions that look alike only once. Keras traces each layer many times, under different function names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from tfshape.model.graph import Graph, Node
from tfshape.model.node_reader import NodeReader, ReadNode
from tfshape.model.schema import Message, quick


class Lookalikes:
    """Functions whose nodes have the same names, ops, dtypes and inputs get copies of one wiring."""

    def __init__(self, function_defs: Iterable[Message], reader: NodeReader) -> None:
        self._lengths = Counter(len(definition.node_def) for definition in function_defs)
        self._reader = reader
        self._nodes: dict[bytes, tuple[ReadNode, int]] = {}  # each with the number of its wiring
        self._wirings: dict[Hashable, int] = {}
        self._graphs: dict[Hashable, Graph] = {}

    def decode(self, definition: Message, ends: Hashable, build: Callable[[Sequence[ReadNode]], Graph]) -> Graph:
        """`ends` has the function's arguments and results, and `build` wires a body that is the first of its kind."""
        if self._lengths[len(definition.node_def)] < 2:
            return build(self._reader.read(definition.node_def))
        known = self._nodes.get
        encoded = quick("FunctionNodes").FromString(definition.SerializeToString()).node_def[:]
        found = [known(node) or self._new_node(node) for node in encoded]
        nodes, wirings = zip(*found, strict=True) if found else ((), ())
        original = self._graphs.get((ends, wirings))
        if original is not None:
            return _copy(original, definition.signature.name, nodes)
        graph = build(nodes)
        if not graph.defects and not graph.unusable:
            self._graphs[ends, wirings] = graph
        return graph

    def _new_node(self, encoded: bytes) -> tuple[ReadNode, int]:
        (node,) = self._reader.read([quick("NodeDef").FromString(encoded)])
        name, spec, references = node
        ports = spec if spec.defects or spec.outputs is None else (spec.op, id(spec.inputs), id(spec.outputs))
        found = self._nodes[encoded] = node, self._wirings.setdefault((name, ports, *references), len(self._wirings))
        return found


def _copy(original: Graph, name: str, nodes: Sequence[ReadNode]) -> Graph:
    """With Nodes of its own, so that whatever is noted of a node holds in one function only."""
    copies: dict[Node | None, Node] = {
        old: Node(old.name, new[1], old.first, old.count, old.inputs)
        for old, new in zip(original.by_name.values(), nodes, strict=True)
    }
    copy_of = copies.__getitem__
    for old in original.nodes:
        if old.controls:
            copies[old].controls = tuple(map(copy_of, old.controls))
    graph = Graph(name)
    graph.arguments, graph.dtypes = original.arguments[:], original.dtypes[:]
    graph.results, graph.result_names = original.results[:], original.result_names[:]
    graph.nodes = list(map(copy_of, original.nodes))
    graph.control_results = list(map(copy_of, original.control_results))
    graph.by_name = dict(zip(original.by_name, copies.values(), strict=True))
    graph.producers = list(map(copies.get, original.producers))
    graph.specs = {node[1] for node in nodes}
    return graph
