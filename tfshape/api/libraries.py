"""The function library that `infer_op` is given, decoded once for many calls."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from tfshape.api.sources import load
from tfshape.engine.single import LoneHost
from tfshape.files.discovery import graph_file
from tfshape.model.library import Library
from tfshape.model.schema import quick

MAX_LIBRARIES = 8


class _Request:
    """Equal to another if it is for the same content."""

    def __init__(self, key: Hashable, build: Callable[[], Library]) -> None:
        self.key = key
        self.build: Callable[[], Library] | None = build

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Request) and self.key == other.key


def library_of(source: Any) -> Library:
    """Of None, a FunctionDefLibrary, or any model."""
    if source is None:
        return _NO_FUNCTIONS
    if isinstance(source, (str, os.PathLike)):
        return _cached(_Request(_file_key(os.fsdecode(source)), lambda: load(source).select().library))
    if hasattr(source, "function_def"):  # a ConcreteFunction, which never changes
        return _cached(_Request(source, lambda: _with_itself(source)))
    if hasattr(source, "as_graph_def"):
        source = source.as_graph_def()
    if type(source).__name__ == "FunctionDefLibrary":
        data = source.SerializeToString(deterministic=True)
        return _cached(_Request(_digest(data), lambda: _from_functions(data)))
    content = source.SerializeToString(deterministic=True) if hasattr(source, "SerializeToString") else source
    if type(source).__name__ == "GraphDef" and not source.node:
        return library_of(source.library)
    key = _digest(content) if isinstance(content, (bytes, bytearray, memoryview)) else object()
    return _cached(_Request(key, lambda: load(source).select().library))


@lru_cache(MAX_LIBRARIES)
def _cached(request: _Request) -> Library:
    build, request.build = request.build, None  # the cache keeps the request, which must not keep a model's weights
    assert build is not None
    return build()


def _digest(data: bytes | bytearray | memoryview) -> bytes:
    return hashlib.blake2b(data).digest()


def _file_key(path: str) -> Hashable:
    try:
        status = os.stat(graph_file(path))
    except (OSError, ValueError):
        return object()  # reading will say what is wrong
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _from_functions(data: bytes) -> Library:
    return Library(quick("FunctionDefLibrary").FromString(data).function, producer=LoneHost.producer)


def _with_itself(function: Any) -> Library:
    library = function.graph.as_graph_def().library
    library.function.append(function.function_def)
    return _from_functions(library.SerializeToString())


_NO_FUNCTIONS = Library(producer=LoneHost.producer)
