"""Turns NodeDefs into a Graph: resolves input names to slots, and notes what TensorFlow would refuse."""

from __future__ import annotations

from collections.abc import Sequence

from tfshape.model.builder import GraphBuilder
from tfshape.model.graph import MISSING, Argument, Node
from tfshape.model.limits import MAX_TENSORS, over_limit
from tfshape.model.node_reader import ReadNode
from tfshape.model.resolved_op import MAX_ARITY, Defect, ResolvedOp
from tfshape.model.walk import sort_nodes

_MANY_OUTPUTS = 8
_MAX_NAME = 256  # of a node whose outputs are all given names at once


class NodeDefBuilder(GraphBuilder):
    """Adds NodeDefs, which may come in any order. Its loops run once for every node of a model, so they are lean."""

    def __init__(self, name: str | None, arguments: Sequence[Argument], nodes: Sequence[ReadNode]) -> None:
        super().__init__(name, arguments)
        self._slots: dict[str, int] = {argument.name: slot for slot, argument in enumerate(arguments)}
        self._guessed: dict[Node, list[tuple[str, int]]] = {}  # the outputs of ops without an OpDef
        self._by_producer: dict[str, list[tuple[str, str]]] | None = None
        self._nodes = nodes

    def build(self, results: Sequence[str] = (), control_results: Sequence[str] = (), room: int = MAX_TENSORS) -> int:
        """Returns how many of `room` tensors are left for other graphs."""
        graph = self.graph
        self._results, self._room = results, room
        early = self._connect(self._add_nodes())
        graph.results = [(self._lookup(reference) or [MISSING])[0] for reference in results]
        graph.control_results = [graph.by_name[name] for name in control_results if name in graph.by_name]
        if early:
            sort_nodes(graph, early)
        return self._room - len(graph.producers)

    def _add_nodes(self) -> list[tuple[Node, list[str]]]:
        """Wires the nodes whose inputs come before them and fit. Returns the others, each with its references."""
        graph, slots, room = self.graph, self._slots, self._room
        producers, dtypes, by_name = graph.producers, graph.dtypes, graph.by_name
        add_node, in_function, first = graph.nodes.append, graph.name is not None, len(producers)
        unwired = []
        for name, spec, references in self._nodes:
            inputs: tuple[int, ...] = ()
            given: tuple[str | None, ...] = ()
            try:
                if len(references) == 1:
                    inputs = (slots[references[0]],)
                    given = (dtypes[inputs[0]],)
                elif len(references) == 2:
                    inputs = slots[references[0]], slots[references[1]]
                    given = dtypes[inputs[0]], dtypes[inputs[1]]
                elif references:
                    inputs = tuple(map(slots.__getitem__, references))
                    given = tuple(map(dtypes.__getitem__, inputs))
                fits = spec.inputs is not None and spec.inputs.dtypes == given and not spec.defects
            except KeyError:
                fits = False
            if spec.outputs is None:
                node, fits = self._guess_outputs(name, spec, first), False
                dtypes += [None] * node.count
            else:
                node = Node(name, spec, first, len(spec.dtypes), inputs)
                dtypes += spec.outputs.dtypes
            add_node(node)
            if not fits:
                unwired.append((node, references))
            if by_name.setdefault(name, node) is not node:
                self._note_duplicate(node)
            elif spec.dtypes:
                slots[name + spec.first_suffix if in_function else name] = first
            producers += [node] * node.count
            first += node.count
            if first > room:
                raise over_limit(f"{MAX_TENSORS:,} tensors")
            if node.count > _MANY_OUTPUTS and by_name[name] is node:
                self._name_outputs(node)
        self._close_slots()
        return unwired

    def _name_outputs(self, node: Node) -> None:
        """Spares a slow look-up for each output of a wide node, such as the one that restores all variables."""
        if node.spec.outputs is None or node.count > len(self._nodes) or len(node.name) > _MAX_NAME or ":" in node.name:
            return
        for argument, ports in node.spec.outputs.ranges.items() if self.graph.name is not None else ():
            self._slots.update({f"{node.name}:{argument}:{index}": node.first + at for index, at in enumerate(ports)})

    def _guess_outputs(self, name: str, spec: ResolvedOp, first: int) -> Node:
        """Without an OpDef, a node has the outputs that are recorded or used."""
        if self._by_producer is None:
            self._by_producer = {}
            for reference in [*self._results, *(r for _, _, references in self._nodes for r in references)]:
                producer, *rest = reference.split(":")
                argument = rest.pop(0) if rest and self.graph.name is not None else ""
                self._by_producer.setdefault(producer, []).append((argument, rest[0] if rest else "0"))
        used = {(arg, index) for arg, text in self._by_producer.get(name, ()) if (index := _index(text)) is not None}
        widths = {argument: index + 1 for argument, index in sorted(used)}
        if sum(widths.values()) > self._room:
            raise over_limit(f"{MAX_TENSORS:,} tensors")
        ports = [(argument, index) for argument, width in widths.items() for index in range(width)]
        node = Node(name, spec, first, max(len(ports), len(spec.recorded or ())))
        self._guessed[node] = ports
        return node

    def _connect(self, unwired: list[tuple[Node, list[str]]]) -> list[Node]:
        """Returns the nodes that may come before one of their inputs."""
        graph, slot_of, dtype_of = self.graph, self._slots.get, self.graph.dtypes.__getitem__
        early = []
        for node, references in unwired:
            spec = node.spec
            inputs = node.inputs = tuple(map(slot_of, references))  # type: ignore[arg-type]
            if None in inputs:
                self._connect_slowly(node, references)
                inputs = node.inputs
                for control in node.controls:
                    if control.first >= node.first:
                        early.append(node)
                        break
            if inputs and max(inputs) >= node.first:
                early.append(node)
            if spec.inputs is not None and spec.inputs.dtypes != tuple(map(dtype_of, inputs)):
                self._check_inputs(node, spec.inputs.dtypes)
            if spec.defects:
                graph.defects.setdefault(node, []).extend(spec.defects)
        return early

    def _connect_slowly(self, node: Node, references: list[str]) -> None:
        inputs: list[int] = []
        controls: list[Node] = []
        for reference, slot in zip(references, node.inputs, strict=True):
            if slot is not None:
                inputs.append(slot)
            elif reference.startswith("^"):
                if (control := self.graph.by_name.get(reference[1:])) is not None:
                    controls.append(control)
                elif reference[1:] not in self._slots:
                    self.graph.add_defect(
                        node, Defect("missing-input", f"the control input {reference} does not exist")
                    )
            elif (found := self._lookup(reference)) is not None:
                inputs += found
                if len(found) == 1:
                    self._slots[reference] = found[0]
            else:
                inputs.append(MISSING)
                producer = self.graph.by_name.get(reference.partition(":")[0])
                reason = f"{producer.name} has no such output" if producer else "there is no such node"
                self.graph.add_defect(node, Defect("missing-input", f"the input {reference} does not exist: {reason}"))
        node.inputs, node.controls = tuple(inputs), tuple(controls)

    def _lookup(self, reference: str) -> Sequence[int] | None:
        if reference in self._slots:
            return [self._slots[reference]]
        if self.graph.name is None:
            slot = self.graph.find_slot(reference)
            return None if slot is None else [slot]
        name, *rest = reference.split(":")
        node = self.graph.by_name.get(name)
        if node is None or not 1 <= len(rest) <= 2:
            return [self._slots[name]] if rest == ["0"] and name in self._slots else None
        index = _index(rest[1]) if len(rest) == 2 else 0
        if index is None:
            return None
        if node.spec.outputs is None:
            return [node.first + self._guessed[node].index((rest[0], index))]
        ports = node.spec.outputs.ranges.get(rest[0])
        if ports is None or (len(rest) == 2 and index >= len(ports)):
            return None
        return [node.first + port for port in (ports[index : index + 1] if len(rest) == 2 else ports)]


def _index(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 and int(text) < MAX_ARITY else None
