"""Finds what the names in a contract stand for: outputs, and the sizes of inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.callables import with_chosen_callables
from tfshape.engine.options import Options
from tfshape.model.graph import MISSING
from tfshape.model.model import MetaGraph
from tfshape.model.names import suggestion
from tfshape.query.interface import entries_of
from tfshape.types.contracts import Contract, Promise
from tfshape.types.expr import Dim, as_dim
from tfshape.types.findings import TfshapeError
from tfshape.types.named_tuple import NamedTuple
from tfshape.types.symbols import Namer, by_age
from tfshape.types.tensor import symbols_in

_MOST_LISTED = 20


class Subject(NamedTuple):
    """An output that a promise is about."""

    entry: Entry
    name: str
    slot: int


def subjects_of(analysis: Analysis, promise: Promise, others: Sequence[MetaGraph]) -> list[Subject]:
    """The outputs that go by the promise's name. It may belong to what was not analysed, but not to nothing."""
    meta, wanted, entries = analysis.meta, promise.output, entries_of(analysis)
    named = {(key, output) for key, output, name in _output_names(meta) if name == wanted}
    if named:
        found = [Subject(e, name, slot) for e in entries for name, slot in e.outputs.items() if (e.key, name) in named]
        return [subject for subject in found if subject.slot != MISSING]
    if (slot := meta.top.find_slot(wanted)) is not None:
        having = [entry for entry in entries if slot in entry.outputs.values()]
        ends = {analysis.top.graph.tensor_name(each).removesuffix(":0"): each for each in analysis.top.fed}
        return [Subject(entry, wanted, slot) for entry in having or [Entry(None, analysis.top, ends, {wanted: slot})]]
    further = (with_chosen_callables(other, Options()) for other in others)
    if any(
        other.top.find_slot(wanted) is not None or wanted in (n[2] for n in _output_names(other)) for other in further
    ):
        return []
    known = [output for entry in entries_of(analysis, "served") for output in entry.outputs]
    known = [f"{key}/{name}" for key, each in meta.signatures.items() if each.trace for name in each.outputs] or known
    listed = ", ".join(list(dict.fromkeys(known))[:_MOST_LISTED])
    hint = suggestion(wanted, known, f"the outputs are: {listed}" if known else "it has none")
    raise TfshapeError(f"the contract names the output {wanted}, which the model lacks; {hint}")


def _output_names(meta: MetaGraph) -> Iterator[tuple[str, str, str]]:
    """Each signature's key and output, with each name that it goes by."""
    for key, signature in meta.signatures.items():
        owners = [key, signature.trace.path] if signature.trace else [key]
        for output in signature.outputs:
            names = [output, *(f"{owner}/{output}" for owner in owners)]
            names += owners if signature.trace and len(signature.outputs) == 1 else []
            yield from ((key, output, name) for name in names)


def sizes_by_name(analysis: Analysis, entry: Entry, contract: Contract) -> dict[str, list[Dim]]:
    """The dims of the entry's inputs that have each name: given ones, and the default ones such as `tokens_0`."""
    summary, sizes = entry.summary, dict[str, list[Dim]]()
    for given in (analysis.options.inputs, contract.inputs):
        found: dict[str, list[Dim]] = {}
        for name, dims in given:
            slot = entry.inputs.get(name, summary.graph.find_slot(name))
            is_own = slot in entry.inputs.values() or (entry.key is None and slot in summary.fed)
            shape = summary.types[slot].shape if slot is not None and is_own else None
            for word, dim in zip(dims, shape, strict=True) if shape and len(shape) == len(dims) else ():
                if isinstance(word, str):
                    found.setdefault(word, []).append(dim)
        sizes = found | sizes
    fed = {name: summary.types[slot] for name, slot in entry.inputs.items()}
    for name, tensor in fed.items():
        for axis, dim in enumerate(tensor.shape or ()):
            sizes.setdefault(Namer().unique(f"{name}_{axis}"), [dim])
    for symbol in by_age(symbols_in(fed.values())):
        sizes.setdefault(symbol.name, [as_dim(symbol)])
    return sizes
