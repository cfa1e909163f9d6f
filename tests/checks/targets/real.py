"""Exports a model, and asks the real XLA and the real TFLite converter what they make of it."""

import contextlib
import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tests.graphs import specs_of

OK, FAILS, SILENT = "ok", "fails", "silent"
OPEN_SIZE = 2  # fed wherever a signature says None
SCALAR = 3  # fed to integer inputs


class Model(NamedTuple):
    function: Callable
    inputs: dict  # as `tests.graphs.specs_of` takes them
    tf1: bool = False  # with Switch, Merge and TensorArrayV3
    layer: Callable | None = None  # makes a Keras layer or a tf.Module, which the function then takes first


class Verdict(NamedTuple):
    kind: str  # SILENT: it compiles or converts, and then gives a wrong result or none
    detail: str = ""


def export(model, folder):
    specs = specs_of(model.inputs)
    if model.tf1:
        return _export_tf1(model.function, specs, folder)
    root, layers = tf.Module(), []
    if model.layer:
        layers = [model.layer()]
        if isinstance(layers[0], tf.Module):
            root.layer = layers[0]
        else:
            layers[0].build(tuple(specs[0].shape))
            root.weights = [variable.value for variable in layers[0].variables]
    serve = tf.function(lambda *inputs: {"y": model.function(*layers, *inputs)}, autograph=False)
    tf.saved_model.save(root, folder, signatures=serve.get_concrete_function(*specs))


def _export_tf1(function, specs, folder):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            inputs = {spec.name: v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs}
            v1.saved_model.simple_save(session, folder, inputs, {"y": function(*inputs.values())})
    finally:
        v1.enable_control_flow_v2()


class Loaded:
    """A SavedModel whose signature has one output."""

    def __init__(self, folder):
        self.folder = str(folder)
        self._loaded = tf.saved_model.load(self.folder)
        self._serve = self._loaded.signatures["serving_default"]
        self._feeds = {name: _sample(spec) for name, spec in self._serve.structured_input_signature[1].items()}
        ((self._output, expected),) = self._serve(**self._feeds).items()
        self._expected = expected.numpy()

    def xla(self):
        try:
            compiled = tf.function(self._serve, jit_compile=True, autograph=False)
            return self._compared(compiled(**self._feeds)[self._output].numpy())
        except (tf.errors.OpError, ValueError) as error:
            return Verdict(FAILS, str(error))

    def tflite(self):
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                converted = tf.lite.TFLiteConverter.from_saved_model(self.folder).convert()
        except Exception as error:  # ConverterError has no public name
            return Verdict(FAILS, str(error))
        try:
            runner = tf.lite.Interpreter(model_content=converted).get_signature_runner()
            return self._compared(runner(**{name: _as_numpy(feed) for name, feed in self._feeds.items()})[self._output])
        except (RuntimeError, ValueError) as error:
            return Verdict(SILENT, str(error))

    def _compared(self, result):
        if result.shape != self._expected.shape:
            return Verdict(SILENT, f"shape {result.shape} instead of {self._expected.shape}")
        return Verdict(OK) if np.allclose(result, self._expected, atol=1e-3) else Verdict(SILENT, "other values")


class Exported(Loaded):
    def __init__(self, model, folder):
        export(model, str(folder))
        super().__init__(folder)


def _sample(spec):
    shape = [OPEN_SIZE if size is None else size for size in spec.shape]
    if spec.dtype == tf.string:
        return tf.constant(str(SCALAR), shape=shape)
    if spec.dtype.is_integer:
        return tf.constant(SCALAR, spec.dtype, shape)
    return tf.constant(np.random.default_rng(0).uniform(0.1, 1, shape), spec.dtype)


def _as_numpy(feed):
    return feed.numpy().astype(bytes) if feed.dtype == tf.string else feed.numpy()


def verdict_in_own_process(name, target, folder):
    """For a model on which the target aborts its process."""
    script = (
        "import sys; from tests.checks.targets.models import MODELS; from tests.checks.targets.real import Exported\n"
        "exported = Exported(MODELS[sys.argv[1]], sys.argv[3]); print('exported', flush=True)\n"
        "print(getattr(exported, sys.argv[2])().kind)"
    )
    command = [sys.executable, "-c", script, name, target, str(folder)]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert "exported" in done.stdout, done.stderr
    return Verdict(FAILS, "aborted") if done.returncode else Verdict(done.stdout.split()[-1])
