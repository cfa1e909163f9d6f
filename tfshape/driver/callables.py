"""Lists every trace of every callable, those too that an analysis did not take as entries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from tfshape.engine.analysis import Analysis, Entry, analyse
from tfshape.query.constraints import EntryConstraints, signature_requirements
from tfshape.query.interface import trace_of
from tfshape.types.named_tuple import NamedTuple
from tfshape.types.tensor import Type

if TYPE_CHECKING:
    from tfshape.model.objects import Trace


class Traced(NamedTuple):
    analysis: Analysis
    entry: Entry
    trace: Trace
    requires: EntryConstraints

    @property
    def captures(self) -> tuple[Type, ...]:
        """The variables, tables and constants that it uses."""
        summary = self.entry.summary
        call = summary.graph.by_name[self.analysis.meta.signatures[str(self.entry.key)].call]
        return summary.inputs_of(call)[len(self.entry.inputs) :]


def all_traces(analysis: Analysis, requires: Mapping[str | None, EntryConstraints]) -> Iterator[Traced]:
    """Those of the analysis, then the rest from a second one. Under `--signature`, only what that names."""
    own = list(_traces(analysis, requires))
    yield from own
    if analysis.options.signature is None and len(own) < len(analysis.meta.library.traces):
        wider = analyse(analysis.meta, analysis.options._replace(callables="all"))
        yield from (t for t in _traces(wider, signature_requirements(wider)) if t.entry.key not in analysis.signatures)


def _traces(analysis: Analysis, requires: Mapping[str | None, EntryConstraints]) -> Iterator[Traced]:
    for key, entry in analysis.signatures.items():
        if trace := trace_of(analysis, entry):
            yield Traced(analysis, entry, trace, requires[key])
