"""Analyses one op or function call on given inputs, with all that the engine knows of calls, branches and loops."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from tfshape.engine.analysis import Analysis
from tfshape.engine.options import Options
from tfshape.engine.store import Store
from tfshape.model.graph import Argument, Graph
from tfshape.model.library import Library
from tfshape.model.model import MetaGraph
from tfshape.model.node_defs import Wiring
from tfshape.model.resolved_op import ResolvedOp
from tfshape.types.handles import Resource
from tfshape.types.symbols import Namer
from tfshape.types.tensor import Type

Written: TypeAlias = "frozenset[tuple[Hashable, Type]]"  # a store's contents


class Memory:
    """What was written to some resources. It lives as long as their handles, and those that meet in an op share one."""

    __slots__ = ("_merged_into", "written")

    def __init__(self) -> None:
        self.written: Written = frozenset()
        self._merged_into: Memory | None = None

    @staticmethod
    def shared_by(memories: Iterable[Memory]) -> Memory:
        first, *others = dict.fromkeys(memory._current() for memory in memories) or [Memory()]
        for other in others:
            first.written |= other.written
            other.written, other._merged_into = frozenset(), first
        return first

    def _current(self) -> Memory:
        current = self
        while current._merged_into is not None:
            current = current._merged_into
        if current is not self:
            self._merged_into = current
        return current


class _NodeDef(NamedTuple):
    name: str
    op: str
    input: list[str]
    attr: tuple[()] = ()


class EagerAnalysis(Analysis):
    """Of a top level that has one node. `output_count` counts only for an op without a definition."""

    def __init__(
        self, library: Library, name: str, spec: ResolvedOp, inputs: Sequence[Type], written: Written, output_count: int
    ) -> None:
        graph = Graph(None)
        graph.arguments = [Argument(f"inputs[{index}]", _declared(tensor)) for index, tensor in enumerate(inputs)]
        node = _NodeDef(name, spec.op, [argument.name for argument in graph.arguments])
        count = output_count if spec.outputs is None else len(spec.dtypes)
        graph.result_names = [f"{name}:{index}" for index in range(count)]
        Wiring(graph, [node], lambda *_: spec, {}).build(graph.result_names)
        meta, store = MetaGraph(None), Store()
        meta.library, meta.top = library, graph
        for key, content in written:
            store.write(key, content)
        self.places, self._arguments = {}, tuple(inputs)
        self._settle(meta, Options(recorded=False), store, Namer())

    def _walk(self) -> None:
        self.top = self.interpreter.run_graph(self.meta.top, self._arguments)


def _declared(tensor: Type) -> Type:
    is_ref = isinstance(tensor.handle, Resource) and tensor.dtype not in (None, "resource")
    return Type(f"{tensor.dtype}_ref" if is_ref else tensor.dtype)
