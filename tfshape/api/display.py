"""Results as tables in a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tfshape.model.names import readable_function
from tfshape.report.text import counted, plain

if TYPE_CHECKING:
    from tfshape.api.results import CheckResult, Finding, InferResult

MAX_ROWS = 200  # a notebook stores its output, and slows down with it
_PLUMBING = ("__inference__traced_save", "__inference__traced_restore")


def infer_html(result: InferResult) -> str:
    signatures = [(f"{key}{each}", "; ".join(each.requires)) for key, each in result.signatures.items()]
    nodes = [n for n in result.nodes if n.op != "Const" and n.outputs and not (n.function or "").startswith(_PLUMBING)]
    rows = [
        (
            readable_function(node.function or ""),
            node.name + (" (dead)" if node.dead else ""),
            node.op,
            ", ".join(map(str, node.outputs)),
            "; ".join(str(tensor.handle) for tensor in node.outputs if tensor.handle),
        )
        for node in nodes[:MAX_ROWS]
    ]
    hidden = len(result.nodes) - len(rows)
    return _block(
        _table(("Signature", "Requires"), signatures),
        _findings(result.findings),
        _table(("Function", "Node", "Op", "Output", "Handle data"), rows),
        f"<p>{counted(hidden, 'node')} not shown; <code>.nodes</code> has all.</p>" if hidden else "",
    )


def check_html(result: CheckResult) -> str:
    return _block(
        f"<p>{_text(result.path)}: {counted(len(result.findings), 'finding')}</p>", _findings(result.findings)
    )


def _findings(findings: Sequence[Finding]) -> str:
    rows = [
        (f"{each.severity}[{each.code}]", readable_function(each.function or ""), each.node, each.message)
        for each in findings[:MAX_ROWS]
    ]
    more = f"<p>And {len(findings) - len(rows):,} more.</p>" if len(findings) > len(rows) else ""
    return _table(("Finding", "Function", "Node", "Message"), rows) + more


def _block(*parts: str) -> str:
    # The classes keep a notebook from typesetting a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows)
    return f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>" if rows else ""


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"


def _text(text: str) -> str:
    return html.escape(plain(text))
