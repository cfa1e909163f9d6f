"""Terminal colours. They are added around text, so nothing in a model's names is ever read as markup."""

from __future__ import annotations

from collections.abc import Callable

Paint = Callable[[str, str], str]  # (text, role)

_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "good": "32",
    "strong": "1",
    "faint": "2",
    "accent": "34",
    "shape": "32",
    "handle": "36",
}


def coloured(text: str, role: str) -> str:
    return f"\x1b[{_CODES[role]}m{text}\x1b[0m" if text else text


def uncoloured(text: str, role: str) -> str:
    return text
