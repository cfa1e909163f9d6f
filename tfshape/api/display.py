"""Tables for a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from tfshape.report.text import plain


def html_block(*parts: str) -> str:
    # The classes keep a notebook from typesetting a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def html_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows)
    return f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>" if rows else ""


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{html_text(cell)}</{tag}>' for cell in cells) + "</tr>"


def html_text(text: str) -> str:
    return html.escape(plain(text))
