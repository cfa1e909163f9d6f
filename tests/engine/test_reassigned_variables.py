"""A variable that an unchecked assignment reshapes, wherever in the saved model that is."""

import pytest
import tensorflow as tf

from tfshape.engine.analysis import analyse
from tfshape.engine.options import Options
from tfshape.files.reader import read_model


class Memory(tf.Module):
    def __init__(self):
        self.kept, self.replaced, self.shifted = (tf.Variable(tf.zeros([2])) for _ in range(3))

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def replace(self, x):
        tf.raw_ops.AssignVariableOp(resource=self.replaced.handle, value=x)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def shift(self, x):
        tf.raw_ops.AssignVariableOp(resource=self.shifted.handle, value=x + 1)

    @tf.function(input_signature=[tf.TensorSpec([2])])
    def reset(self, x):
        self.shift(x)
        return {"done": x}

    @tf.function(input_signature=[])
    def read(self):
        return {name: getattr(self, name) * 2 for name in ("kept", "replaced", "shifted")}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path, memory = str(tmp_path_factory.mktemp("memory")), Memory()
    tf.saved_model.save(memory, path, signatures={"read": memory.read, "reset": memory.reset})
    return path


@pytest.mark.parametrize("signature", [None, "read"])
@pytest.mark.parametrize("recorded", [False, True])
def test_a_function_outside_the_signatures_reshapes_its_own_variable_only(saved, signature, recorded):
    entry = analyse(read_model(saved).select(), Options(signature=signature, recorded=recorded)).signatures["read"]
    keeps_size = {name: entry.summary.types[slot].shape == (2,) for name, slot in entry.outputs.items()}
    assert keeps_size == {"kept": True, "replaced": False, "shifted": False}


def test_tensorflow_agrees(saved):
    loaded = tf.saved_model.load(saved)
    loaded.replace(tf.zeros([5]))
    loaded.shift(tf.zeros([3]))
    sizes = {name: len(tensor) for name, tensor in loaded.signatures["read"]().items()}
    assert sizes == {"kept": 2, "replaced": 5, "shifted": 3}
