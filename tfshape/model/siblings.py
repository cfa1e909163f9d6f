"""The files beside a model's graph: checkpoint, assets, warm-up requests and debug info."""

from __future__ import annotations


class Siblings:
    """Names are relative to the graph file's folder, with `/`. This base class has no files."""

    graph_file = ""  # the graph's own name among them

    def size(self, name: str) -> int | None:
        """A file's size in bytes. None if there is no such regular file."""
        return None

    def read(self, name: str, limit: int) -> bytes | None:
        """The first `limit` bytes of a file; None if it is not there or cannot be read."""
        return None

    def names(self, folder: str = "") -> list[str]:
        """What a folder holds, sorted; nothing if it is not there."""
        return []
