"""Writes a module's bodies as graphs, which the engine runs like any other function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tfshape.model.attrs import Attr, FunctionRef
from tfshape.model.builder import GraphBuilder
from tfshape.model.graph import Argument, Graph, Node
from tfshape.model.opdefs import ArgDef, AttrDef, OpDef, builtin_op
from tfshape.model.resolved_op import ResolvedOp
from tfshape.model.stablehlo.attributes import Undecoded
from tfshape.model.stablehlo.instructions import CONSTANT, Body, Instruction, Value
from tfshape.model.stablehlo.locations import Locations
from tfshape.types.tensor import Type

_SHAPED_BY_TYPE = ("stablehlo.reshape", "stablehlo.broadcast_in_dim", "stablehlo.iota", "stablehlo.rng_bit_generator")
_BODY_ATTRS = {"stablehlo.while": ("cond", "body"), "stablehlo.if": ("then_branch", "else_branch")}
# Attrs that say nothing where they have this value. Left out, they let two versions of one op compare equal.
_SILENT = (None, "", "DEFAULT", "NOTYPE", (), ("DEFAULT", "DEFAULT"))


class GraphWriter:
    def __init__(self, locations: Locations, unique_name: Callable[[str], str], is_asserted: bool) -> None:
        self._locations, self._unique_name, self._is_asserted = locations, unique_name, is_asserted
        self.graphs: list[Graph] = []
        self._specs: dict[tuple[Any, ...], ResolvedOp] = {}

    def function(self, stem: str, body: Body, returns_captures: bool = False) -> FunctionRef:
        values = body.arguments + body.captures
        name = self._unique_name(stem)
        builder = GraphBuilder(name, [Argument(f"arg{at}", value.declared) for at, value in enumerate(values)])
        slots = {value: slot for slot, value in enumerate(values)}
        nodes: dict[Instruction, Node] = {}
        counts: dict[str, int] = {}
        locations: dict[str, int] = {}

        def add(instruction: Instruction, path: tuple[str, ...]) -> None:
            for value in instruction.operands:
                if value not in slots:
                    add_constant(value, path[:-1])
            text = unique = "/".join(path)
            while unique in builder.graph.by_name:
                counts[text] = counts.get(text, 0) + 1
                unique = f"{text}_{counts[text]}"
            inputs = [slots[value] for value in instruction.operands]
            node = nodes[instruction] = builder.add_node(unique, self._spec(instruction), inputs)
            slots.update(zip(instruction.results, node.outputs, strict=False))
            if instruction.op != CONSTANT:
                locations[unique] = instruction.location

        def add_constant(value: Value, scope: tuple[str, ...]) -> None:
            assert value.source is not None
            add(value.source, (*scope, "constant"))  # its own location seldom names a scope

        for instruction in body.instructions:
            add(instruction, instruction.path)
        results = body.results + (body.captures if returns_captures else [])
        for value in results:
            if value not in slots:
                add_constant(value, ())
        named = {f"result{at}": slots[value] for at, value in enumerate(results)}
        graph = builder.finish(named, [nodes[effect] for effect in body.effects])
        graph.traceback = partial(self._traceback, locations)
        self.graphs.append(graph)
        return FunctionRef(name)

    def _traceback(self, locations: dict[str, int], node: str) -> list[tuple[str, int]]:
        return self._locations.lines(locations[node]) if node in locations else []

    def _spec(self, instruction: Instruction) -> ResolvedOp:
        op, attrs = instruction.op, instruction.attrs
        inputs = tuple([value.declared.dtype for value in instruction.operands])
        outputs = [value.declared for value in instruction.results]
        if instruction.bodies:
            if op == "stablehlo.while":
                outputs += [value.declared for value in instruction.bodies[0].captures]
            return self._resolved(instruction, inputs, outputs, self._functions(instruction))
        if op == CONSTANT and isinstance(value := attrs["value"], Undecoded):
            given = {"dtype": Attr("type", value.dtype), "value": Attr("tensor", Type(*value))}
            return ResolvedOp(op, builtin_op(op), given | {"_payload": Attr("any", value.payload)}, 0)
        key = op, instruction.operand_names, inputs, *outputs, attrs["value"] if op == CONSTANT else _plain(attrs)
        if key not in self._specs:
            if op == CONSTANT:
                given = {"dtype": Attr("type", outputs[0].dtype), "value": Attr("tensor", attrs["value"])}
                self._specs[key] = ResolvedOp(op, builtin_op(op), given, 0)
            else:
                self._specs[key] = self._resolved(instruction, inputs, outputs, {})
        return self._specs[key]

    def _functions(self, instruction: Instruction) -> dict[str, Attr]:
        stem, bodies = "_".join(instruction.path), instruction.bodies
        if instruction.op not in _BODY_ATTRS:
            branches = (self.function(f"{stem}_branch{number}", body) for number, body in enumerate(bodies))
            return {"branches": Attr("list(func)", tuple(branches))}
        return {
            role: Attr("func", self.function(f"{stem}_{role}", body, returns_captures=role == "body"))
            for role, body in zip(_BODY_ATTRS[instruction.op], bodies, strict=True)
        }

    def _resolved(
        self, instruction: Instruction, inputs: tuple[str | None, ...], outputs: list[Type], given: dict[str, Attr]
    ) -> ResolvedOp:
        for name, value in instruction.attrs.items():
            if (plain := _plain(value)) not in _SILENT and not name.startswith(("sdy.", "mhlo.sharding", "jax.")):
                given[name] = Attr("any", plain)
        if instruction.op in _SHAPED_BY_TYPE:
            given["shape"] = Attr("shape", outputs[-1].shape)
        given["_asserted"] = Attr("bool", self._is_asserted)
        arguments = []
        for position, name in enumerate(instruction.operand_names):
            if name.startswith("*"):
                arguments.append(ArgDef(name[1:], None, "", "", "Tin", False))
                given["Tin"] = Attr("list(type)", tuple([dtype or "opaque" for dtype in inputs[position:]]))
            else:
                arguments.append(ArgDef(name, inputs[position], "", "", "", False))
        results = tuple(ArgDef(f"result{at}", each.dtype, "", "", "", False) for at, each in enumerate(outputs))
        lists = (AttrDef("Tin", "list(type)", None, (), None),) if "Tin" in given else ()
        opdef = OpDef(instruction.op, tuple(arguments), results, lists, False, None, ("Tin",), {})
        spec = ResolvedOp(instruction.op, opdef, given, 0)
        spec.declared = tuple(outputs)
        return spec


def _plain(value: Any) -> Any:
    """An attr as the rest of tfshape knows them: a dict is a tuple of pairs, and a small tensor its elements."""
    if isinstance(value, Type):
        return value if value.value is None else value.value
    if isinstance(value, dict):
        return tuple((name, _plain(each)) for name, each in value.items())
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value
