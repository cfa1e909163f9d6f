"""TF1 loops. Each pass runs in a context of its own; the one that covers all passes is copied back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfshape.engine.context import Context
from tfshape.engine.loops import LoopParts, solve_loop
from tfshape.engine.plan import Frame
from tfshape.engine.switches import predicate_truth
from tfshape.engine.ties import with_tied_dims
from tfshape.model.graph import MISSING, Node
from tfshape.model.ordering import BACK_EDGES
from tfshape.rules.sources import dereferenced
from tfshape.types.compare import MAYBE, Truth
from tfshape.types.symbols import next_serial
from tfshape.types.tensor import Type, forgetting, join, mapped

if TYPE_CHECKING:
    from tfshape.engine.walker import Types, Walker


def run_frame(walker: Walker, context: Context, frame: Frame, dead: bool) -> None:
    walker.spend(len(frame.nodes))  # they are copied back, those of inner loops too
    walker.run_steps(context, frame.enters, dead)
    entries, back_edges = _merge_inputs(context, frame)
    if entries and all(context.dead_slots.issuperset(slots) for slots in entries):
        dead = True
        context.dead.update(frame.nodes)

    def start(state: Types, muted: bool) -> Context:
        inner = _pass_context(context, frame)
        _run_head(walker, inner, frame, state, muted)
        return inner

    def cond(state: Types, muted: bool) -> tuple[Truth, Context | None]:
        inner = start(state, muted)
        return predicate_truth(inner.types[frame.anchor.first]) if frame.structured else MAYBE, inner

    def body(state: Types, muted: bool) -> tuple[Types, Context | None]:
        inner = start(state, muted)
        walker.run_steps(inner, frame.body, muted)
        results = [join(*[inner.types[slot] for slot in slots]) for slots in back_edges]
        return with_tied_dims(inner, state, results, [s[0] if len(s) == 1 else MISSING for s in back_edges]), inner

    born = next_serial()
    entry = tuple(join(*[context.types[slot] for slot in slots]) for slots in entries)
    loop, calls = solve_loop(walker, LoopParts(context.graph.site(frame.anchor), cond, body, ()), entry, dead)
    context.add_calls(frame.anchor, calls, frame=True)
    passes = {call.role: call for call in calls}
    _copy_back(context, passes["body"].context, frame.body, passes["body"].dead)
    if frame.structured:
        ending = start(loop.exit, True)
        for switch in frame.switches:
            context.types[switch.first] = ending.types[switch.first]
            context.types[switch.first + 1] = passes["body"].context.types[switch.first + 1]
    _copy_back(context, passes["cond"].context, [*frame.merges, *frame.head], False)
    walker.run_steps(context, frame.tail, dead)
    _close(context, frame, born)


def _merge_inputs(context: Context, frame: Frame) -> tuple[list[list[int]], list[list[int]]]:
    """For each loop variable, the slots of its first value and those of its next."""
    producers = context.graph.producers
    entries, back_edges = [], []
    for merge in frame.merges:
        back = [slot for slot in merge.inputs if (source := producers[slot]) and source.op in BACK_EDGES]
        back_edges.append(back)
        entries.append([slot for slot in merge.inputs if slot not in back] or [MISSING])
    return entries, back_edges


def _pass_context(outer: Context, frame: Frame) -> Context:
    inner = Context(outer.graph, outer.arguments, next_serial(), list(outer.types))
    inner.frame, inner.nodes = frame, frame.nodes
    inner.dead, inner.dead_slots = set(outer.dead), set(outer.dead_slots)
    return inner


def _run_head(walker: Walker, context: Context, frame: Frame, state: Types, muted: bool) -> None:
    types = context.types
    for merge, tensor in zip(frame.merges, state, strict=True):
        types[merge.first : merge.first + 2] = tensor, Type("int32", ())
    walker.run_steps(context, frame.head, muted)
    for switch in frame.switches:
        data = types[switch.inputs[0]]
        types[switch.first] = types[switch.first + 1] = data if switch.op == "RefSwitch" else dereferenced(data)


def _copy_back(outer: Context, inner: Context, steps: list[Node | Frame], dead: bool) -> None:
    for step in steps:
        for node in step.nodes if isinstance(step, Frame) else (step,):
            outer.types[node.first : node.first + node.count] = inner.outputs_of(node)
            if dead or node in inner.dead:
                outer.dead.add(node)
            if node in inner.calls:
                outer.calls[node] = inner.calls[node]


def _close(context: Context, frame: Frame, born: int) -> None:
    """Marks dead exits, and keeps one pass's symbols from leaving through an exit that no loop Switch guards."""
    guarded = {switch.first for switch in frame.switches}
    leaving = forgetting(lambda symbol: symbol.serial > born)
    for node in frame.tail:
        if isinstance(node, Node):
            if node in context.dead:
                context.dead_slots.update(node.outputs)
            if not guarded.issuperset(node.inputs):
                for slot in node.outputs:
                    context.types[slot] = mapped(context.types[slot], leaving)
