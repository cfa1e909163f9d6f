"""The batcher's rules. It joins requests along axis 0 of every input, and splits every output along axis 0 again."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.checks.loading.effects import served_entries
from tfshape.checks.serving.calls import called_with, new_error
from tfshape.engine.analysis import Analysis, Entry
from tfshape.files.discovery import some_of
from tfshape.model.graph import MISSING
from tfshape.query.constraints import signature_requirements
from tfshape.types.codes import FindingCode
from tfshape.types.compare import equal
from tfshape.types.dims import mentioned
from tfshape.types.expr import Dim, sole_atom
from tfshape.types.findings import Finding, Severity
from tfshape.types.given import GivenDims
from tfshape.types.shapes import Dims, shape_text
from tfshape.types.solver import Domain
from tfshape.types.symbols import Site, Symbol, by_age

_BATCH = "batch"
_SIZES = (1, 2)  # a lone request, and the smallest merged batch
_SELECTIONS = ("Where", "Unique", "NonMaxSuppression")  # how many rows these give has nothing to do with the batch


def batching_findings(analysis: Analysis) -> Iterator[Finding]:
    for entry in served_entries(analysis):
        if MISSING not in (*entry.inputs.values(), *entry.outputs.values()):
            yield from list(_refused_inputs(entry)) or [*_outputs(analysis, entry), *_open_sizes(entry)]


def _refused_inputs(entry: Entry) -> Iterator[Finding]:
    shapes = _input_shapes(entry)
    fixed = {name: shape[0] for name, shape in shapes.items() if shape and isinstance(shape[0], int)}
    if not entry.inputs:
        yield _at(entry, None, "serving-batch-input", "error", f"{entry.key} has no input, so it has no batch size")
    elif scalars := [name for name, shape in shapes.items() if not shape]:
        message = f"the batcher joins requests along axis 0, which the scalar input {some_of(scalars)} lacks"
        yield _at(entry, entry.inputs[scalars[0]], "serving-batch-input", "error", message)
    elif fixed:
        listed = some_of(f"{name} {shape_text(shapes[name])}" for name in fixed)
        slot = entry.inputs[next(iter(fixed))]
        if len(set(fixed.values())) > 1:
            yield _at(entry, slot, "serving-batch-input", "error", f"axis 0 must be one size, but differs in {listed}")
        else:
            message = f"axis 0 of {listed} is fixed, so requests that are joined along it no longer fit"
            yield _at(entry, slot, "serving-batch-input", "warning", message)


def _open_sizes(entry: Entry) -> Iterator[Finding]:
    shapes = _input_shapes(entry)
    if names := [name for name, shape in shapes.items() if not all(isinstance(dim, int) for dim in shape[1:])]:
        message = f"requests that differ past axis 0 of {some_of(names)} cannot be joined"
        help = "pad requests to one size, or set pad_variable_length_inputs in the batching parameters"
        yield _at(entry, entry.inputs[names[0]], "serving-batch-input", "note", message)._replace(help=help)


def _outputs(analysis: Analysis, entry: Entry) -> Iterator[Finding]:
    """First for a batch of any size, and then for the small ones, which may decide a rank or a branch."""
    assert entry.key is not None
    shapes, reported = _input_shapes(entry), set()
    for size in (_BATCH, *_SIZES):
        batched = called_with(analysis, entry.key, {name: _with_batch(shape, size) for name, shape in shapes.items()})
        if batched is None:
            continue
        when = "" if size == _BATCH else f"for a batch of {size}, "
        if error := new_error(analysis, batched):
            message = f"{when or 'when all inputs share axis 0, '}{error.message}"
            yield error._replace(code="serving-batch-input", message=message)
            return
        call = batched.signatures[entry.key]
        batch = next((shape[0] for shape in _input_shapes(call).values()), None)
        for name, slot in call.outputs.items():
            shape = call.summary.types[slot].shape
            if name not in reported and shape is not None and (fault := _output_fault(batched, call, shape, batch)):
                reported.add(name)
                yield _at(entry, slot, "serving-batch-output", fault[0], f"{when}the output {name} {fault[1]}")


def _output_fault(analysis: Analysis, entry: Entry, shape: Dims, batch: Dim | None) -> tuple[Severity, str] | None:
    if not shape:
        return "error", "is a scalar, which the batcher cannot split"
    rows = shape[0]
    if batch is None or (is_batch := equal(rows, batch)) is True:
        return None
    symbols = mentioned(rows)
    if isinstance(symbol := sole_atom(rows), Symbol) and symbol.site and symbol.site.op.startswith(_SELECTIONS):
        return (
            "warning",
            f"has as many rows as {symbol.site.node} selects, but needs one for each input row",
        )
    if all(symbol in analysis.places for symbol in symbols):
        requires = signature_requirements(analysis)[entry.key].conditions
        example = Domain(by_age(analysis.places), requires).check(is_batch)
        if isinstance(example, dict) and 0 not in example.values():
            return "error", f"is {shape_text(shape)}, but its axis 0 must be the batch's size"
    return None


def _input_shapes(entry: Entry) -> dict[str, Dims]:
    """Of the inputs whose rank is known."""
    shapes = {name: entry.summary.types[slot].shape for name, slot in entry.inputs.items()}
    return {name: shape for name, shape in shapes.items() if shape is not None}


def _with_batch(shape: Dims, size: int | str) -> GivenDims:
    return size, *(dim if isinstance(dim, int) else str(dim) if sole_atom(dim) else None for dim in shape[1:])


def _at(entry: Entry, slot: int | None, code: FindingCode, severity: Severity, message: str) -> Finding:
    graph = entry.summary.graph
    node = None if slot is None else graph.producers[slot]
    return Finding(code, severity, message, graph.site(node) if node else Site(None, "", ""), entry=entry.key)
