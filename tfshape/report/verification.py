"""The result of `verify`, as JSON and for a person."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfshape.oracle.verify import Verification

_SUBJECTS = {"shape": "the shape of output {}", "length": "the length of the list at output {}", "item": "an item"}


def verification_json(path: str, result: Verification) -> dict[str, Any]:
    contradictions = [{**found.site._asdict(), **found._asdict()} for found in result.contradictions]
    return {
        "schema_version": 1,
        "path": path,
        "runs": [run._asdict() for run in result.runs],
        "contradictions": [{key: value for key, value in found.items() if key != "site"} for found in contradictions],
        "notes": result.notes,
        "summary": {
            "runs": sum(run.failure is None for run in result.runs),
            "tensors": result.tensors,
            "tensors_in_functions": result.tensors_in_functions,
            "determined": result.determined,
            "lists": result.lists,
            "contradictions": len(contradictions),
        },
    }


def verification_text(document: dict[str, Any]) -> str:
    lines = [f"note: {note}" for note in document["notes"]]
    lines += map(_run_text, document["runs"])
    for found in document["contradictions"]:
        subject = _SUBJECTS.get(found["what"])
        claim = (
            f"{subject.format(found['output'])} is {found['actual']}, not"
            if subject
            else f"it {found['actual']}, though it"
        )
        place = " > ".join(filter(None, (found["function"], found["node"])))
        lines += ["", f"contradiction: {claim} {found['inferred']}", f"  --> {place} ({found['op']})"]
        lines.append(f"   = in {_call_text(found)}")
    summary = document["summary"]
    if summary["runs"]:
        verdict = (
            _count(summary["contradictions"], "contradiction") if summary["contradictions"] else "No contradiction"
        )
        lines += [
            "",
            f"{verdict} in {_count(summary['runs'], 'run')}. Saw {_count(summary['tensors'], 'tensor')} "
            f"({summary['tensors_in_functions']:,} inside functions, {summary['determined']:,} fully determined) "
            f"and the lengths of {_count(summary['lists'], 'list')}.",
        ]
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in "\n".join(lines))


def _run_text(run: dict[str, Any]) -> str:
    if run["breaks"] is not None:
        outcome = f"breaks {run['breaks']}, and {'fails as it should' if run['failure'] else 'ran'}"
    else:
        outcome = f"failed: {run['failure']}" if run["failure"] else "ran"
    return f"{_call_text(run)}: {outcome}"


def _call_text(run: dict[str, Any]) -> str:
    return f"{run['signature'] or 'graph'}({', '.join(f'{name}={size}' for name, size in run['sizes'].items())})"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
