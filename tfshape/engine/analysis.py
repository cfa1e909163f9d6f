"""Analyses one MetaGraph: its top level, each signature that cuts it, and the functions that nothing calls."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from tfshape.engine.control import handler_for
from tfshape.engine.function_summary import FunctionSummary, reached_from
from tfshape.engine.inputs import PLACEHOLDERS, Inputs, Place
from tfshape.engine.interpreter import Interpreter
from tfshape.engine.liveness import Liveness
from tfshape.engine.options import Options
from tfshape.engine.store import Store
from tfshape.engine.uncalled import run_uncalled
from tfshape.model.graph import MISSING, Graph, Node
from tfshape.model.model import MetaGraph, Model
from tfshape.model.resolved_op import ResolvedOp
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
    summary: FunctionSummary  # the top level, as this signature feeds it
    inputs: dict[str, int]  # slots; MISSING where the signature names a tensor that doesn't exist
    outputs: dict[str, int]


class Listed(NamedTuple):
    summary: FunctionSummary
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
            self.interpreter = Interpreter(meta.library, options, store, namer)
            self.signatures: dict[str, Entry] = {}
            self.uncalled: list[FunctionSummary] = []
            self._walk()
            if not store.stale:
                break
        if store.given_up:
            self.interpreter.precision_losses["what variables and arrays hold did not settle, so it is unknown"] = None

    def _walk(self) -> None:
        self.top = self.interpreter.run_graph(self.meta.top, (), fed=self._inputs.fed)
        self.signatures = self._run_signatures()
        if self.options.signature is None:
            self.uncalled = run_uncalled(self.interpreter, self._inputs, self.roots)

    @property
    def precision_losses(self) -> list[str]:
        """Where precision was given up to stay within limits."""
        return list(self.interpreter.precision_losses)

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
    def roots(self) -> list[FunctionSummary]:
        return list(dict.fromkeys([self.top, *(entry.summary for entry in self.signatures.values()), *self.uncalled]))

    @cached_property
    def listed(self) -> list[Listed]:
        """The contexts that between them cover every run, each after the first that calls it."""
        everything = list(reached_from(self.roots, dead_too=True))
        live = set(reached_from(self.roots, dead_too=False))
        return [Listed(summary, summary not in live) for summary in everything]

    @property
    def graphs(self) -> list[Graph]:
        """The top level and every function that was analysed."""
        return list(self.interpreter.schedules)

    def has_rule(self, spec: ResolvedOp) -> bool:
        return handler_for(spec) is not None or self.interpreter.rule(spec.op) is not None

    def elements(self, handle: Handle) -> tuple[Type, ...]:
        """What fits everything that a handle holds, with a resource's writes taken into account."""
        return contents_of(handle, self.interpreter.store)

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
                summary = self.top
                unfed = [slot for slot in inputs.values() if slot != MISSING and slot not in self._inputs.fed]
                if cuts := {slot: self._inputs.cut(slot, summary.types[slot]) for slot in unfed}:
                    summary = self.interpreter.run_graph(top, (), fed=self._inputs.fed | cuts)
                    needed = self.liveness.of(summary, frozenset(outputs.values())).nodes
                    summary.nodes = [n for n in top.nodes if n in needed or not cuts.keys().isdisjoint(n.outputs)]
                entries[key] = Entry(key, summary, inputs, outputs)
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


def analyse(meta: MetaGraph, options: Options = Options()) -> Analysis:
    return Analysis(meta, options)


def analyse_in(model: Model, meta: MetaGraph, options: Options) -> Analysis:
    """`analyse`, with the model's path in any refusal."""
    try:
        return analyse(meta, options)
    except TfshapeError as error:
        raise TfshapeError(f"{model.path}: {error}") from None


def options_for(meta: MetaGraph, metas: list[MetaGraph], options: Options) -> Options:
    """Without the inputs that belong to the other MetaGraphs. One that none has is left in, to be refused."""
    foreign = {
        name for name, _ in options.inputs if not _has_input(meta, name) and any(_has_input(m, name) for m in metas)
    }
    return options._replace(inputs=tuple(given for given in options.inputs if given[0] not in foreign))


def _has_input(meta: MetaGraph, name: str) -> bool:
    is_key = any(name in signature.inputs for signature in meta.signatures.values())
    return is_key or meta.top.find_slot(name) is not None
