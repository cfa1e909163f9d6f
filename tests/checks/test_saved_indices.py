"""Indices into variables and out of lookup tables, in SavedModels that TensorFlow also runs."""

import io

import numpy as np
import pytest
import tensorflow as tf

import tfshape
from tests.checks.test_indices import count, pick, positions, table
from tests.cli.commands import document, run
from tests.graphs import Analysed, built_v1, traced
from tfshape.checks.indices import reachable_overruns
from tfshape.files.skim import without_weights
from tfshape.query.paths import Paths

WORDS = [f"w{number}" for number in range(300)]
ALL_WORDS = tf.constant([*WORDS, *[f"unknown{number}" for number in range(30)]])


def saved(folder, spec, functions, **parts):
    """A SavedModel with one signature for each function, and the functions."""
    module = tf.Module()
    module.parts = parts
    module.functions = {key: tf.function(each, [spec], autograph=False) for key, each in functions.items()}
    tf.saved_model.save(module, str(folder), signatures=module.functions)
    return module.functions


def works(function, argument):
    try:
        function(argument)
    except tf.errors.InvalidArgumentError:
        return False
    return True


def test_variables_are_checked_as_constants_are(tmp_path):
    v = tf.Variable(table())

    def descend(i):
        settings = {"alpha": 1.0, "l1": 0.0, "l2": 0.0, "grad": tf.ones([1, 2])}
        tf.raw_ops.ResourceSparseApplyProximalGradientDescent(var=v.handle, indices=i, **settings)
        return v.read_value()

    def at_row_8(use):
        return lambda i: use(tf.constant([8]))

    uses = {
        "gather": lambda i: v.sparse_read(i),
        "gather_nd": lambda i: v.gather_nd(tf.stack([i, [0]], 1)),
        "scatter": lambda i: v.scatter_add(tf.IndexedSlices(tf.ones([1, 2]), i)) + 0,
        "scatter_nd": lambda i: v.scatter_nd_update(i[None], tf.ones([1, 2])) + 0,
        "optimizer": descend,
    }
    past_end = {f"{key}_8": at_row_8(use) for key, use in uses.items()}
    functions = saved(tmp_path, tf.TensorSpec([1], tf.int32, "i"), uses | past_end, v=v)
    result = tfshape.infer(tmp_path)
    for key in uses:
        assert [works(functions[key], [i]) for i in (-1, 0, 7, 8)] == [False, True, True, False]
        assert result.signatures[key].values == {"i": (0, 7)}
    findings = document("check", str(tmp_path), status=1)["findings"]
    assert sorted((f["signature"], f["severity"], f["code"]) for f in findings) == [
        (key, "error", "index-out-of-range") for key in sorted(past_end)
    ]


def test_a_vocabulary_must_fit_its_embedding(tmp_path):
    def filled(default):
        ids = np.arange(len(WORDS))
        return tf.lookup.KeyValueTensorInitializer(WORDS, ids), default

    (file := tmp_path / "words.txt").write_text("\n".join(WORDS))
    from_file = tf.lookup.TextFileInitializer(str(file), tf.string, -2, tf.int64, -1, vocab_size=300)
    tables = {  # with the rows that each needs
        "plain": (tf.lookup.StaticHashTable(*filled(0)), 300),
        "default_last": (tf.lookup.StaticHashTable(*filled(300)), 301),
        "buckets": (tf.lookup.StaticVocabularyTable(*filled(3)), 303),
        "file": (tf.lookup.StaticHashTable(from_file, 0), 300),
    }
    unknown_is_negative = tf.lookup.StaticHashTable(*filled(-1))

    def embedding(lookup, rows):
        return lambda words: pick(lookup.lookup(words), rows)

    models = {f"{key}_{lack}": embedding(t, rows - lack) for key, (t, rows) in tables.items() for lack in (0, 1)}
    models["negative"] = embedding(unknown_is_negative, 300)
    models["one_hot"] = lambda words: tf.one_hot([0], tf.cast(unknown_is_negative.size(), tf.int32))
    parts = {key: lookup for key, (lookup, _) in tables.items()}
    functions = saved(tmp_path / "m", tf.TensorSpec([None], tf.string, "words"), models, n=unknown_is_negative, **parts)
    result = tfshape.infer(tmp_path / "m")
    warned = {finding["signature"]: finding for finding in document("check", str(tmp_path / "m"))["findings"]}
    assert set(warned) == {key for key, function in functions.items() if not works(function, ALL_WORDS)}
    assert len(warned) == len(result.findings) == 5
    assert "index 299" in warned["plain_1"]["message"] and "size 299" in warned["plain_1"]["message"]
    assert "300 entries" in str(warned["plain_1"])
    assert result.signatures["one_hot"].outputs["output_0"].shape == (1, 300)


@pytest.mark.parametrize(("lines", "warnings"), [(None, 0), (6, 0), (7, 1)])
def test_a_file_of_unknown_length_is_bounded_by_its_line_count(lines, warnings):
    def model(words):
        initializer = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
        return pick(tf.lookup.StaticVocabularyTable(initializer, 2).lookup(words))

    analysis = Analysed(built_v1(model, words=([None], tf.string))).analysis
    assert len({finding for _, finding in reachable_overruns(Paths(analysis), lambda site: lines)}) == warnings


def test_a_long_constant_keeps_its_range_in_text_and_when_weights_are_skipped():
    graph = traced(lambda x: pick(tf.constant(np.arange(20_000) % 9)), x=[])
    light = without_weights(io.BytesIO(graph.SerializeToString()), "GraphDef")
    short = traced(lambda x: pick(tf.constant(np.arange(300) % 9)), x=[])
    for data in (light, str(short).encode()):
        assert [finding.code for finding in tfshape.check(data).findings] == ["index-out-of-range"]
    next(node for node in graph.node if node.op == "Const").attr["value"].tensor.ClearField("tensor_content")
    assert not tfshape.check(graph).findings


def test_values_are_shown_in_json_and_text(tmp_path):
    path = tmp_path / "model.pb"
    inputs = {"ids": ([None], tf.int32), "row": ([], tf.int32), "x": [None]}
    path.write_bytes(traced(lambda ids, row, x: (pick(tf.maximum(ids, 0)), x[row]), **inputs).SerializeToString())
    assert {key: end.get("values") for key, end in document("infer", str(path))["ends"]["inputs"].items()} == {
        "ids": {"min": None, "max": 7},
        "row": {"min": "-x_0", "max": "x_0 - 1"},
        "x": None,
    }
    assert "values ids: up to 7" in run("infer", str(path)).stdout


def test_help_fits_the_graph():
    def advice(model, **inputs):
        (finding,) = tfshape.check(traced(model, **inputs)).findings
        return finding

    assert "loop" not in advice(lambda x: x[count(x)], x=[None]).help
    assert "loop" in advice(lambda x: tf.map_fn(lambda i: x[i + 1], positions(x), tf.float32), x=[None]).help
    labels = advice(lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([5], x), x=[1, 5])
    assert "class" in labels.help

    def head(image):
        scores = tf.nn.conv2d(image, tf.ones([1, 1, 3, 21]), 1, "SAME")
        return tf.reshape(scores, [*tf.unstack(tf.shape(scores))[:3], 20])

    classes = advice(head, image=[None, None, None, 3])
    assert "the 21 " in str(classes.related) and "image" not in str(classes.related) and "--input" not in classes.help
