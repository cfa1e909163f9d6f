"""What `infer` shows a person: signatures, the table, findings and a summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tfshape.driver.callables import all_traces, with_all_callables
from tfshape.driver.statistics import Statistics, statistics_of
from tfshape.driver.usual_case import Shown
from tfshape.query.interface import entries_of
from tfshape.query.listing import Group, Listing, NodeFilter, computing_nodes, every_node
from tfshape.report.colours import Paint, uncoloured
from tfshape.report.findings_text import counts_text, finding_lines
from tfshape.report.layout import remark, wrapped
from tfshape.report.made_sizes import made_symbols
from tfshape.report.signatures import (
    DEFAULT_SIGNATURE,
    USUAL_CASE,
    SignatureText,
    call_lines,
    distinct,
    first_few,
    labelled,
    made_size_texts,
    outline_text,
    signature_lines,
    signature_text,
)
from tfshape.report.table import node_table
from tfshape.report.text import counted
from tfshape.types.findings import Finding

_REPEATED_SIGNATURES, _REPEATED_ENDS = 2, 4  # after a long table, where they must leave room for the findings
_OTHER_CALLABLES = "Python can also call these. With --signatures-only, their values and requirements are shown too."
_NEXT_STEP = "`tfshape summary` shows the layers and their costs; --signatures-only leaves the table out."


def signatures_text(shown: Shown, everything: bool, paint: Paint, width: int | None) -> list[str]:
    return _heading(shown, _signatures(shown, everything, with_callables=everything), paint, width)[:-1]


def infer_text(
    path: str,
    shown: Shown,
    findings: Sequence[Finding],
    *,
    wanted: NodeFilter = NodeFilter(),
    everything: bool = False,
    paint: Paint = uncoloured,
    width: int | None = None,
    height: int | None = None,
) -> Iterator[str]:
    """A table that is longer than `height` has scrolled the signatures out of sight, so they follow it again."""
    analysis, signatures = shown.analysis, _signatures(shown, everything)
    yield from _heading(shown, signatures, paint, width)
    yield from _other_callables(shown, paint, width) if everything else ()
    listing = Listing(every_node(analysis, wanted), 0) if everything else computing_nodes(analysis, wanted)
    table = list(node_table(analysis, listing.groups, paint, width)) if listing.groups else []
    yield from table or ["No node matches the filters."]
    yield ""
    if legend := _legend(listing.groups, signatures, everything):
        yield from (*labelled("where", legend, width), "")
    if height is not None and len(table) > height:
        yield from _reminder(shown, signatures, paint, width)
    if listing.hidden:
        kinds = "constants, variables, loop counters, saving, unused code"
        yield from remark(f"Hid {counted(listing.hidden, 'row')} ({kinds}); --all shows them.", paint, width)
        yield from [""] if findings else []
    for finding in findings:
        yield from finding_lines(path, finding, paint, width)
        yield ""
    yield from wrapped(summary_text(statistics_of(analysis, findings, everything=everything)), width)


def _signatures(shown: Shown, everything: bool, with_callables: bool = False) -> dict[SignatureText, list[str]]:
    analysis = shown.analysis
    entries = [
        entry for entry in entries_of(analysis, "served") if entry.key is not None or entry.inputs or entry.outputs
    ]
    texts = [(entry.key, signature_text(analysis, entry, shown.requires[entry.key], everything)) for entry in entries]
    if with_callables:
        exact = shown.exact or shown
        others = (each for each in all_traces(exact.analysis, exact.requires) if each.analysis is not exact.analysis)
        texts += [(each.entry.key, signature_text(each.analysis, each.entry, each.requires, True)) for each in others]
    return distinct(texts)


def _other_callables(shown: Shown, paint: Paint, width: int | None) -> Iterator[str]:
    analysis = (shown.exact or shown).analysis
    if wider := with_all_callables(analysis):
        others = (entry for key, entry in wider.signatures.items() if key not in analysis.signatures)
        yield from (*remark(_OTHER_CALLABLES, paint, width, " "), "")
        yield from signature_lines(distinct((each.key, outline_text(wider, each)) for each in others), paint, width)


def _heading(shown: Shown, signatures: Mapping[SignatureText, list[str]], paint: Paint, width: int | None) -> list[str]:
    lines = list(signature_lines(signatures, paint, width))
    return [*lines, *remark(USUAL_CASE, paint, width, " "), ""] if shown.exact else lines


def _legend(groups: Sequence[Group], signatures: Mapping[SignatureText, list[str]], whole: bool) -> tuple[str, ...]:
    """Explains the table's sizes that no input gives, unless a signature has."""
    shapes = {
        (tensor.shape, tensor.handle): tensor
        for summary, _, nodes, hidden in groups
        for node in nodes
        for slot in node.outputs
        if slot not in hidden and (tensor := summary.types[slot])
    }
    told = {line for text in signatures for line in text.where}
    return made_size_texts(made_symbols(shapes.values()), whole, told)


def _reminder(
    shown: Shown, signatures: Mapping[SignatureText, list[str]], paint: Paint, width: int | None
) -> Iterator[str]:
    default_first = sorted(signatures.items(), key=lambda item: item[1][0] != DEFAULT_SIGNATURE)
    for text, (name, *_) in default_first[:_REPEATED_SIGNATURES]:
        inputs, outputs = (first_few(ends, _REPEATED_ENDS, "") for ends in (text.inputs, text.outputs))
        yield from call_lines(name, inputs, outputs, paint, width)
    if (more := len(signatures) - _REPEATED_SIGNATURES) > 0:
        yield f" and {counted(more, 'more signature')}"
    yield ""
    yield from remark(USUAL_CASE, paint, width) if shown.exact else ()
    yield from remark(_NEXT_STEP, paint, width)


def summary_text(summary: Statistics) -> str:
    size = counted(summary.nodes, "node") + (f", {counted(summary.functions, 'function')}" if summary.functions else "")
    known = f"{summary.known:,} of {counted(summary.tensors, 'shape')} known"
    recorded = summary.recorded and f"{summary.recorded:,} rest on records"
    unruled = summary.ops_without_rule and f"{counted(len(summary.ops_without_rule), 'op')} without a rule"
    parts = size, known, recorded, unruled, counts_text(summary.errors, summary.warnings, summary.notes)
    return "; ".join(part for part in parts if part) + "."
