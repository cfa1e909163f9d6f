"""Findings as GitHub Actions workflow commands, which become annotations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfshape.driver.batch import JobResult
from tfshape.files.discovery import checkout_path
from tfshape.report.findings_text import detail_lines, verdict
from tfshape.report.text import plain

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def github_report(outcomes: Sequence[JobResult]) -> Iterator[str]:
    for outcome in outcomes:
        if outcome.failure is not None:
            yield _command("error", outcome.path, "tfshape", [plain(outcome.failure)])
        for finding in outcome.findings:
            # The log shows only the message, so that names the model too.
            message, *rest = detail_lines(finding)
            lines = [f"{plain(outcome.path)}: {message}", *rest]
            yield _command(_COMMANDS[finding.severity], outcome.path, f"tfshape ({finding.code})", lines)
    yield verdict(outcomes)


def _command(name: str, model: str, title: str, lines: list[str]) -> str:
    file, title = (plain(text).translate(_IN_PROPERTY) for text in (checkout_path(model), title))
    message = "\n".join(lines).translate(_IN_MESSAGE)
    return f"::{name} file={file},line=1,title={title}::{message}"
