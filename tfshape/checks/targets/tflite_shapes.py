"""The converter allocates a list from its `element_shape` operand, however much more can be inferred."""

from __future__ import annotations

from tfshape.checks.targets.blockers import Blocker
from tfshape.checks.targets.lists import Lists
from tfshape.checks.targets.program import Program, Step, Value
from tfshape.checks.targets.pruning import LOOPS
from tfshape.checks.targets.sizes import as_python
from tfshape.types.dims import mentioned
from tfshape.types.expr import UNKNOWN
from tfshape.types.findings import Related
from tfshape.types.lists import OPEN, declared_shape
from tfshape.types.shapes import Shape, refine, shape_text, static_dims

_CODE = "tflite-element-shape"
_SET = "TensorListSetItem"


def element_shape_blocker(program: Program, lists: Lists, creator: Step) -> Blocker | None:
    buffer = lists.buffer(creator.output())
    declared = buffer and buffer.declared
    if declared == OPEN:
        return _undeclared(program, lists, creator)
    if not isinstance(declared, tuple) or (static_dims(declared) is not None and OPEN not in declared):
        return None
    text = shape_text(declared_shape(declared))
    if static_dims(declared) is None:
        return _computed(program, lists, creator, text)
    items = _items(lists, creator)
    if declared[0] == OPEN:
        message = f"the list is declared with element shape {text}, and TFLite needs every dim"
        return Blocker(_CODE, creator, message, _export_again(program, items, declared_shape(declared)))
    if creator.is_needed and _stays_open(program, lists, creator, items):
        message = f"the list is declared with element shape {text}, so the model converts and then fails when invoked"
        return Blocker("tflite-open-dim", creator, message, _export_again(program, items, declared_shape(declared)))
    return None


def _items(lists: Lists, creator: Step) -> list[Value]:
    return [item for _, buffer, item in lists.writes() if buffer.creator == creator]


def _undeclared(program: Program, lists: Lists, creator: Step) -> Blocker | None:
    """The converter then looks for a write, but only right behind the list or at the top of a loop's body."""
    unfit: list[tuple[Step, Value]] = []
    for user, position in program.users(creator.output()):
        if (user.op, position) == (_SET, 0) or (user.op in LOOPS and not user.scopes("body")):
            return None
        if user.scopes("branch") and program.is_folded(user):
            return None
        for body in user.scopes("body"):
            for write, place in program.users(Value(body, position)):
                if (write.op, place) == (_SET, 0):
                    if not _is_dynamic(write.input(2), lists, creator):
                        return None
                    unfit.append((write, write.input(2)))
    items = _items(lists, creator)
    if not items and all(user.op == "TensorListLength" for user, _ in program.users(creator.output())):
        return None
    why = "no write gives it one: those in a branch or an inner loop, and appends, don't count"
    related: tuple[Related, ...] = ()
    if unfit:
        write, item = unfit[0]
        why = "the loop writes items whose shape is not static"
        seen = _recorded(item.source)
        shape = item.type.shape if seen is None or static_dims(item.type.shape) is None else seen
        related = (Related(write.site, f"the converter sees this item as {shape_text(shape)}"),)
    message = f"TFLite needs an element shape, but the list declares none, and {why}"
    return Blocker(_CODE, creator, message, _export_again(program, items, None), related)


def _computed(program: Program, lists: Lists, creator: Step, text: str) -> Blocker | None:
    """The converter allocates such a list, and then trips over the type of its stack."""
    for stack in program.steps_of("TensorListStack"):
        buffer = lists.buffer(stack.input(0))
        if buffer and buffer.creator == creator and _is_left_as_it_is(stack, creator):
            message = f"the list's element shape {text} is computed at run time, and TFLite cannot stack such a list"
            help = "pass a constant element_shape, or fix the input's sizes; --input shows whether that is enough"
            return Blocker(_CODE, creator, message, help, (Related(stack.site, "it is stacked here"),))
    return None


def _is_left_as_it_is(stack: Step, creator: Step) -> bool:
    shape = stack.input(1).type
    is_constant = shape.shape != () and static_dims(shape.value) is not None
    return not is_constant and isinstance(creator.input(1).number, int) and stack.node.spec.attrs["num_elements"] == -1


def _stays_open(program: Program, lists: Lists, creator: Step, items: list[Value]) -> bool:
    """The converter fills in later dims from static writes, but does not follow the list into a loop or branch."""
    is_passed_on = any(
        (buffer := lists.buffer(operand)) and buffer.creator == creator
        for step in program.steps
        if step.op in LOOPS or (step.scopes("branch") and not program.is_folded(step))
        for operand in step.inputs
    )
    return bool(items) and (is_passed_on or any(_is_dynamic(item, lists, creator) for item in items))


def _is_dynamic(item: Value, lists: Lists, creator: Step) -> bool:
    """Whether the converter surely lacks some dim of it. It knows what tracing did, and infers little more."""
    pending, seen = [item.source], set[Value]()
    if static_dims(_recorded(pending[0])) is not None:
        return False
    if any(symbol.kind != "data" or _is_open(pending[0]) for dim in item.type.shape or () for symbol in mentioned(dim)):
        return True
    while pending:
        value = pending.pop()
        if value in seen or not _is_open(value):
            continue
        seen.add(value)
        step = value.producer
        if step is None:
            return True  # a loop variable with a loose invariant
        if step.op == "TensorListGetItem":
            if (buffer := lists.buffer(step.input(0))) and buffer.creator == creator:
                return True
        elif step.op == "StridedSlice" and any(static_dims(bound.type.value) is None for bound in step.inputs[1:]):
            if not _is_open(step.input(0).source):
                return True
            pending.append(step.input(0).source)
        elif branches := step.scopes("branch"):
            pending += [branch.result(value.position).source for branch in branches]
        elif step.op not in LOOPS and not step.op.startswith("TensorList"):
            pending += [operand.source for operand in step.inputs]
    return False


def _is_open(value: Value) -> bool:
    """Whether tracing is on record as having left some dim unknown."""
    records = _records(value)
    return value.position < len(records) and static_dims(records[value.position]) is None


def _recorded(value: Value) -> Shape:
    records = _records(value)
    return records[value.position] if value.position < len(records) else None


def _records(value: Value) -> tuple[Shape, ...]:
    if step := value.producer:
        return step.node.spec.recorded or ()
    loop = value.argument_of if value.scope.role == "body" else None
    return tuple(loop.node.spec.attrs.get("output_shapes", ())) if loop else ()


def _export_again(program: Program, items: list[Value], declared: Shape) -> str:
    shape = declared
    for item in items:
        shape = refine(shape, item.type.shape)
    declare = f"declare element_shape={as_python(shape)}"
    places = program.analysis.places
    sizes = sorted({symbol.name for dim in shape or () for symbol in mentioned(dim) if symbol in places})
    if sizes:
        fix = f"fix {' and '.join(sizes)} in the input signature (in Keras, batch_size= of the Input)"
        fix += ", or use unroll=True with a fixed number of steps" if declared is not None else ""
    elif program.analysis.options.inputs and shape is not None and UNKNOWN not in shape:
        fix = f"put the sizes given with --input in the input signature, or {declare}"
    else:
        fix = declare
    return f"only a new export helps, since the file stores this shape: {fix}"
