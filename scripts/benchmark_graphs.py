"""The models that scripts/benchmark.py makes for itself."""

from __future__ import annotations

import subprocess
import sys
from functools import reduce
from pathlib import Path

from tfshape.model.schema import Message, full

FLOAT = 1
_KERAS_EXPORT = """
import sys, keras
folder = sys.argv[1]
keras.Sequential([
    keras.Input([None], dtype="int32"),
    keras.layers.Embedding(100, 16),
    keras.layers.Bidirectional(keras.layers.LSTM(16, return_sequences=True)),
    keras.layers.Dense(5),
]).export(folder + "/bilstm")
keras.applications.NASNetMobile(weights=None).export(folder + "/nasnet_mobile")
"""


def export_keras_models(folder: Path) -> list[Path]:
    # In a process of its own: a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-c", _KERAS_EXPORT, folder], check=True, capture_output=True)
    return [folder / "bilstm", folder / "nasnet_mobile"]


def write_chain(path: Path, length: int) -> Path:
    """A placeholder and then elementwise ops, each on the one before."""
    ops = ("Relu", "Tanh", "Neg", "Identity")
    with path.open("wb") as file:
        file.write(_placeholder("n0", -1, 8))
        for number in range(1, length):
            file.write(_node(f"n{number}", ops[number % len(ops)], f"n{number - 1}", T={"type": FLOAT}))
    return path


def write_frozen(path: Path, layers: int, width: int) -> Path:
    """Dense layers whose square kernels are constants."""
    with path.open("wb") as file:
        file.write(_placeholder("layer0", -1, width))
        for number in range(1, layers + 1):
            content = number.to_bytes(4, "little") * width**2
            kernel = {"dtype": FLOAT, "tensor_shape": _shape(width, width), "tensor_content": content}
            file.write(_node(f"kernel{number}", "Const", dtype={"type": FLOAT}, value={"tensor": kernel}))
            file.write(_node(f"layer{number}", "MatMul", f"layer{number - 1}", f"kernel{number}", T={"type": FLOAT}))
    return path


def write_edited(path: Path, model: Path) -> Path:
    """The model with one more node, so that a diff against it cannot stop at equal bytes."""
    saved = model.is_dir() or model.name == "saved_model.pb"
    source = model / "saved_model.pb" if model.is_dir() else model
    message: Message = full("SavedModel" if saved else "GraphDef").FromString(source.read_bytes())
    graph = message.meta_graphs[0].graph_def if saved else message
    graph.MergeFromString(_placeholder("added_by_the_benchmark", 1))
    path.write_bytes(message.SerializeToString())
    return path


def _placeholder(name: str, *dims: int) -> bytes:
    return _node(name, "Placeholder", dtype={"type": FLOAT}, shape={"shape": _shape(*dims)})


def _shape(*dims: int) -> dict[str, object]:
    return {"dim": [{"size": dim} for dim in dims]}


def _node(name: str, op: str, *inputs: str, **attrs: dict[str, object]) -> bytes:
    """A GraphDef of one node. Written one after another, they read as one graph."""
    attr = {key: full("AttrValue")(**value) for key, value in attrs.items()}
    data: bytes = full("GraphDef")(node=[{"name": name, "op": op, "input": inputs, "attr": attr}]).SerializeToString()
    return data


def write_saved(folder: Path, layers: int, width: int) -> Path:
    """A SavedModel with one square float32 variable for each layer."""
    import tensorflow as tf

    module = tf.Module()
    module.kernels = [tf.Variable(tf.zeros([width, width])) for _ in range(layers)]
    serve = tf.function(lambda x: reduce(tf.matmul, module.kernels, x), autograph=False)
    tf.saved_model.save(module, str(folder), serve.get_concrete_function(tf.TensorSpec([None, width])))
    return folder
