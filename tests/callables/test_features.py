"""The features of inputs that are parsed as tf.Examples."""

import pytest
import tensorflow as tf

import tfshape
from tests.callables.exports import function, saved, spec
from tests.cli.commands import document, run
from tests.graphs import Analysed, built_v1, traced
from tfshape.oracle.verify import verify
from tfshape.query.features import features_of
from tfshape.query.interface import entries_of

io, raw = tf.io, tf.raw_ops
FEATURES = {
    "age": io.FixedLenFeature([2], tf.int64),
    "city": io.FixedLenFeature([], tf.string, "none"),
    "tags": io.VarLenFeature(tf.string),
}
EXPECTED = {
    "age": ("dense", "int64", "[2]", True),
    "city": ("dense", "string", "[]", False),
    "tags": ("sparse", "string", "[?]", False),
}
LISTS = {
    "steps": io.FixedLenSequenceFeature([3], tf.float32),
    "extra": io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
}
EXPECTED_LISTS = {"steps": ("dense", "float32", "[?, 3]", True), "extra": ("dense", "int64", "[?]", False)}
DEFAULTS = [tf.zeros([0], tf.int64), "none"]


def read(graph_def):
    analysis = Analysed(graph_def).analysis
    return {
        name: {k: (f.kind, f.dtype, f"[{', '.join(map(str, f.shape))}]", f.required) for k, f in features.items()}
        for name, features in features_of(analysis, entries_of(analysis)[0]).items()
    }


def old_form(op, x, **more):
    forms = {"sparse_keys": ["tags"], "dense_keys": ["age", "city"], "sparse_types": [tf.string]}
    return op(serialized=x, dense_defaults=DEFAULTS, dense_shapes=[[2], []], **forms, **more).dense_values


def old_sequence(op, x, name, **counts):
    return op(
        serialized=x,
        debug_name=name,
        feature_list_dense_missing_assumed_empty=["extra"],
        context_sparse_keys=["tags"],
        context_dense_keys=["age", "city"],
        feature_list_sparse_keys=[],
        feature_list_dense_keys=["steps", "extra"],
        context_dense_defaults=DEFAULTS,
        context_sparse_types=[tf.string],
        context_dense_shapes=[[2], []],
        feature_list_dense_types=[tf.float32, tf.int64],
        feature_list_dense_shapes=[[3], []],
        **counts,
    ).context_dense_values


def age(x):
    return io.parse_example(x, FEATURES)["age"]


def in_dataset(x):
    batches = tf.data.Dataset.from_tensor_slices(x).batch(4)
    return batches.apply(tf.data.experimental.parse_example_dataset(FEATURES)).get_single_element()["age"]


PARSING = {
    "ParseExampleV2": age,
    "ParseExample": lambda x: old_form(raw.ParseExample, x, names=[]),
    "ParseSingleExample": lambda x: old_form(raw.ParseSingleExample, x[0], num_sparse=1),
    "ParseExampleDatasetV2": in_dataset,
    "calls and reshapes": lambda x: function(age)(function(lambda y: tf.reshape(y[:, None], [-1]))(x)),
    "a loop": lambda x: tf.map_fn(age, x, fn_output_signature=tf.int64),
    "a branch": lambda x: tf.cond(tf.size(x) > 1, lambda: age(x), lambda: tf.zeros([1, 2], tf.int64)),
}
SEQUENCES = {
    "ParseSequenceExampleV2": lambda x: io.parse_sequence_example(x, FEATURES, LISTS)[0]["age"],
    "ParseSequenceExample": lambda x: old_sequence(
        raw.ParseSequenceExample, x, [], Ncontext_sparse=1, Ncontext_dense=2, Nfeature_list_dense=2
    ),
    "ParseSingleSequenceExample": lambda x: old_sequence(raw.ParseSingleSequenceExample, x[0], ""),
}
STRINGS = ([None], tf.string)


@pytest.mark.parametrize("case", PARSING)
def test_each_way_to_parse(case):
    assert read(traced(PARSING[case], x=STRINGS)) == {"x": EXPECTED}


@pytest.mark.parametrize("case", SEQUENCES)
def test_each_way_to_parse_sequences(case):
    assert read(traced(SEQUENCES[case], x=STRINGS)) == {"x": EXPECTED | EXPECTED_LISTS}


def test_a_tf1_loop():
    assert read(built_v1(PARSING["a loop"], x=STRINGS)) == {"x": EXPECTED}


def test_strings_that_are_changed_first_are_no_examples():
    assert read(traced(lambda x: age(io.decode_base64(x)), x=STRINGS)) == {}


def test_hundreds_of_keys():
    many = {f"f{number}": io.FixedLenFeature([], tf.float32) for number in range(300)}
    assert read(traced(lambda x: io.parse_example(x, many)["f0"], x=STRINGS))["x"].keys() == many.keys()


def test_required_is_what_the_kernel_refuses_to_go_without():
    more = {"padded": io.FixedLenSequenceFeature([2], tf.int64, True), "ragged": io.RaggedFeature(tf.int64)}
    for key, feature in (FEATURES | more).items():

        def parse(x, key=key, feature=feature):
            return tf.nest.flatten(io.parse_example(x, {key: feature}), expand_composites=True)

        try:
            parse([b""])
        except tf.errors.InvalidArgumentError:
            refused = True
        else:
            refused = False
        assert read(traced(parse, x=STRINGS))["x"][key][3] == refused == (key == "age")


def test_the_text_the_json_and_the_api_show_them(tmp_path):
    serve = function(lambda examples: {"age": age(examples)}, spec(None, dtype=tf.string))
    path = saved(tmp_path, {"serve": serve}, serve=serve)
    features = document("infer", path)["signatures"]["serve"]["inputs"]["examples"]["features"]
    assert features["age"] == {"kind": "dense", "dtype": "int64", "shape": [2], "required": True}
    assert "   features of examples\n       age: int64[2], required\n" in run("infer", path).stdout
    tags = tfshape.infer(path).signatures["serve"].features["examples"]["tags"]
    assert (tags.kind, tags.shape, tags.required) == ("sparse", (None,), False)


@pytest.mark.parametrize("parse", [age, SEQUENCES["ParseSequenceExampleV2"]], ids=["examples", "sequences"])
def test_verify_makes_up_examples_with_the_required_features(parse):
    result = verify(Analysed(traced(parse, x=STRINGS)).analysis, "", rounds=1)
    assert result.runs and (result.unrun, result.contradictions) == ([], [])
