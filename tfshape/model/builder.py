"""Builds a Graph from ops and slots. It needs no protobuf, so any front end can use it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tfshape.model.graph import MISSING, Argument, Graph, Node
from tfshape.model.resolved_op import Defect, ResolvedOp
from tfshape.types.codes import FindingCode
from tfshape.types.dtypes import base_dtype


class GraphBuilder:
    """Add the arguments first, then each node after its inputs, then call `finish`."""

    def __init__(self, name: str | None, arguments: Iterable[Argument] = ()) -> None:
        graph = self.graph = Graph(name)
        graph.arguments += arguments
        graph.producers += [None] * len(graph.arguments)
        graph.dtypes += [argument.declared.dtype for argument in graph.arguments]

    def add_argument(self, argument: Argument) -> int:
        """Returns its slot."""
        graph = self.graph
        assert not graph.nodes
        graph.arguments.append(argument)
        graph.producers.append(None)
        graph.dtypes.append(argument.declared.dtype)
        return len(graph.arguments) - 1

    def add_node(
        self,
        name: str,
        spec: ResolvedOp,
        inputs: Iterable[int],
        controls: Iterable[Node] = (),
        dtypes: Sequence[str | None] = (),
    ) -> Node:
        """Appends a node. `dtypes` are those of the outputs of an op that has no definition."""
        graph = self.graph
        dtypes = dtypes if spec.outputs is None else spec.outputs.dtypes
        node = Node(name, spec, len(graph.producers), len(dtypes))
        node.inputs, node.controls = tuple(inputs), tuple(controls)
        graph.nodes.append(node)
        graph.producers += [node] * node.count
        graph.dtypes += dtypes
        if graph.by_name.setdefault(name, node) is not node:
            self._note_duplicate(node)
        if spec.inputs is not None:
            self._check_inputs(node, spec.inputs.dtypes)
        if spec.defects:
            graph.defects.setdefault(node, []).extend(spec.defects)
        return node

    def finish(self, results: Mapping[str, int], control_results: Iterable[Node] = ()) -> Graph:
        """Completes the graph. `results` has the slot of each result, by its name."""
        graph = self.graph
        self._close_slots()
        graph.result_names, graph.results = list(results), list(results.values())
        graph.control_results = list(control_results)
        return graph

    def _close_slots(self) -> None:
        """Adds the slot that MISSING stands for."""
        graph = self.graph
        graph.producers.append(None)
        graph.dtypes.append(None)
        graph.specs = {node.spec for node in graph.nodes}

    def _note_duplicate(self, node: Node) -> None:
        self.graph.add_defect(node, Defect("duplicate-name", f"there is more than one node named {node.name}"))

    def _check_inputs(self, node: Node, expected: tuple[str | None, ...]) -> None:
        graph = self.graph
        if len(node.inputs) != len(expected):
            if MISSING not in node.inputs:
                message = f"{node.op} takes {len(expected)} input(s) with these attrs, but has {len(node.inputs)}"
                graph.add_defect(node, Defect("input-count", message))
            graph.unusable.add(node)
            return
        for position, (slot, wanted) in enumerate(zip(node.inputs, expected, strict=True)):
            given = graph.dtypes[slot]
            if given is None or wanted is None or wanted in (given, base_dtype(given)):
                continue
            producer = graph.producers[slot]
            source = f"{graph.tensor_name(slot)} ({producer.op if producer else 'an argument'})"
            needs_handle = wanted == "resource" or wanted == given + "_ref"
            code: FindingCode = "handle-expected" if needs_handle else "input-dtype-mismatch"
            message = f"input {position} of {node.op} must be {wanted}, but {source} is {given}"
            graph.add_defect(node, Defect(code, message, producer.name if producer else None))
            if wanted != given + "_ref":
                graph.unusable.add(node)
            return
