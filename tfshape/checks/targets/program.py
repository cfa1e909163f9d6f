"""One signature as a compiler sees it: calls inlined, and every loop and branch with a scope of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tfshape.checks.targets.pruning import LOOPS, Pruner
from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.function_summary import Call, FunctionSummary
from tfshape.engine.liveness import Live
from tfshape.model.graph import MISSING, Node
from tfshape.types.dims import mentioned
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.shapes import static_dims
from tfshape.types.symbols import Site
from tfshape.types.tensor import Type

CASES = frozenset({"Case", "StatelessCase"})
RANDOM = frozenset({"RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal", "Multinomial"})
_PASS_THROUGH = frozenset({"Identity", "IdentityN", "StopGradient", "Snapshot"})
_FROM_SHAPE = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})
_LSTM_ARGUMENTS = 6  # the input, two states and three weights
_MAX_SCOPES = 32  # of one context, since inlining can multiply them without end


class Scope:
    """A function's body at one place where it is used."""

    def __init__(
        self, summary: FunctionSummary, kept: Live, needed: Live, owner: Step | None, call: Call | None
    ) -> None:
        self.summary, self.owner, self.call = summary, owner, call
        self.kept = kept  # what is compiled
        self.needed = needed  # what the outputs depend on
        self.role = call.role if call else None
        self.inner: dict[Node, list[Scope]] = {}

    @property
    def outward(self) -> Iterator[Scope]:
        """This scope and those around it."""
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.owner.scope if scope.owner else None

    def result(self, position: int) -> Value:
        return Value(self, self.summary.graph.results[position])


class Step(NamedTuple):
    """A node in one scope."""

    scope: Scope
    node: Node

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def site(self) -> Site:
        return self.scope.summary.graph.site(self.node)

    @property
    def inputs(self) -> list[Value]:
        return [Value(self.scope, slot) for slot in self.node.inputs]

    @property
    def is_needed(self) -> bool:
        """Whether an output depends on it, so that a wrong result would show."""
        return self.node in self.scope.needed.nodes and self.node not in self.scope.summary.dead

    @property
    def enclosing(self) -> list[Step]:
        """The loops and branches around it, from the innermost out."""
        return [scope.owner for scope in self.scope.outward if scope.owner and scope.role != "call"]

    def input(self, position: int) -> Value:
        return Value(self.scope, self.node.inputs[position])

    def output(self, position: int = 0) -> Value:
        return Value(self.scope, self.node.first + position)

    def scopes(self, role: str) -> list[Scope]:
        return [scope for scope in self.scope.inner.get(self.node, ()) if scope.role == role]


class Value(NamedTuple):
    """A tensor in one scope."""

    scope: Scope
    slot: int

    @property
    def type(self) -> Type:
        return self.scope.summary.types[self.slot]

    @property
    def name(self) -> str:
        return self.scope.summary.graph.tensor_name(self.slot).removesuffix(":0")

    @property
    def number(self) -> Dim:
        """An integer scalar's value."""
        value = self.type.value
        return value[0] if value and self.type.dtype in ("int32", "int64") else UNKNOWN

    @property
    def producer(self) -> Step | None:
        node = self.scope.summary.graph.producers[self.slot]
        is_computed = node is not None and self.slot not in self.scope.summary.fed
        return Step(self.scope, node) if node and is_computed else None

    @property
    def position(self) -> int:
        """Among its producer's outputs, or its function's arguments."""
        producer = self.producer
        return self.slot - producer.node.first if producer else self.slot

    @property
    def argument_of(self) -> Step | None:
        """The call, loop or branch that passes it in."""
        is_argument = self.slot != MISSING and self.slot < len(self.scope.summary.arguments)
        return self.scope.owner if is_argument else None

    @property
    def passed(self) -> Value | None:
        """What an argument is outside; for a loop variable, at the entry."""
        owner = self.argument_of
        return owner and owner.input(self.slot + (self.scope.role == "branch"))

    @property
    def source(self) -> Value:
        """The same tensor, ahead of identities and calls."""
        value = self
        while True:
            step = value.producer
            if step is None:
                if value.scope.role != "call" or (outer := value.passed) is None:
                    return value
                value = outer
            elif step.op in _PASS_THROUGH and is_sound(step):
                value = step.input(value.position)
            elif callees := step.scopes("call"):
                value = callees[0].result(value.position)
            else:
                return value

    @property
    def may_fold(self) -> bool:
        """Whether it depends on constants, weights and static shapes alone, so that a target may precompute it."""
        pending, seen = [self], set[Value]()
        while pending:
            value = pending.pop().source
            if value in seen or value.type.dtype == "resource":
                continue
            seen.add(value)
            if value.scope.role == "branch" and value.passed:
                pending.append(value.passed)
            elif (step := value.producer) is None or step.op in RANDOM:
                return False
            else:
                pending += [v for v in step.inputs if step.op not in _FROM_SHAPE or static_dims(v.type.shape) is None]
        return True


class TargetTraits(NamedTuple):
    """What a target does to a graph before it looks at lists and shapes."""

    folds_ifs: bool = False
    keeps_loops: bool = False  # in a call whose caller drops the result that needs them
    fuses_lstms: bool = False


class Program:
    def __init__(self, analysis: Analysis, entry: Entry, traits: TargetTraits) -> None:
        self.analysis, self.entry = analysis, entry
        self.steps: list[Step] = []  # in an order of execution; a loop or branch comes after what is inside it
        self._traits = traits
        self._pruner = Pruner(traits.keeps_loops)
        self._entered: Counter[FunctionSummary] = Counter()
        self._users: dict[Value, list[tuple[Step, int]]] | None = None
        outputs = frozenset(entry.outputs.values())
        kept, needed = self._pruner.kept(entry.summary, outputs), analysis.liveness.of(entry.summary, outputs)
        self._enter(Scope(entry.summary, kept, needed, None, None))

    def steps_of(self, *ops: str) -> list[Step]:
        return [step for step in self.steps if step.node.op in ops]

    def users(self, value: Value) -> list[tuple[Step, int]]:
        """The steps that take it, with the input's position, looking through identities and calls."""
        if self._users is None:
            self._users = {}
            for step in self.steps:
                if step.op not in _PASS_THROUGH and not step.scopes("call"):
                    for position, taken in enumerate(step.inputs):
                        self._users.setdefault(taken.source, []).append((step, position))
        return self._users.get(value.source, [])

    def is_folded(self, step: Step) -> bool:
        """Whether the target may replace a branch op by one branch, even if we can't tell by which."""
        branches = [call for call in step.scope.summary.calls.get(step.node, ()) if call.role == "branch"]
        if not branches or not (self._traits.folds_ifs or step.op in CASES):
            return False
        return any(call.certain for call in branches) or step.input(0).may_fold

    def is_fusable(self, call: Call | None) -> bool:
        """Whether it calls the unmasked LSTM of Keras 2, which becomes one builtin op once its batch size is fixed."""
        if call is None or call.role != "call" or not self._traits.fuses_lstms:
            return False
        graph = call.summary.graph
        interface = self.analysis.meta.library.interface(graph.name or "") or b""
        return interface.startswith(b"lstm_") and len(graph.arguments) == _LSTM_ARGUMENTS

    def _is_fused(self, call: Call) -> bool:
        state = call.summary.arguments[1].shape if self.is_fusable(call) else ()
        return state is None or (bool(state) and not mentioned(state[0]))

    def _enter(self, scope: Scope) -> None:
        self._entered[scope.summary] += 1
        for node in scope.summary.graph.nodes:
            step = Step(scope, node)
            if node in scope.kept.nodes and is_sound(step):
                for call in self._compiled_calls(step):
                    inner = self._inner_scope(step, call)
                    scope.inner.setdefault(node, []).append(inner)
                    self._enter(inner)
                self.steps.append(step)

    def _compiled_calls(self, step: Step) -> list[Call]:
        calls = step.scope.summary.calls.get(step.node)
        if not calls or self._is_fused(calls[0]):
            return []
        # A call inside a TF1 loop is listed once for each pass that was analysed.
        chosen = {(call.role, call.number): call for call in calls if call.role in ("call", "branch", "body", "cond")}
        compiled = sorted(chosen.values(), key=lambda call: (call.role, call.number))
        if self.is_folded(step):
            compiled = [call for call in compiled if call.certain]
        if any(self._entered[call.summary] >= _MAX_SCOPES for call in compiled):
            return []
        return compiled

    def _inner_scope(self, step: Step, call: Call) -> Scope:
        outer, node = step.scope, step.node
        is_call = call.role == "call"
        kept = self._pruner.called(node, call.summary, outer.kept) if is_call else self._pruner.whole(call.summary)
        needed = Live(set(), set())
        if step.is_needed and not call.dead:
            needed = self.analysis.liveness.within(node, outer.summary.calls[node], call, outer.needed)
        return Scope(call.summary, kept, needed, step, call)


def is_sound(step: Step) -> bool:
    """Whether it has the inputs and attrs that its op promises. Other checks report the nodes that don't."""
    return step.node.spec.usable and step.node not in step.scope.summary.graph.unusable


def is_invariant(loop: Step, position: int) -> bool:
    """Whether the loop's body hands this variable on as it is."""
    return loop.op in LOOPS and any(body.result(position).source == (body, position) for body in loop.scopes("body"))
