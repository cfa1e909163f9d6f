import json
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from click.testing import CliRunner

from tfshape.cli.main import main
from tfshape.engine.analysis import analyse
from tfshape.engine.options import Options
from tfshape.files.reader import parse_model
from tfshape.oracle.fallback import tensorflow_fallback
from tfshape.rules import registry
from tfshape.types.shapes import shape_text


@pytest.fixture
def analysed(monkeypatch):
    """Analyses what a function builds, as if its last op had no rule."""

    def run(build, fallback=True, inputs=()):
        with tf.Graph().as_default() as graph:
            node = tf.nest.flatten(build())[0].op
        registry.find_rule(node.type)
        monkeypatch.setitem(registry.REGISTRY.builtin, node.type, None)
        meta = parse_model(graph.as_graph_def().SerializeToString(), "graph.pb").select()
        top = analyse(meta, Options(inputs, fallback=tensorflow_fallback() if fallback else None)).top
        return [shape_text(tensor.shape) for tensor in top.outputs_of(top.graph.by_name[node.name])], top.diagnostics

    return run


def fed(*shape):
    return tf.compat.v1.placeholder(tf.float32, shape)


def test_the_shape_function_sees_shapes_values_and_attrs(analysed):
    assert analysed(lambda: tf.tile(fed(None, 3), [1, 2]), fallback=False) == (["[*]"], [])
    assert analysed(lambda: tf.tile(fed(None, 3), [1, 2])) == (["[Tile_0, 6]"], [])
    assert analysed(lambda: tf.unstack(fed(5, 2), axis=1)) == (["[5]", "[5]"], [])


def test_what_the_shape_function_rejects_is_an_error(analysed):
    narrowed = (("Placeholder", (2, 4)),)
    shapes, (problem,) = analysed(lambda: tf.matmul(fed(2, None), fed(3, 5)), inputs=narrowed)
    assert shapes == ["[*]"]
    assert problem.severity == "error" and "float32[2, 4], float32[3, 5]: Dimensions must be equal" in problem.message


@pytest.fixture
def graph_file(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    )
    return str(tmp_path / "graph.pbtxt")


@pytest.mark.parametrize("options", [["--tensorflow"], ["--op-library", "ops.so"]])
def test_without_tensorflow_it_says_how_to_install_it(graph_file, options, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    result = CliRunner().invoke(main, ["infer", graph_file, *options])
    assert result.exit_code == 2
    assert f"{options[0]} needs TensorFlow; install it with: pip install 'tfshape[tensorflow]'" in result.stderr


@pytest.mark.parametrize(("content", "cause"), [(None, "there is no such file"), (b"text", "cannot load it")])
def test_a_bad_op_library_is_named(graph_file, tmp_path, content, cause):
    if content:
        (tmp_path / "ops.so").write_bytes(content)
    result = CliRunner().invoke(main, ["infer", graph_file, "--op-library", str(tmp_path / "ops.so")])
    assert result.exit_code == 2
    assert "ops.so: " in result.stderr and cause in result.stderr


@pytest.mark.slow
def test_a_compiled_op(tmp_path):
    library, source = tmp_path / "twice_rows.so", Path(__file__).with_name("twice_rows.cc")
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    subprocess.run(["c++", "-shared", "-fPIC", "-w", "-DNDEBUG", source, "-o", library, *flags], check=True)
    ops = tf.load_op_library(str(library))

    @tf.function(autograph=False)
    def inner(x):
        twice, count = ops.twice_rows(x)
        return tf.negative(twice), count

    graph = tf.function(lambda x: inner(x), autograph=False).get_concrete_function(tf.TensorSpec([5, 3])).graph
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())

    def tfshape(command, *options):
        line = [command, tmp_path / "graph.pb", "--format", "json", "--recorded", "ignore", *options]
        return subprocess.run(
            [sys.executable, "-c", "from tfshape.cli.main import run; run()", *line], capture_output=True, text=True
        )

    def shapes(*options):
        nodes = [node for graph in json.loads(tfshape("infer", *options).stdout)["graphs"] for node in graph["nodes"]]
        return {node["op"]: [output["shape"] for output in node["outputs"]] for node in nodes}

    assert shapes()["Neg"] == [None]
    known = shapes("--op-library", library)
    assert (known["TwiceRows"], known["Neg"]) == ([[10, 3], []], [[10, 3]])
    refused = tfshape("verify")
    assert refused.returncode == 2 and "--op-library" in refused.stderr
    summary = json.loads(tfshape("verify", "--op-library", library).stdout)["summary"]
    assert summary["contradictions"] == 0 and summary["determined"] == summary["tensors"] >= 3
