"""Reads a model from a path, telling its format by content."""

from __future__ import annotations

import os

from google.protobuf.message import DecodeError

from tfshape.model.model import FileKind, MetaGraph, Model
from tfshape.model.schema import Message, full, quick
from tfshape.types.findings import TfshapeError

_KINDS: tuple[FileKind, ...] = ("SavedModel", "MetaGraphDef", "GraphDef")


class NotAGraph(TfshapeError):
    """The file is intact, but holds something else."""


def read_model(path: str) -> Model:
    file = path
    if os.path.isdir(path):
        file = next(
            (f for n in ("saved_model.pb", "saved_model.pbtxt") if os.path.exists(f := os.path.join(path, n))), path
        )
    try:
        with open(file, "rb") as stream:
            return parse_model(stream.read(), path)
    except OSError as error:
        raise TfshapeError(f"{path}: {error.strerror}") from None


def parse_model(data: bytes, path: str) -> Model:
    for parse in (_binary, _text):
        for kind in _KINDS:
            message = parse(data, kind)
            if message is not None:
                metas = message.meta_graphs if kind == "SavedModel" else [message]
                graphs = [MetaGraph(m) if kind == "GraphDef" else MetaGraph(m.graph_def, m) for m in metas]
                if graphs and all(g.graph_def.node and g.graph_def.node[0].op.isidentifier() for g in graphs):
                    return Model(path, kind, graphs)
    raise NotAGraph(f"{path}: not a TensorFlow graph")


def _binary(data: bytes, kind: str) -> Message | None:
    try:
        return quick(kind).FromString(data)
    except DecodeError:
        return None


def _text(data: bytes, kind: str) -> Message | None:
    from google.protobuf import text_format

    try:
        return _binary(text_format.Parse(data.decode(), full(kind)()).SerializeToString(), kind)
    except (text_format.ParseError, UnicodeDecodeError):
        return None
