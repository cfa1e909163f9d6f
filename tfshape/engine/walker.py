"""Runs graphs on types: node by node, and each function once for each set of arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from tfshape.engine.choices import try_choices
from tfshape.engine.context import Context, Problem
from tfshape.engine.control import handler_for
from tfshape.engine.frames import run_frame
from tfshape.engine.host import NodeHost
from tfshape.engine.options import Options
from tfshape.engine.plan import Frame, Plan, plan_of
from tfshape.engine.records import with_records
from tfshape.engine.store import Store
from tfshape.engine.switches import is_dead
from tfshape.model.graph import Graph, Node
from tfshape.model.library import Library
from tfshape.model.spec import Spec
from tfshape.rules.apply import apply_rule
from tfshape.rules.op import Need, Op
from tfshape.rules.registry import Rule, find_rule
from tfshape.types.expr import as_dim
from tfshape.types.findings import Mismatch, TfshapeError
from tfshape.types.handles import Resource
from tfshape.types.symbols import Namer, next_serial
from tfshape.types.tensor import ANYTHING, Choices, Type, mapped, replacing, symbols_in

MAX_CALL_DEPTH = 64
MAX_CONTEXTS = 256  # of one function
WORK_BUDGET = 400_000  # node visits beyond the first of each node; then loops and calls get a coarser treatment

Types: TypeAlias = "tuple[Type, ...]"
Outcome: TypeAlias = "tuple[Types, tuple[Need, ...]]"
Handler: TypeAlias = Callable[["Walker", Context, Node, Types, bool], "Types | None"]


class Called(NamedTuple):
    context: Context
    results: Types  # with symbols of this call's own


class Walker:
    """One round of analysis."""

    def __init__(self, library: Library, options: Options, store: Store, namer: Namer) -> None:
        self.library, self.options, self.store, self.namer = library, options, store, namer
        self.plans: dict[Graph, Plan] = {}
        self.contexts: dict[Graph, dict[tuple[Types, bool], Context]] = {}
        self.crashes: dict[str, tuple[Context, Node, str]] = {}  # by op
        self.losses: dict[str, None] = {}  # where precision was given up
        self.used_records = False
        self._budget = WORK_BUDGET
        self._active: list[Graph] = []
        self._outcomes: dict[Spec, dict[Types, Outcome]] = {}
        self._rules: dict[str, Rule | None] = {}

    @property
    def exhausted(self) -> bool:
        if self._budget < 0:
            self.losses["loops and calls multiply beyond the work budget, so some were analysed coarsely"] = None
        return self._budget < 0

    def spend(self, visits: int) -> None:
        self._budget -= visits

    def rule(self, op: str) -> Rule | None:
        if op not in self._rules:
            fallback = self.options.fallback
            self._rules[op] = find_rule(op) or (fallback(op) if fallback else None)
        return self._rules[op]

    def run_graph(
        self, graph: Graph, arguments: Types, dead: bool = False, fed: dict[int, Type] | None = None
    ) -> Context:
        if graph not in self.plans:
            self.plans[graph] = plan_of(graph)
            self._budget += 4 * len(graph.nodes)
        self.spend(max(len(graph.producers) - 2 * len(graph.nodes), 0) // 4)  # a node may have any number of outputs
        context = Context(graph, arguments, next_serial())
        context.fed = fed or {}
        self._active.append(graph)
        self.run_steps(context, self.plans[graph].steps, dead)
        self._active.pop()
        return context

    def call(self, graph: Graph, arguments: Types, dead: bool) -> Called | None:
        """None if the call is recursive or nested too deeply. The function is then analysed on its own, later."""
        known = self.contexts.setdefault(graph, {})
        context = known.get((arguments, dead))
        if context is None and known and (len(known) >= MAX_CONTEXTS or self.exhausted):
            self.losses["a function is called with too many different shapes, so some calls ignore theirs"] = None
            arguments = tuple(tensor if type(tensor.handle) is Resource else Type(tensor.dtype) for tensor in arguments)
            context = known.get((arguments, dead))
        if context is not None:
            return Called(context, _with_own_symbols(context))
        if graph in self._active or len(self._active) >= MAX_CALL_DEPTH:
            reason = "recursive" if graph in self._active else f"nested more than {MAX_CALL_DEPTH} deep"
            self.losses[f"calls are {reason}, so their results are unknown"] = None
            return None
        context = known[arguments, dead] = self.run_graph(graph, arguments, dead)
        return Called(context, context.results)

    def run_steps(self, context: Context, steps: list[Node | Frame], dead: bool) -> None:
        types, fed, outcomes, unusable = context.types, context.fed, self._outcomes, context.graph.unusable
        has_switches = self.plans[context.graph].has_switches
        self._budget -= len(steps)
        for node in steps:
            if type(node) is not Node:
                assert isinstance(node, Frame)
                run_frame(self, context, node, dead)
                continue
            muted = dead or (has_switches and is_dead(context, node))
            inputs = tuple([types[slot] for slot in node.inputs])
            known = outcomes.get(node.spec)
            outcome = None if known is None or (unusable and node in unusable) else known.get(inputs)
            outputs, needs = outcome or self._evaluate(context, node, inputs, muted)
            types[node.first : node.first + node.count] = outputs
            if needs and not muted:
                context.needs += [(node, need) for need in needs]
                context.has_claims = True
            if fed:
                for slot in node.outputs:
                    types[slot] = fed.get(slot, types[slot])

    def lose_track(self, tensors: Iterable[Type], muted: bool) -> None:
        """These go to code that we can't follow, which may write anything to them."""
        for tensor in tensors:
            if type(tensor.handle) is Resource and not muted:
                for key in tensor.handle.keys:
                    self.store.write(key, ANYTHING)

    def _evaluate(self, context: Context, node: Node, inputs: Types, muted: bool) -> Outcome:
        spec = node.spec
        outputs: Types | None = None
        op = None
        try:
            if not spec.usable or node in context.graph.unusable:
                pass
            elif handler := handler_for(spec):
                outputs = handler(self, context, node, inputs, muted)
            elif rule := self.rule(spec.op):
                op = Op(spec, inputs, NodeHost(self, context, node, muted))
                outputs = self._apply(rule, op, context, node, muted)
            else:
                self.lose_track(inputs, muted)
        except Mismatch as mismatch:
            if not muted:
                context.add_problem(_problem(node, mismatch))
        if outputs is None:
            # No record fills in for a failed node, or one cause would give several findings.
            outputs, op = tuple(map(Type, spec.dtypes or (None,) * node.count)), None
            if spec.usable and (self.rule(spec.op) or handler_for(spec)):
                return outputs, ()
        if self.options.recorded and (spec.recorded or self.used_records or "output_shapes" in spec.attrs):
            outputs = with_records(spec, inputs, outputs)
            self.used_records = self.used_records or any(tensor.recorded for tensor in outputs)
        if op is None:
            return outputs, ()
        outcome = outputs, tuple(op.needs)
        if op.pure and spec.outputs is not None:
            self._outcomes.setdefault(spec, {})[inputs] = outcome
        return outcome

    def _apply(self, rule: Rule, op: Op, context: Context, node: Node, muted: bool) -> Types | None:
        try:
            outputs = apply_rule(rule, op, node.count)
            for tensor in op.inputs:
                if type(tensor.hint) is Choices and not node.spec.functions:
                    return self._apply_to_choices(rule, op, context, node, outputs)
        except (Mismatch, TfshapeError):
            raise
        except Exception as error:  # a rule's bug must cost only this node's shapes
            self.crashes.setdefault(node.op, (context, node, f"{type(error).__name__}: {error}"))
            self.lose_track(op.inputs, muted)
            return None
        return outputs

    def _apply_to_choices(self, rule: Rule, op: Op, context: Context, node: Node, outputs: Types) -> Types:
        def infer(inputs: Types) -> Types:
            return apply_rule(rule, Op(node.spec, inputs, NodeHost(self, context, node, muted=True)), node.count)

        outputs, hazard = try_choices(op.inputs, outputs, infer)
        if hazard:
            op.warn(hazard.code, hazard.message, related=hazard.related)
        return outputs


def _problem(node: Node, mismatch: Mismatch) -> Problem:
    return Problem(node, mismatch.code, "error", mismatch.message, mismatch.help, mismatch.related, mismatch.sizes)


def _with_own_symbols(context: Context) -> Types:
    """A second call computes its data-dependent sizes anew."""
    results = context.results
    local = sorted((s for s in symbols_in(results) if s.serial > context.born), key=lambda symbol: symbol.serial)
    if not local:
        return results
    renamed = replacing({symbol: as_dim(symbol.twin()) for symbol in local})
    return tuple(mapped(result, renamed) for result in results)
