"""Lists that the TFLite converter cannot turn into one tensor of a fixed size."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.checks.targets.blockers import Blocker
from tfshape.checks.targets.lists import ALLOCATORS, Lists
from tfshape.checks.targets.program import Program, Step
from tfshape.checks.targets.tflite_shapes import element_shape_blocker
from tfshape.types.findings import Related

_UNSUPPORTED_ITEMS = (
    "string",
    "variant",
    "resource",
    "complex64",
    "complex128",
    "bfloat16",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
)
_PLAIN_ITEMS = "keep floats or signed integers in the list, and convert them outside the loop"


def refused_lists(program: Program, lists: Lists) -> Iterator[Blocker]:
    # A list that is popped serves a gradient. It goes away with that, which is reported as an unsupported op.
    popped = {
        buffer.creator for step in program.steps_of("TensorListPopBack") if (buffer := lists.buffer(step.input(0)))
    }
    gradient_loops = {lists.loop_of(creator) for creator in popped} - {None}
    doomed = popped | {step for step in program.steps_of("EmptyTensorList") if lists.loop_of(step) in gradient_loops}
    for step, buffer, _ in lists.writes():
        if buffer.creator in doomed:
            continue
        if step.node.spec.attrs.get("resize_if_index_out_of_bounds"):
            message = "TFLite cannot write to a dynamic_size list, whatever its initial size"
            help = "create the tf.TensorArray with the largest size that it needs and dynamic_size=False"
            related = (Related(buffer.creator.site, "the list is created here"),)
            yield Blocker("tflite-growing-list", step, message, help, related, buffer.creator)
        elif step.op == "TensorListPushBack" and (around := _crossed(step, buffer.creator)):
            message = "TFLite cannot append to a list inside a loop or branch"
            help = "reserve the list and write by index; if a gradient made it, trace the model outside tf.GradientTape"
            yield Blocker("tflite-growing-list", step, message, help, cause=around)
            doomed.add(buffer.creator)
    for step in program.steps_of(*ALLOCATORS):
        if step in doomed:
            continue
        if (dtype := step.node.spec.attrs["element_dtype"]) in _UNSUPPORTED_ITEMS:
            yield Blocker(
                "tflite-unsupported-op", step, f"TFLite has no builtin op for a list of {dtype}", _PLAIN_ITEMS
            )
        if found := element_shape_blocker(program, lists, step):
            yield found
    yield from lists.unequal_writes("tflite-unequal-items", "TFLite")


def _crossed(push: Step, creator: Step) -> Step | None:
    """The loop or branch whose result the push changes the length of."""
    around = push.enclosing
    inside = [owner for owner in around if owner not in creator.enclosing]
    if inside:
        return inside[-1]
    is_returned = any(
        scope.result(position).source == push.output()
        for scope in push.scope.outward
        if scope.role == "branch"
        for position in range(len(scope.context.graph.results))
    )
    return around[0] if is_returned else None
