"""Gathers an analysis's findings, one for each cause, and its signatures' requirements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tfshape.checks.dropped import dropped_writes
from tfshape.checks.hazards import size_hazards, unchecked_ops
from tfshape.checks.recorded import rejected_records
from tfshape.checks.structure import structural_findings
from tfshape.engine.analysis import Analysis, analyse
from tfshape.engine.function_summary import Diagnostic
from tfshape.model.names import readable_function
from tfshape.query.constraints import last_iteration_failures, requirements
from tfshape.query.paths import Paths, Visit
from tfshape.types.assume import as_remainder
from tfshape.types.compare import Condition
from tfshape.types.findings import Finding, Related
from tfshape.types.symbols import Site

OFF_BY_DEFAULT = frozenset({"empty-input"})

# What is true of a loop's first pass but often not of the next, so that a branch may be there to avoid it.
_FIRST_ITERATION_FAULTS = (
    "index-out-of-range",
    "invalid-value",
    "list-empty",
    "list-length-mismatch",
    "list-unset-item",
    "map-missing-key",
    "optional-empty",
)
_AFTER_DROPPED_WRITES = ("list-unset-item", "list-empty", "index-out-of-range")
_ORDINALS = {1: "second", 2: "third"}


def find_all(analysis: Analysis) -> list[Finding]:
    """Every finding, errors first, whether or not its code is on by default."""
    findings = _without_retraces(_one_per_cause(_gather(analysis)))
    if analysis.interpreter.used_records and any(finding.code != "unknown-op" for finding in findings):
        # A recorded shape alone proves nothing.
        return find_all(analyse(analysis.meta, analysis.options._replace(recorded=False)))
    return errors_first(findings)


def errors_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: ("error", "warning", "note").index(finding.severity))


def signature_requirements(analysis: Analysis) -> dict[str | None, list[Condition]]:
    paths = Paths(analysis)
    return {
        entry.key: [as_remainder(found.condition) for found in requirements(paths, entry)] for entry in analysis.entries
    }


def located(finding: Finding, visit: Visit) -> Finding:
    """With the way that leads to its node."""
    return finding._replace(entry=visit.entry.key if visit.entry else None, call_path=visit.call_path)


def _gather(analysis: Analysis) -> Iterator[Finding]:
    paths = Paths(analysis)
    yield from structural_findings(analysis)
    yield from rejected_records(analysis)
    visits = list(paths.everything(lambda summary: summary.has_diagnostics))
    for visit in visits:
        for diagnostic in visit.summary.diagnostics:
            if diagnostic.node in visit.live.nodes:
                yield located(_from_diagnostic(paths, visit, diagnostic), visit)
    for visit in visits:  # after the exact passes, which may show that the node fails sooner
        yield from (located(finding, visit) for finding in last_iteration_failures(paths, visit))
    for entry in analysis.entries:
        for requirement, finding in size_hazards(analysis, requirements(paths, entry)):
            yield located(finding, requirement.visit)
    yield from (located(finding, visit) for visit, finding in dropped_writes(analysis, paths))
    if any(spec.op.startswith("TensorArrayRead") for graph in analysis.graphs for spec in graph.specs):
        from tfshape.checks.rereads import second_reads  # only TF1 models pay for the import

        yield from (located(finding, visit) for visit, finding in second_reads(analysis, paths))
    yield from unchecked_ops(analysis)
    for loss in analysis.precision_losses:
        yield Finding("precision-lost", "note", loss, Site(None, "", ""))


def _from_diagnostic(paths: Paths, visit: Visit, diagnostic: Diagnostic) -> Finding:
    from tfshape.provenance.suppliers import suppliers  # a sound model never pays for the import

    message, severity = diagnostic.message, diagnostic.severity
    iterations = [call for _, _, call in visit.chain if call.role == "iteration" and call.number]
    if iterations:
        number = iterations[0].number
        message += f" on the loop's {_ORDINALS[number]} pass" if number in _ORDINALS else f" on pass {number + 1}"
    if severity == "error" and (doubt := _doubt(paths, visit, diagnostic)):
        message, severity = f"{message}, {doubt}", "warning"
    site = visit.summary.graph.site(diagnostic.node)
    related = diagnostic.related + suppliers(visit, diagnostic.node, diagnostic.sizes)
    return Finding(diagnostic.code, severity, message, site, diagnostic.help, related)


def _doubt(paths: Paths, visit: Visit, diagnostic: Diagnostic) -> str | None:
    """Why a failure on one exact pass of a loop is no proof."""
    guarded = paths.is_conditional(visit.summary, diagnostic.node)
    for caller, call_node, call in visit.chain:
        if call.role == "iteration" and not call.reachable:
            return "if the loop gets that far"
        if call.role == "iteration" and guarded and (call.number or diagnostic.code in _FIRST_ITERATION_FAULTS):
            return "if its branch is taken on that pass" if call.number else "if it is reached on the loop's first pass"
        guarded = guarded or not call.certain or paths.is_conditional(caller.summary, call_node)
    return None


def _without_retraces(findings: list[Finding]) -> list[Finding]:
    """An export often holds a second trace of a signature's function, with the same fault at the same node."""

    def cause(finding: Finding) -> tuple[str | None, str, str]:
        function = finding.site.function
        return function and readable_function(function), finding.site.node, finding.code

    served = {cause(finding) for finding in findings if finding.entry is not None}
    return [finding for finding in findings if finding.entry is not None or cause(finding) not in served]


def _one_per_cause(findings: Iterable[Finding]) -> list[Finding]:
    by_site: dict[tuple[Site, str], Finding] = {}
    for finding in findings:
        # A node has one fault, however many calls and passes show it; the codes that can be turned on don't hide it.
        key = finding.site, finding.message if finding.code in ("precision-lost", "empty-input") else ""
        if key not in by_site or (finding.severity == "error" and by_site[key].severity != "error"):
            by_site[key] = finding
    kept: list[Finding] = []
    by_list: dict[tuple[str, Site], int] = {}  # positions in `kept`, by code and the list or variable concerned
    for finding in sorted(by_site.values(), key=lambda finding: finding.code == "write-dropped"):
        subject = finding.related[0].site if finding.related else finding.site
        effects = [by_list[code, subject] for code in _AFTER_DROPPED_WRITES if (code, subject) in by_list]
        if finding.code == "write-dropped" and effects:
            cause = Related(finding.site, "the result of this write is dropped")
            kept[effects[0]] = kept[effects[0]]._replace(related=(*kept[effects[0]].related, cause))
        elif not (finding.code.endswith("-dtype-mismatch") and (finding.code, subject) in by_list):
            by_list[finding.code, subject] = len(kept)
            kept.append(finding)
    return kept
