"""What the worker asks of TensorFlow. It uses the C API, as Python's Graph and Session cost several times as much."""

import contextlib
import os
import re
import shutil

import numpy as np
import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session as c
from tensorflow.python.framework import c_api_util

from tests.differential.worker import Failure

_ERRORS = (tf.errors.OpError, ValueError, MemoryError)
_MAX_ITEMS = 40
_CONFIG = tf.compat.v1.ConfigProto(operation_timeout_in_ms=4000)
_CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
_CONFIG.graph_options.optimizer_options.opt_level = -1
_CONFIG.experimental.disable_optimize_for_static_graph = True


class Graph:
    def __init__(self, data):
        self.handle = tf.Graph()
        options = c_api_util.ScopedTFImportGraphDefOptions()
        with c_api_util.tf_buffer(data) as buffer:
            c.TF_DeleteImportGraphDefResults(c.TF_GraphImportGraphDefWithResults(self.handle, buffer, options.options))
        self.handle._add_new_tf_operations(compute_devices=False)

    def shape(self, name, index):
        try:
            shape = self.handle.get_operation_by_name(name).outputs[index].shape
        except ValueError:  # the shape function let a negative size through
            return None
        return None if shape.rank is None else shape.as_list()

    def operation(self, name):
        return self.handle.get_operation_by_name(name)._c_op

    def output(self, name, index=0):
        return c_api_util.tf_output(self.operation(name), index)


def static_shapes(graphs, outputs):
    """For each graph, what the shape functions say of these outputs."""
    answers = []
    for data in graphs:
        try:
            graph = Graph(data)
        except _ERRORS as error:
            answers.append(_failure(error))
            continue
        answers.append([graph.shape(*output) for output in outputs])
    return answers


def execute(graphs, tensors, targets, fetches, follow_ups):
    """Runs the first graph that imports. Returns the fetches, and the results of each follow-up's repeated runs."""
    for data in graphs:
        try:
            graph = Graph(data)
            break
        except _ERRORS as error:
            failure = _failure(error)
    else:
        return failure
    feeds = {graph.output(name): _array(*tensor) for name, tensor in tensors.items()}
    options = c.TF_NewSessionOptions(config=_CONFIG)
    session = c.TF_NewSession(graph.handle, options)
    c.TF_DeleteSessionOptions(options)

    def run(fetches, targets=(), more_feeds=()):
        outputs, operations = [graph.output(*fetch) for fetch in fetches], list(map(graph.operation, targets))
        arrays = c.TF_SessionRun_wrapper(session, None, feeds | dict(more_feeds), outputs, operations, None)
        return [np.ravel(array).tolist() for array in arrays]

    try:
        return run(fetches, targets), [_repeat(run, graph, *follow_up) for follow_up in follow_ups]
    except _ERRORS as error:
        return _failure(error)
    finally:
        with contextlib.suppress(*_ERRORS):
            c.TF_CloseSession(session)
            c.TF_DeleteSession(session)
        for entry in os.scandir():
            (shutil.rmtree if entry.is_dir() else os.remove)(entry.path)


def convert(steps, inputs, constants, outputs):
    """The TFLite converter's objection to these steps as a SavedModel's signature; empty if it has none."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
    from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2

    saved = SavedModel(saved_model_schema_version=1)
    meta = saved.meta_graphs.add(meta_info_def={"tags": ["serve"]})
    meta.graph_def.ParseFromString(steps)
    signature = meta.signature_def["serving_default"]
    for name, tensor in constants.items():
        value = tf.make_tensor_proto(_array(*tensor), tensor[0])
        meta.graph_def.node.add(
            name=name, op="Const", attr={"dtype": {"type": value.dtype}, "value": {"tensor": value}}
        )
    for infos, tensors in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for name, (dtype, shape) in tensors.items():
            info = infos[name.replace(":", "_")]
            info.name, info.dtype = name, tf.as_dtype(dtype).as_datatype_enum
            info.tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    with open("saved_model.pb", "wb") as file:
        file.write(saved.SerializeToString())
    try:  # what `convert()` ends in, without loading the model in Python first
        TFLiteSavedModelConverterV2(".", {"serve"}, ["serving_default"])._convert_from_saved_model(meta.graph_def)
    except Exception as error:  # ConverterError has no public name
        return str(error) or repr(error)
    return ""


def _repeat(run, graph, start, index, fetches):
    """The items of a dataset or list, and whether its end was seen."""
    items = []
    try:
        if start:
            run([], [start])
        while len(items) < _MAX_ITEMS:
            items.append(run(fetches, (), {graph.output(index): np.array(len(items), np.int32)} if index else {}))
    except _ERRORS as error:
        return items, isinstance(error, tf.errors.OutOfRangeError) and "End of sequence" in error.message
    return items, False


def _array(dtype, shape, elements):
    kind = tf.as_dtype(dtype)
    if kind.is_quantized:
        return np.array(elements).astype(dtype[1:]).view(kind.as_numpy_dtype).reshape(shape)
    return np.array(elements, object if dtype == "string" else None).astype(kind.as_numpy_dtype).reshape(shape)


def _failure(error):
    text = " ".join(str(getattr(error, "message", error)).split())
    return Failure(re.sub(r" for '\{\{node.*", "", text)[:300])
