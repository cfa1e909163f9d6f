"""Reads a model from a path or from bytes, telling its format by content."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from functools import cache, partial
from typing import IO

from tfshape.files.content import Content, read_content
from tfshape.files.discovery import DEBUG_INFO_FILE, SAVED_MODEL_FILES
from tfshape.files.identify import NotAGraph
from tfshape.files.sources import Source, open_path, open_stream
from tfshape.files.streams import read_whole
from tfshape.model import limits
from tfshape.model.limits import Damaged, OverLimit
from tfshape.model.model import MetaGraph, Model
from tfshape.model.schema import quick

__all__ = ["NotAGraph", "build_model", "parse_model", "read_model", "read_stream"]

ReadFile = Callable[[str], bytes]  # gives no bytes for a file that cannot be read


def read_model(path: str) -> Model:
    """A file, a SavedModel or Serving folder, an archive, or `-` for standard input."""
    with open_path(path) as source:
        return _read(source, path, _file_on_disk)


def parse_model(data: bytes, path: str) -> Model:
    """The content of any file that `read_model` takes. `path` is only its name."""
    return read_stream(io.BytesIO(data), path, path)


def read_stream(stream: IO[bytes], name: str, path: str) -> Model:
    """`name` is that of the file itself. No debug info beside it is read."""
    with open_stream(stream, name, path) as source:
        return _read(source, path, lambda _: b"")


def build_model(content: Content, path: str) -> Model:
    """Call it while the source is open, which explains what it raises."""
    data = content.data
    if content.is_text:
        from tfshape.files.text import TextEncoder

        data = TextEncoder(data).encode(content.kind)
    message = quick(content.kind).FromString(data)
    if content.kind == "GraphDef":
        meta_graphs = [MetaGraph(message)]
    else:
        metas = message.meta_graphs if content.kind == "SavedModel" else [message]
        if len(metas) > limits.MAX_MEMBERS:
            raise OverLimit(f"{limits.MAX_MEMBERS:,} MetaGraphs")
        meta_graphs = [MetaGraph(meta.graph_def, meta) for meta in metas]
    count = sum(map(_node_count, meta_graphs))
    if count > limits.MAX_NODES:
        raise OverLimit(f"{limits.MAX_NODES:,} nodes")
    if not count:
        raise Damaged(f"its {content.kind} has no nodes")
    return Model(path, content.kind, meta_graphs)


def _read(source: Source, path: str, read_file: ReadFile) -> Model:
    model = build_model(read_content(source, path), path)
    file = os.path.basename(source.name)
    debug_name = source.name.removesuffix(file) + DEBUG_INFO_FILE
    if file not in SAVED_MODEL_FILES:
        debug_name = source.name.removesuffix(".meta") + ".debug"
    read_debug_info: Callable[[], bytes] = partial(read_file, debug_name)
    if archive := source.archive:  # which is closed by the time that anyone asks
        held = read_whole(archive.open(debug_name), "debug info") if debug_name in archive.names else b""
        read_debug_info = partial(bytes, held)

    @cache
    def lines() -> dict[tuple[str | None, str], tuple[str, int]]:
        found = [data for data in (*(m.graph_def.debug_info for m in model.meta_graphs), read_debug_info()) if data]
        if not found:
            return {}
        from tfshape.files.debug_info import source_lines

        return source_lines(found)

    return model._replace(notes=source.notes, source_lines=lines)


def _node_count(meta: MetaGraph) -> int:
    """A function counts as one itself."""
    return len(meta.graph_def.node) + sum([1 + len(function.node_def) for function in meta.graph_def.library.function])


def _file_on_disk(path: str) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as stream:
            return read_whole(stream, "debug info")
    except (OSError, OverLimit):
        return b""
