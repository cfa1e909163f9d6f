"""Analyses one MetaGraph: its top level, each signature that cuts it, and the functions that nothing calls."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from tfshape.engine.context import Context, reached_from
from tfshape.engine.control import handler_for
from tfshape.engine.inputs import PLACEHOLDERS, Inputs, Place
from tfshape.engine.liveness import Liveness
from tfshape.engine.options import Options
from tfshape.engine.store import Store
from tfshape.engine.uncalled import run_uncalled
from tfshape.engine.walker import Walker
from tfshape.model.graph import MISSING, Graph, Node
from tfshape.model.model import MetaGraph
from tfshape.model.spec import Spec
from tfshape.types.findings import TfshapeError
from tfshape.types.handles import Resource
from tfshape.types.shapes import join_shapes, refine
from tfshape.types.symbols import Namer, Symbol
from tfshape.types.tensor import Handle, Type, join

MAX_ROUNDS = 6  # until the resources' contents settle
_FREEZING_STUB = "unused_control_flow_input"  # freezing leaves such placeholders wherever it copied a loop


class Entry(NamedTuple):
    """A signature, or what stands in for one where the file has none."""

    key: str | None
    context: Context  # the top level, as this signature feeds it
    inputs: dict[str, int]  # slots; MISSING where the signature names a tensor that doesn't exist
    outputs: dict[str, int]


class Listed(NamedTuple):
    context: Context
    dead: bool  # no live call leads to it


class Analysis:
    def __init__(self, meta: MetaGraph, options: Options) -> None:
        if options.signature is not None and options.signature not in meta.signatures:
            existing = f"the signatures are: {', '.join(meta.signatures)}" if meta.signatures else "the model has none"
            raise TfshapeError(f"there is no signature named {options.signature}; {existing}")
        namer = Namer()
        self._inputs = Inputs(meta, options.inputs, namer)
        self.places: dict[Symbol, list[Place]] = self._inputs.places
        self._settle(meta, options, Store(), namer)

    def _settle(self, meta: MetaGraph, options: Options, store: Store, namer: Namer) -> None:
        """Repeats the walk until no read of a resource was out of date."""
        self.meta, self.options, self.liveness = meta, options, Liveness()
        for round_number in range(1, MAX_ROUNDS + 1):
            store.start_round()
            store.given_up = round_number == MAX_ROUNDS
            self.walker = Walker(meta.library, options, store, namer)
            self.signatures: dict[str, Entry] = {}
            self.uncalled: list[Context] = []
            self._walk()
            if not store.stale:
                break
        if store.given_up:
            self.walker.losses["what variables and arrays hold did not settle, so it is unknown"] = None

    def _walk(self) -> None:
        self.top = self.walker.run_graph(self.meta.top, (), fed=self._inputs.fed)
        self.signatures = self._run_signatures()
        if self.options.signature is None:
            self.uncalled = run_uncalled(self.walker, self._inputs, self.roots)

    @property
    def losses(self) -> list[str]:
        """Where precision was given up to stay within limits."""
        return list(self.walker.losses)

    @cached_property
    def entries(self) -> list[Entry]:
        """The signatures; without any, one entry from the placeholders to the outputs that nothing consumes."""
        if self.meta.signatures:
            return list(self.signatures.values())
        graph = self.top.graph
        stubs = {node for node in self.sinks if node.op in PLACEHOLDERS and _FREEZING_STUB in node.name}
        inputs = {n.name: n.first for n in graph.nodes if n.op in PLACEHOLDERS and n.count and n not in stubs}
        ends = [node for node in self.sinks if node not in stubs]
        outputs = {graph.tensor_name(slot).removesuffix(":0"): slot for node in ends for slot in node.outputs}
        return [Entry(None, self.top, inputs, outputs)]

    @cached_property
    def sinks(self) -> list[Node]:
        """The top-level nodes that no other node depends on."""
        graph = self.top.graph
        used = {graph.producers[slot] for node in graph.nodes for slot in node.inputs}
        used.update(control for node in graph.nodes for control in node.controls)
        return [node for node in graph.nodes if node not in used]

    @property
    def roots(self) -> list[Context]:
        return list(dict.fromkeys([self.top, *(entry.context for entry in self.signatures.values()), *self.uncalled]))

    @cached_property
    def listed(self) -> list[Listed]:
        """The contexts that between them cover every run, each after the first that calls it."""
        everything = list(reached_from(self.roots, dead_too=True))
        live = set(reached_from(self.roots, dead_too=False))
        return [Listed(context, context not in live) for context in everything]

    @property
    def graphs(self) -> list[Graph]:
        """The top level and every function that was analysed."""
        return list(self.walker.plans)

    def has_rule(self, spec: Spec) -> bool:
        return handler_for(spec) is not None or self.walker.rule(spec.op) is not None

    def elements(self, handle: Handle) -> tuple[Type, ...]:
        """What fits everything that a handle holds, with a resource's writes taken into account."""
        return contents_of(handle, self.walker.store)

    def _run_signatures(self) -> dict[str, Entry]:
        top, entries = self.meta.top, {}
        for key, signature in self.meta.signatures.items():
            if self.options.signature in (None, key):
                inputs, outputs = (
                    {
                        name: MISSING if (slot := top.find_slot(end.tensor)) is None else slot
                        for name, end in ends.items()
                    }
                    for ends in signature
                )
                context = self.top
                unfed = [slot for slot in inputs.values() if slot != MISSING and slot not in self._inputs.fed]
                if cuts := {slot: self._inputs.cut(slot, context.types[slot]) for slot in unfed}:
                    context = self.walker.run_graph(top, (), fed=self._inputs.fed | cuts)
                    needed = self.liveness.of(context, frozenset(outputs.values())).nodes
                    context.nodes = [n for n in top.nodes if n in needed or not cuts.keys().isdisjoint(n.outputs)]
                entries[key] = Entry(key, context, inputs, outputs)
        return entries


def contents_of(handle: Handle, store: Store) -> tuple[Type, ...]:
    if not isinstance(handle, Resource):
        return handle.elements
    keys = handle.keys if handle.kind == "variable" else (handle.kind, *handle.keys)
    written = [content for key in keys if (content := store.read(key)) is not None]
    if handle.kind == "tensor_array":
        written = [content.handle.elements[0] if content.handle else content for content in written]
    if not written:
        return handle.elements
    declared, shape = handle.declared, join(*written).shape
    starts_set = handle.kind == "variable"
    return (Type(declared.dtype, join_shapes(declared.shape, shape) if starts_set else refine(declared.shape, shape)),)


def analyse(meta: MetaGraph, options: Options = Options()) -> Analysis:  # noqa: B008
    return Analysis(meta, options)
