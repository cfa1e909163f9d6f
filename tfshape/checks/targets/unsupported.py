"""The list and control-flow ops that a target lacks, whatever the shapes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tfshape.checks.targets.blockers import Blocker
from tfshape.checks.targets.lists import Lists
from tfshape.checks.targets.program import CASES, Program, Step


class Gap(NamedTuple):
    ops: str
    what: str  # in the user's terms; {op} is the op's name
    fix: str
    per_layer: bool = False  # whether one name scope's nodes have one cause


_TF2_LOOPS = "export again from TF2 code, or after tf.compat.v1.enable_control_flow_v2()"
_NO_GRADIENT = "export inference only: trace the model outside tf.GradientTape"
_SCATTER = Gap(
    "TensorListScatter TensorListScatterV2 TensorListScatterIntoExistingList",
    "TensorArray.scatter ({op})",
    "use unstack() or write(), or tf.tensor_scatter_nd_update on a plain tensor",
)
_RARE = Gap("TensorListConcatLists TensorListPushBackBatch", "{op}", "stack the lists, and work on the tensors")
_OPTIONALS = "OptionalFromValue OptionalNone"
_OPTIONAL = "{op}, with which a tf.cond keeps values for its gradient"

XLA_GAPS = (
    _SCATTER,
    _RARE,
    Gap("TensorListResize", "{op}, with which a dynamic_size list grows", "create the list with its final size"),
    Gap(_OPTIONALS, _OPTIONAL, f"trace the function with jit_compile=True, or {_NO_GRADIENT}"),
    Gap("LoopCond", "TF1 loops (Enter, Exit and NextIteration)", _TF2_LOOPS),
    Gap("Merge RefMerge", "TF1 branches (Switch and Merge)", _TF2_LOOPS, per_layer=True),
)
TFLITE_GAPS = (
    _SCATTER,
    _RARE,
    Gap("TensorListGather", "TensorArray.gather ({op})", "use tf.gather(array.stack(), indices)"),
    Gap("TensorListSplit", "TensorArray.split ({op})", "use tf.split, or reshape and unstack()"),
    Gap("TensorListPopBack", "{op}, which the gradient of a loop uses", _NO_GRADIENT),
    Gap(_OPTIONALS, _OPTIONAL, _NO_GRADIENT),
    Gap("FakeParam", "{op}, with which a tf.cond pads a branch for its gradient", _NO_GRADIENT),
    Gap(" ".join(CASES), "tf.switch_case ({op})", "use nested tf.cond calls"),
    Gap("TensorArray TensorArrayV2 TensorArrayV3", "TF1 TensorArrays ({op})", _TF2_LOOPS, per_layer=True),
    Gap("Stack StackV2", "{op}, which the gradient of a TF1 loop uses", _NO_GRADIENT, per_layer=True),
)


def unsupported_ops(program: Program, lists: Lists, gaps: tuple[Gap, ...], code: str, lacks: str) -> Iterator[Blocker]:
    for gap in gaps:
        layers: dict[tuple[object, str], Step] = {}
        for step in program.steps_of(*gap.ops.split()):
            if (step.op in CASES and program.is_folded(step)) or _is_in_loop_frame(step, program):
                continue
            layer = step.scope, step.node.name.rpartition("/")[0]
            cause = layers.setdefault(layer, step) if gap.per_layer else _cause(step, lists)
            yield Blocker(code, step, f"{lacks} {gap.what.format(op=step.op)}", gap.fix, cause=cause)


def _is_in_loop_frame(step: Step, program: Program) -> bool:
    """Such a Merge is a loop variable's, or goes away with the loop."""
    frames = program.analysis.walker.plans[step.scope.context.graph].frame_of
    return step.op.endswith("Merge") and frames.get(step.node) is not None


def _cause(step: Step, lists: Lists) -> Step | None:
    if step.op in ("FakeParam", *_OPTIONALS.split()):
        return next(iter(step.enclosing), None)
    if step.op == "TensorListPopBack" and step.enclosing:
        return step.enclosing[-1]
    buffer = lists.buffer(step.input(0)) if step.op.startswith("TensorList") else None
    return buffer and buffer.creator
