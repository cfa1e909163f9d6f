"""The engine's side of `Op`: symbols, warnings, calls and resource state for one node."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from tfshape.engine.context import Call, Context, Problem
from tfshape.engine.store import without_local_symbols
from tfshape.model.attrs import FunctionRef
from tfshape.model.graph import Node
from tfshape.types.expr import Dim, as_dim
from tfshape.types.findings import Related
from tfshape.types.symbols import Site, Symbol
from tfshape.types.tensor import Type, mapped

if TYPE_CHECKING:
    from tfshape.engine.walker import Walker


class NodeHost:
    __slots__ = ("context", "muted", "node", "walker")

    def __init__(self, walker: Walker, context: Context, node: Node, muted: bool) -> None:
        self.walker, self.context, self.node = walker, context, node
        self.muted = muted  # the node doesn't really run, so it has no effects

    @property
    def site(self) -> Site:
        return self.context.graph.site(self.node)

    @property
    def producer(self) -> int:
        return self.walker.library.producer

    def fresh(self, at_most: Dim | None, signed: bool) -> Dim:
        hint = self.node.name.rpartition("/")[2]
        return as_dim(Symbol(hint, "data", site=self.site, signed=signed, at_most=at_most, namer=self.walker.namer))

    def warn(self, code: str, message: str, help: str | None, related: tuple[Related, ...]) -> None:
        if not self.muted:
            self.context.add_problem(Problem(self.node, code, "warning", message, help, related))

    def call(self, function: FunctionRef, arguments: Sequence[Type]) -> list[Type] | None:
        graph = self.walker.library.function(function)
        if graph is None or len(graph.arguments) != len(arguments):
            return None
        called = self.walker.call(graph, tuple(arguments), self.muted)
        if called is None:
            return None
        self.context.add_calls(self.node, [Call("function", called.context, certain=False, dead=self.muted)])
        return list(called.results)

    def counts_axes(self, axes: int, tensor: int) -> bool:
        slot = self.node.inputs[axes]
        for op, position in (("Range", 1), ("Rank", 0)):
            source = self.context.graph.producers[slot]
            if source is None or source.op != op or position >= len(source.inputs) or slot in self.context.fed:
                return False
            slot = source.inputs[position]
        return slot == self.node.inputs[tensor]

    def new_key(self) -> Hashable:
        return self.site, tuple(mapped(argument, without_local_symbols) for argument in self.context.arguments)

    def read(self, key: Hashable) -> Type | None:
        return self.walker.store.read(key)

    def write(self, key: Hashable, content: Type) -> None:
        if not self.muted:
            self.walker.store.write(key, content)
