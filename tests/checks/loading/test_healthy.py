"""Exports that load and answer get no finding, under `serving` either."""

import keras
import pytest
import tensorflow as tf

from tests.checks.loading.exports import (
    dense,
    export,
    export_v1,
    findings,
    python_failure,
    session_failure,
    v1,
    vocabulary_table,
)


def ids(table, x):
    return table.lookup(tf.as_string(x))


def constant_table():
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], tf.constant([1], tf.int64)), 0)


def many_tables(folder):
    tables = [constant_table() for _ in range(20)]
    return export(folder, lambda module, x: tf.add_n([ids(table, x) for table in module.tables]), tables=tables)


def vocabulary(folder):
    return export(folder, lambda module, x: ids(module.table, x), table=vocabulary_table(folder.parent))


def exported_again(folder):
    inner = tf.saved_model.load(str(vocabulary(folder.parent / "inner")))
    return export(folder, lambda module, x: module.inner.signatures["serving_default"](x=x)["y"], inner=inner)


def mutable_tables(folder):
    plain = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    packed = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, 0, "", "$")
    plain.insert(["a"], tf.constant([1], tf.int64))
    return export(
        folder, lambda module, x: ids(module.plain, x[0]) + ids(module.packed, x[0]), plain=plain, packed=packed
    )


def asset_read_by_the_signature(folder):
    (folder.parent / "notes.txt").write_text("text")
    asset = tf.saved_model.Asset(str(folder.parent / "notes.txt"))
    return export(folder, lambda module, x: tf.io.read_file(module.asset), asset=asset)


def state_in_loops_and_branches(folder):
    def function(module, x):
        def body(count, total):
            looked_up = tf.cond(count > 0, lambda: ids(module.table, x), lambda: tf.zeros_like(x, tf.int64))
            return count + 1, total + module.scale * tf.cast(tf.reduce_sum(looked_up), tf.float32)

        return tf.while_loop(lambda count, _: count < tf.shape(x)[0], body, (0, 0.0))[1]

    return export(folder, function, table=constant_table(), scale=tf.Variable(2.0))


def sharded_checkpoint(folder):
    module = tf.Module()
    module.weights = [tf.Variable(tf.ones([4, 40])), tf.Variable(["a", "bb"])]
    function = tf.function(lambda x: {"y": x @ module.weights[0]}, autograph=False)
    policy = tf.train.experimental.MaxShardSizePolicy(200)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(
        module, str(folder), function.get_concrete_function(tf.TensorSpec([None, 4], name="x")), options
    )
    assert len(list(folder.glob("variables/*.data-*"))) > 2
    return folder


def keras_export(folder):
    layers = [keras.Input([4], name="x"), keras.layers.Dense(3), keras.layers.Dropout(0.5)]
    model = keras.Sequential([*layers, keras.layers.BatchNormalization()])
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", lambda x: {"y": model(x)}, [tf.TensorSpec([None, 4], name="x")])
    archive.write_out(str(folder), verbose=False)
    return folder


def v1_partitioned(folder):
    def build(x):
        ref = v1.get_variable("ref", [4, 6], partitioner=v1.fixed_size_partitioner(3, 1), use_resource=False)
        return x @ ref + x @ v1.get_variable("resource", [4, 6], partitioner=v1.fixed_size_partitioner(2))

    return export_v1(folder, build)


def v1_local_variable_and_table(folder):
    def build(x):
        scale = v1.get_local_variable("scale", [], tf.int64, v1.ones_initializer())
        y = scale * ids(vocabulary_table(folder.parent), x)
        main_op = tf.group(v1.local_variables_initializer(), v1.tables_initializer())
        return y, {"main_op": main_op, "assets_collection": v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)}

    return export_v1(folder, build)


def v1_scratch_variable(folder):
    def build(x):
        scratch = v1.get_local_variable("scratch", [4], use_resource=False)
        with tf.control_dependencies([scratch.assign(x[0])]):
            return scratch.read_value() + x

    return export_v1(folder, build)


def v1_training_graph(folder):
    def build(x):
        y = x @ v1.get_variable("w", [4, 3], use_resource=False) * v1.placeholder_with_default(1.0, [])
        labels = v1.placeholder(tf.float32, [None, 3], "labels")
        v1.train.AdamOptimizer().minimize(tf.reduce_sum((y - labels) ** 2), v1.train.get_or_create_global_step())
        v1.metrics.mean(y)
        return y

    return export_v1(folder, build)


def v1_inside_v2(folder):
    inner = tf.saved_model.load(str(v1_local_variable_and_table(folder.parent / "inner")))
    return export(folder, lambda module, x: module.inner.signatures["serving_default"](x=x)["y"], inner=inner)


HEALTHY = [
    dense,
    pytest.param(many_tables, marks=pytest.mark.slow),
    vocabulary,
    pytest.param(exported_again, marks=pytest.mark.slow),
    mutable_tables,
    asset_read_by_the_signature,
    state_in_loops_and_branches,
    sharded_checkpoint,
    keras_export,
    v1_partitioned,
    v1_local_variable_and_table,
    v1_scratch_variable,
    v1_training_graph,
]


@pytest.mark.parametrize("write", HEALTHY)
def test_a_healthy_export_is_clean(write, tmp_path):
    folder = write(tmp_path / "model")
    assert session_failure(folder) is None
    assert findings(folder, "serving") == []


@pytest.mark.slow
def test_a_tf1_model_inside_a_tf2_one_is_clean_for_python(tmp_path):
    folder = v1_inside_v2(tmp_path / "model")
    assert python_failure(folder) is None
    assert findings(folder) == []
    assert bool(findings(folder, "serving")) == bool(session_failure(folder))


def test_a_module_leaves_its_tables_to_the_program_that_imports_it(tmp_path):
    folder = export_v1(tmp_path / "model", lambda x: ids(constant_table(), x), tags=["transform"])
    assert python_failure(folder, ["transform"]) is None
    assert findings(folder) == []
