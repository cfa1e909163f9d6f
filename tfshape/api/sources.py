"""From whatever a caller hands in as a model to a Model."""

from __future__ import annotations

import os
from typing import Any, Protocol, TypeAlias, get_args

from tfshape.files.reader import parse_model, read_model
from tfshape.model.model import FileKind, Model
from tfshape.types.findings import TfshapeError


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


class _Graph(Protocol):
    def as_graph_def(self, *, add_shapes: bool) -> Any: ...


class _ConcreteFunction(Protocol):
    @property
    def captured_inputs(self) -> Any: ...


# By their members, since naming TensorFlow's classes would import it.
ModelSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | _Message | _Graph | _ConcreteFunction


def load(model: ModelSource, digests: bool = False) -> Model:
    """Reads a model from any source. A model that is no file gets a path such as `<GraphDef>`, for messages."""
    if isinstance(model, (str, os.PathLike)):
        return read_model(os.fsdecode(model), digests)
    if isinstance(model, (bytes, bytearray, memoryview)):
        return parse_model(bytes(model), "<bytes>", digests)
    kind = type(model).__name__
    if kind in get_args(FileKind) and hasattr(model, "SerializeToString"):
        return parse_model(model.SerializeToString(), f"<{kind}>", digests)
    if hasattr(model, "captured_inputs") and hasattr(model, "graph"):
        from tfshape.files.concrete import meta_graph_of

        return parse_model(meta_graph_of(model), f"<{model.graph.name}>", digests)
    if hasattr(model, "as_graph_def"):
        return parse_model(model.as_graph_def(add_shapes=True).SerializeToString(), "<Graph>", digests)
    raise TfshapeError(f"cannot read a model from an object of type {kind}; {_hint(model)}")


def _hint(model: object) -> str:
    if hasattr(model, "get_concrete_function"):
        return "pass its get_concrete_function(...)"
    if hasattr(model, "signatures"):
        return "pass the path that it was loaded from, or one of its signatures"
    if callable(model):
        return "pass tf.function(model).get_concrete_function(...)"
    return "pass a path, bytes, a GraphDef or a ConcreteFunction"
