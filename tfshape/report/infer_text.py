"""What `infer` shows a person: signatures, the table, findings and a summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tfshape.driver.callables import all_traces
from tfshape.driver.statistics import Statistics, statistics_of
from tfshape.engine.analysis import Analysis
from tfshape.query.constraints import EntryConstraints
from tfshape.query.interface import entries_of
from tfshape.query.listing import Listing, NodeFilter, computing_nodes, every_node
from tfshape.report.colours import Paint, uncoloured
from tfshape.report.findings_text import counts_text, finding_lines
from tfshape.report.layout import wrapped
from tfshape.report.signatures import signature_lines
from tfshape.report.table import node_table
from tfshape.report.text import counted
from tfshape.types.findings import Finding


def infer_text(
    path: str,
    analysis: Analysis,
    findings: Sequence[Finding],
    requires: Mapping[str | None, EntryConstraints],
    *,
    wanted: NodeFilter = NodeFilter(),
    everything: bool = False,
    paint: Paint = uncoloured,
    width: int | None = None,
) -> Iterator[str]:
    for entry in entries_of(analysis, "served"):
        if entry.key is not None or entry.inputs or entry.outputs:
            yield from signature_lines(analysis, entry, requires[entry.key], paint, width, everything)
            yield ""
    for traced in all_traces(analysis, requires) if everything else ():
        if traced.analysis is not analysis:
            yield from signature_lines(traced.analysis, traced.entry, traced.requires, paint, width, everything)
            yield ""
    listing = Listing(every_node(analysis, wanted), 0) if everything else computing_nodes(analysis, wanted)
    if listing.groups:
        yield from node_table(analysis, listing.groups, paint, width)
    else:
        yield "No node matches the filters."
    yield ""
    if listing.hidden:
        hidden = f"Hid {counted(listing.hidden, 'row')} (constants, variables, saving, unused code); --all shows them."
        yield from (paint(line, "faint") for line in wrapped(hidden, width))
        yield from [""] if findings else []
    for finding in findings:
        yield from finding_lines(path, finding, paint, width)
        yield ""
    yield from wrapped(summary_text(statistics_of(analysis, findings)), width)


def summary_text(summary: Statistics) -> str:
    size = counted(summary.nodes, "node") + (f", {counted(summary.functions, 'function')}" if summary.functions else "")
    known = f"{summary.known:,} of {counted(summary.tensors, 'shape')} known"
    recorded = summary.recorded and f"{summary.recorded:,} rest on records"
    unruled = summary.ops_without_rule and f"{counted(len(summary.ops_without_rule), 'op')} without a rule"
    parts = size, known, recorded, unruled, counts_text(summary.errors, summary.warnings, summary.notes)
    return "; ".join(part for part in parts if part) + "."
