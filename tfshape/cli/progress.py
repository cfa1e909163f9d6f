"""A progress bar on standard error. Importing this loads rich."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

Item = TypeVar("Item")


def with_bar(items: Iterator[Item], total: int, label: str) -> Iterator[Item]:
    # No refreshing thread, since workers are forked while the bar is shown.
    columns = label, BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as progress:
        task = progress.add_task(label, total=total)
        for item in items:
            progress.update(task, advance=1, refresh=True)
            yield item
