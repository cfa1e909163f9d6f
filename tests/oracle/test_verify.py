import json
import shutil
import sys

import pytest
import tensorflow as tf
from click.testing import CliRunner

from tfshape.cli.main import main
from tfshape.rules import registry
from tfshape.types.compare import equal

ROWS = tf.TensorSpec([None, 3], name="x")


def verify(path, *options, status=0):
    result = CliRunner().invoke(main, ["verify", str(path), *options], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(path, *options, status=0):
    return json.loads(verify(path, "--format", "json", *options, status=status).stdout)


def frozen(folder, function, *specs):
    graph = tf.function(function, autograph=False).get_concrete_function(*specs).graph
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "graph.pb"


@pytest.fixture(scope="module")
def looping(tmp_path_factory):
    """A branch in a loop in a call, which fills a list and reads a variable."""
    module, folder = tf.Module(), tmp_path_factory.mktemp("looping")
    module.kernel = tf.Variable(tf.ones([3, 4]))

    def widened(row):
        return tf.cond(row[0] >= 0, lambda: tf.tanh(tf.tile(row, [2])), lambda: tf.zeros([8]))

    module.serve = tf.function(lambda x: tf.map_fn(widened, x @ module.kernel), [ROWS], autograph=False)
    tf.saved_model.save(module, str(folder), module.serve)
    return folder


@pytest.fixture
def sabotage(monkeypatch):
    """Passes what an op's rule returns through a function."""

    def replace(name, change):
        rule = registry.find_rule(name)
        monkeypatch.setitem(registry._rules, name, lambda op: change(op, rule(op)))

    return replace


def test_a_sound_analysis_is_confirmed_at_several_sizes(looping):
    found = report(looping)
    summary = found["summary"]
    assert found["contradictions"] == found["notes"] == []
    assert len({run["sizes"]["x_0"] for run in found["runs"] if run["failure"] is None}) == summary["runs"] == 3
    assert summary["tensors"] > summary["tensors_in_functions"] > 30
    assert summary["lists"] >= 3


def test_a_wrong_shape_in_a_branch_in_a_loop_is_caught(looping, sabotage):
    sabotage("Tanh", lambda op, _: (7,))
    wrong = next(c for c in report(looping, "--recorded", "ignore", status=1)["contradictions"] if c["op"] == "Tanh")
    assert (wrong["what"], wrong["inferred"], wrong["actual"]) == ("shape", "[7]", "[8]")
    assert "cond_true" in wrong["function"] and wrong["node"].endswith("Tanh")
    assert "contradiction: the shape of output 0 is [8], not [7]" in verify(looping, status=1).stdout


def test_a_wrong_list_length_is_caught(looping, sabotage):
    sabotage("TensorListFromTensor", lambda op, out: out._replace(handle=out.handle.resized(out.handle.length + 1)))
    found = report(looping, status=1)["contradictions"]
    assert ("TensorListFromTensor", "length", "x_0 + 1") in {(c["op"], c["what"], c["inferred"]) for c in found}


def test_a_wrong_item_is_caught(looping, sabotage):
    def narrowed(op, out):
        return out._replace(handle=out.handle._replace(item=out.handle.item._replace(shape=(2,))))

    sabotage("TensorListFromTensor", narrowed)
    assert ("item", "[2]", "[4]") in {
        (c["what"], c["inferred"], c["actual"]) for c in report(looping, status=1)["contradictions"]
    }


def test_a_false_requirement_is_caught_by_breaking_it(looping, sabotage):
    def demanding(op, out):
        op.require(equal(op.shape(0)[0] % 2, 0), "an odd batch")
        return out

    sabotage("MatMul", demanding)
    (wrong,) = report(looping, status=1)["contradictions"]
    assert (wrong["op"], wrong["what"], wrong["sizes"]["x_0"] % 2) == ("MatMul", "requirement", 1)


def test_a_data_dependent_size_must_be_the_same_wherever_it_appears(tmp_path, sabotage):
    path = frozen(tmp_path, lambda x: tf.negative(tf.where(x > 0.5)), ROWS)
    assert report(path)["contradictions"] == []
    sabotage("Neg", lambda op, _: (op.shape(0)[0] + 1, 2))
    assert "Neg" in {wrong["op"] for wrong in report(path, status=1)["contradictions"]}


def test_sizes_satisfy_the_requirements(tmp_path):
    path = frozen(
        tmp_path, lambda x, y: tf.reshape(tf.concat([x, y], 1)[:, 0], [-1, 7]), ROWS, tf.TensorSpec([None, 2], name="y")
    )
    runs = report(path)["runs"]
    assert all((run["failure"] is None) == (run["breaks"] is None) for run in runs)
    assert all(run["sizes"]["x_0"] == run["sizes"]["y_0"] for run in runs if not run["breaks"])
    assert any(run["breaks"] for run in runs)


def test_a_saved_model_without_weights_gets_made_up_ones(looping, tmp_path):
    shutil.copy(looping / "saved_model.pb", tmp_path)
    found = report(tmp_path)
    assert found["summary"]["runs"] == 3
    assert "made-up values" in found["notes"][0]


def test_a_tf1_graph_runs_without_its_saver(tmp_path):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default():
            rows = v1.placeholder(tf.float32, [None, 3], "x") * v1.Variable(tf.ones([3]), use_resource=False)
            tf.scan(tf.add, rows)
            v1.train.Saver().export_meta_graph(str(tmp_path / "model.meta"))
    finally:
        v1.enable_control_flow_v2()
    assert report(tmp_path / "model.meta")["summary"]["tensors"] > 30
    assert [file.name for file in tmp_path.iterdir()] == ["model.meta"]


def test_a_file_op_is_refused_unless_allowed(tmp_path):
    target = tmp_path / "written.txt"

    def write():
        tf.io.write_file(str(target), "text")
        return tf.constant(1)

    path = frozen(tmp_path, lambda x: tf.cond(tf.size(x) > 0, write, lambda: tf.constant(0)), ROWS)
    message = verify(path, status=2).stderr
    assert "(WriteFile) reads or writes files" in message and "--allow-side-effects" in message
    assert not target.exists()
    verify(path, "--allow-side-effects")
    assert target.read_text() == "text"


def test_a_python_callback_is_refused(tmp_path):
    path = frozen(tmp_path, lambda x: tf.numpy_function(abs, [x], tf.float32), ROWS)
    assert "calls Python code" in verify(path, status=2).stderr


def test_an_unknown_rank_is_guessed_or_else_asked_for(tmp_path):
    path = frozen(tmp_path, lambda x: x[0] + 1, tf.TensorSpec(None, name="x"))
    assert report(path)["summary"]["runs"] == 1
    path = frozen(tmp_path, lambda x: x[0, 0, 0], tf.TensorSpec(None, name="x"))
    assert "--input x=DIMS" in verify(path, status=2).stderr
    assert set(report(path, "--input", "x=batch,2,2")["runs"][0]["sizes"]) == {"batch"}


def test_a_model_that_never_runs_is_no_success(tmp_path):
    path = frozen(tmp_path, lambda x: tf.debugging.check_numerics(x / 0, "not finite"), ROWS)
    assert "could not be run on made-up inputs: not finite" in verify(path, status=2).stderr


def test_without_tensorflow_it_says_how_to_install_it(looping, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert "pip install 'tfshape[tensorflow]'" in verify(looping, status=2).stderr


def test_the_help_warns_that_the_model_is_executed():
    assert "executes the model" in verify("--help").stdout.lower()
