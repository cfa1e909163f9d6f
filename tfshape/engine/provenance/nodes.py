"""Follows a size through a node that has a rule, or says why it can't."""

from __future__ import annotations

from functools import lru_cache

from tfshape.engine.control import handler_for
from tfshape.engine.provenance.control import is_from_record, recorded
from tfshape.engine.provenance.origins import CONSTANTS, VARIABLES, from_data, stored_tensor
from tfshape.engine.provenance.parts import size_at, without_slots
from tfshape.engine.provenance.points import Hop, Point, ports
from tfshape.engine.provenance.probes import Dependence, Probe, Types, is_made_from_data
from tfshape.model.graph import Node
from tfshape.rules.registry import find_rule
from tfshape.types.dims import mentioned
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.handles import Resource
from tfshape.types.lists import ItemList
from tfshape.types.tensor import RESTORED, Type

_WHOLE_WRITES = ("Assign", "AssignVariableOp", "TensorArrayWrite", "StackPush")
_ROW_WRITES = ("TensorArrayScatter", "TensorArrayUnpack")
_SAME_ITEMS = "write items of one shape, and declare it with element_shape="


def through_node(point: Point, node: Node) -> Hop:
    context, size = point.scope.context, point.size
    assert size is not None
    failures = [problem for problem in context.problems if problem.node is node and problem.severity == "error"]
    if failures or not node.spec.usable or node in context.graph.unusable:
        text = f"it fails: {failures[0].message}" if failures else "its attrs or inputs are invalid"
        return Hop((), "failure", text, "fix the error that `tfshape check` reports there")
    if node.op in CONSTANTS:
        return stored_tensor(point, node)
    if find_rule(node.op) is None:
        return _without_rule(point, node)
    inputs = context.inputs_of(node)
    if point.part.inside and isinstance(point.tensor.handle, ItemList) and (hop := _into_list(point, node, inputs)):
        return hop
    return _by_probing(point, node, inputs, size)


def _without_rule(point: Point, node: Node) -> Hop:
    if is_from_record(point, None):
        return recorded(point)
    if handler_for(node.spec):
        return Hop((), "untraced", "what it does inside is not followed")
    if point.size is not UNKNOWN:
        return Hop((), "no-rule", f"TensorFlow's shape function for {node.op} gives it")
    advice = "pass --tensorflow (with --op-library for a custom op), or put tf.ensure_shape after it"
    return Hop((), "no-rule", f"there is no rule for {node.op}", advice)


def _by_probing(point: Point, node: Node, inputs: Types, size: Dim) -> Hop:
    slot = _slot_meant(node, inputs) if not isinstance(point.tensor.handle, ItemList) or node.count > 1 else None
    probe = Probe(node.spec, _narrowed(inputs, slot), point.slot - node.first, point.part._replace(slot=None))
    alone, dependence = _examine(probe)
    if is_from_record(point, alone) and node.spec.recorded:
        return recorded(point)
    if alone is not None and is_made_from_data(alone):
        return from_data(point)
    if alone != size:
        return _from_store(point, node, inputs) or Hop((), "untraced", "it is not traced any further")
    if node.op in VARIABLES:
        return stored_tensor(point, node)
    sources = tuple(
        Point(point.scope, node.inputs[position], part._replace(slot=slot) if part.inside else part)
        for position, part in dependence.operands
    )
    if dependence.unchanged or (size is UNKNOWN and sources):
        return Hop(sources)
    if not sources:
        return _own_size(point, node, inputs)
    formula = "" if dependence.formula == str(size) else f" as {dependence.formula}"
    # Beside a symbol, a kernel's width or a stride needs no chain of its own.
    followed = [source for source in sources if mentioned(source.size)]
    followed = followed or [s for s in sources if s.node is None or s.node.op not in CONSTANTS] or list(sources)
    return Hop(tuple(followed), "computed", f"computes {size}{formula}")


@lru_cache(maxsize=1024)
def _examine(probe: Probe) -> tuple[Dim | None, Dependence]:
    size = probe.size()
    return size, Dependence((), False) if size is None or is_made_from_data(size) else probe.dependence(size)


def _own_size(point: Point, node: Node, inputs: Types) -> Hop:
    """No input size has a say in it."""
    if point.size is not UNKNOWN:
        return Hop((), "op", f"gives it rank {point.size}" if point.part.kind == "rank" else f"sets it to {point.size}")
    if hop := _from_store(point, node, inputs):
        return hop
    if any(isinstance(tensor.handle, ItemList) and tensor.handle.item is None for tensor in inputs):
        return Hop((), "op", "the list holds no item, and its declared shape is open", "declare element_shape=")
    if point.part.kind == "element":
        return Hop((), "data", "its value depends on the data", "compute the size from shapes and constants only")
    return Hop((), "data", "its input shapes don't decide it", "put tf.ensure_shape after it, if the shape is known")


def _slot_meant(node: Node, inputs: Types) -> int | None:
    """The one slot that a list op reads or writes, where that is known."""
    lists = [tensor.handle for tensor in inputs if isinstance(tensor.handle, ItemList)]
    if not lists or lists[0].slots is None:
        return None
    if node.op in ("TensorListPushBack", "TensorListPopBack"):
        return len(lists[0].slots) - (node.op == "TensorListPopBack")
    index = next((inputs[position].value for position in ports(node, "index")), None)
    return index[0] if index and isinstance(index[0], int) else None


def _narrowed(inputs: Types, slot: int | None) -> Types:
    """With each list standing for the item in one slot."""
    narrowed = []
    for tensor in inputs:
        if slot is not None and isinstance(items := tensor.handle, ItemList):
            item, surely_set = items.slot(slot)
            if item is not None and surely_set:
                tensor = tensor._replace(handle=without_slots(items)._replace(item=item, gapless=True))
        narrowed.append(tensor)
    return tuple(narrowed)


def _into_list(point: Point, node: Node, inputs: Types) -> Hop | None:
    """A list's items are those that it had, and those that the node writes."""
    lists = [p for p, tensor in enumerate(inputs) if isinstance(tensor.handle, ItemList)]
    written = [p for name in ("item", "tensor", "value") for p in ports(node, name)]
    lists = [position for position in lists if position not in written]
    kept = tuple(point.at(node.inputs[position]) for position in lists)
    if not written:
        return Hop(kept) if kept and node.op not in ("TensorListGetItem", "TensorListStack") else None
    meant, slot = point.part.slot, _slot_meant(node, inputs)
    if None not in (meant, slot):
        if meant != slot:
            return Hop(kept)
        kept = ()
    kept = tuple(source for source in kept if source.size is not None)
    emptied = tuple(_emptied(tensor) if p in lists else tensor for p, tensor in enumerate(inputs))
    size, dependence = _examine(Probe(node.spec, emptied, point.slot - node.first, point.part._replace(slot=None)))
    new = tuple(Point(point.scope, node.inputs[position], part) for position, part in dependence.operands)
    earlier = [source.size for source in kept if source.size not in (size, UNKNOWN)]
    if point.size is UNKNOWN and size is not UNKNOWN:
        if earlier:
            return Hop(kept + new, "written", f"the items differ: {earlier[0]}, then {size}", _SAME_ITEMS)
        return Hop(kept)
    if size is not None and any(not symbol.is_given for symbol in mentioned(size)):
        return Hop(new, "written", f"writes an item with {size} here, which may differ each time", _SAME_ITEMS)
    return Hop(new + kept, "written", "writes the item") if new else None


def _emptied(tensor: Type) -> Type:
    items = tensor.handle
    assert isinstance(items, ItemList)
    return tensor._replace(handle=items._replace(item=None, slots=None, filled=0, some_set=False, gapless=False))


def _from_store(point: Point, node: Node, inputs: Types) -> Hop | None:
    """A variable, TensorArray or stack holds what any node wrote to it, with no edge to show for that."""
    resource = point.tensor.handle if node.op in VARIABLES else inputs[0].handle if inputs else None
    part = point.part._replace(inside=(), slot=None)
    if not isinstance(resource, Resource) or part.kind not in ("dim", "rank"):
        return None
    if node.op.startswith(("TensorArrayGather", "TensorArrayPack")) and part.kind == "dim":
        part = part._replace(position=part.position - 1)
    elif node.op not in VARIABLES and not node.op.startswith(("ReadVariableOp", "TensorArrayRead", "StackPop")):
        return None
    sources = []
    for scope in point.scope.root.below() if part.position >= 0 else ():
        for writer in scope.context.nodes:
            if (source := _written_to(resource, Point(scope, 0, part), writer)) is not None:
                sources.append(source)
    sizes = [source.size for source in sources]
    if resource.kind == "variable":
        sources = [source for source in sources if source.size != size_at(resource.declared, part)]
        text = f"the variable is declared {resource.declared}, and is assigned other shapes"
        return Hop(tuple(sources), "written", text, "assign only values of the declared shape") if sources else None
    if point.size is UNKNOWN and len(set(sizes) - {UNKNOWN}) > 1:
        return Hop(tuple(sources), "written", f"the items differ: {' or '.join(map(str, sizes))}", _SAME_ITEMS)
    return Hop(tuple(sources)) if sources else None


def _written_to(resource: Resource, point: Point, writer: Node) -> Point | None:
    op = writer.op.removesuffix("V2").removesuffix("V3")
    if op not in _WHOLE_WRITES + _ROW_WRITES or not writer.inputs or writer in point.scope.context.dead:
        return None
    target, values = point.at(writer.inputs[0]).tensor.handle, ports(writer, "value") or ports(writer, "elem")
    if not isinstance(target, Resource) or target.keys.isdisjoint(resource.keys) or not values:
        return None
    part = point.part
    if op in _ROW_WRITES and part.kind == "dim":
        part = part._replace(position=part.position + 1)
    source = Point(point.scope, writer.inputs[values[0]], part)
    return None if source.tensor.hint == RESTORED else source
