"""Regenerates tfshape/model/data/ from the installed TensorFlow: message schemas and op definitions."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any

import tensorflow  # noqa: F401  (registers the ops)
from google.protobuf import descriptor_pb2
from tensorflow.compiler.tf2xla.ops import gen_xla_ops  # noqa: F401
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.client import pywrap_tf_session

DATA = Path(__file__).parent.parent / "tfshape" / "model" / "data"
# Fields that the quick schema leaves as bytes, to be decoded on first use and to serve as cache keys.
UNDECODED = {("NodeDef", "attr"), ("MetaGraphDef", "object_graph_def"), ("GraphDef", "debug_info")}


def schema_files(file: Any, found: dict[str, Any]) -> list[Any]:
    """The file and all it imports, dependencies first."""
    if file.name not in found:
        for dependency in file.dependencies:
            schema_files(dependency, found)
        found[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        found[file.name].ClearField("options")
    return list(found.values())


def write_schema(name: str, files: list[Any]) -> None:
    """Each file after its length in four bytes, so that loading needs no descriptor classes."""
    parts = [file.SerializeToString(deterministic=True) for file in files]
    (DATA / name).write_bytes(b"".join(len(part).to_bytes(4, "little") + part for part in parts))


def leave_undecoded(files: list[Any]) -> None:
    for message in (message for file in files for message in file.message_type):
        for field in message.field:
            if (message.name, field.name) in UNDECODED:
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        for nested in message.nested_type:
            if (message.name, nested.name) == ("NodeDef", "AttrEntry"):
                nested.ClearField("options")


def write_ops() -> None:
    lines = []
    for op in OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op:
        op.ClearField("summary")
        for part in (op, *op.input_arg, *op.output_arg, *op.attr):
            part.ClearField("description")
        for argument in (*op.input_arg, *op.output_arg):
            argument.ClearField("experimental_full_type")
        lines.append(f"{op.name}\t{base64.b64encode(op.SerializeToString(deterministic=True)).decode()}\n")
    (DATA / "ops.tsv").write_text("".join(sorted(lines)))


if __name__ == "__main__":
    files = schema_files(saved_model_pb2.DESCRIPTOR, {})
    write_schema("full_schema.bin", files)
    leave_undecoded(files)
    write_schema("quick_schema.bin", files)
    write_ops()
