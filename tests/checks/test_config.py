import os
import shutil

import pytest

from tests.cli.commands import (
    FAULTY,
    HAZARDOUS,
    SOUND,
    TF1_LOOP,
    adding,
    document,
    found,
    make,
    node,
    refusal,
    run,
    scratch,  # noqa: F401
)


def checked(*paths, status=0):
    return [model["path"] for model in document("check", *paths, status=status)["models"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tfshape.toml", "strict = true"),
        ("tfshape.toml", "[tool.tfshape]\nstrict = true"),
        ("pyproject.toml", "[project]\nname = 'x'\n[tool.tfshape]\nstrict = true"),
        ("pyproject.toml", "[tool]\ntfshape = { strict = true }"),
    ],
)
def test_it_is_found_above_and_flags_win(name, text):
    make({name: text, "a/pyproject.toml": "[tool.other]", "a/b/g.pbtxt": HAZARDOUS})
    os.chdir("a/b")
    run("check", "g.pbtxt", status=1)
    run("check", "g.pbtxt", "--no-strict")
    run("check", "g.pbtxt", "--no-config")


def test_each_model_has_its_nearest_config_unless_one_is_named():
    make({"tfshape.toml": "", "pyproject.toml": "[tool.tfshape]\nignore = '*'", "a.pbtxt": FAULTY})
    make({"team/tfshape.toml": "ignore = ['broadcast-mismatch']", "team/b.pbtxt": FAULTY})
    assert found() == [("a.pbtxt", "broadcast-mismatch")]
    assert found("--config", "team/tfshape.toml", "a.pbtxt", status=0) == []
    assert len(found("--enable", "broadcast-mismatch")) == 2


def test_paths_and_excludes_are_relative_to_the_config():
    make({"tfshape.toml": "paths = ['models', 'extra/*.pbtxt']\nexclude = ['old', 'models/tmp_*']"})
    names = "models/a", "models/deep/old/b", "models/tmp_1/c", "extra/d", "other/e"
    make({f"{name}.pbtxt": SOUND for name in names})
    assert checked() == checked("tfshape.toml") == ["models/a.pbtxt", "extra/d.pbtxt"]
    os.chdir("other")
    assert checked() == ["../models/a.pbtxt", "../extra/d.pbtxt"]
    assert checked(".") == ["e.pbtxt"]


def test_an_excluded_model_is_checked_only_by_hand():
    make({"tfshape.toml": "exclude = 'old'", "old/g.pbtxt": FAULTY})
    assert checked("old/g.pbtxt", status=1) == ["old/g.pbtxt"]
    assert checked("--skip-non-graphs", "old/g.pbtxt") == []
    assert "the config excludes every model" in refusal("check")


def test_codes_are_ignored_by_model_and_node():
    config = "[[overrides]]\nmodels = ['legacy/*']\nnodes = ['debug/*']\nignore = ['broadcast-mismatch']"
    graph = FAULTY + node("debug/sum", "AddV2", "x", "y")
    make({"tfshape.toml": config, "legacy/g.pbtxt": graph, "new.pbtxt": graph})
    places = [(each["path"], each["node"]) for each in document("check", status=1)["findings"]]
    assert places == [("legacy/g.pbtxt", "sum"), ("new.pbtxt", "sum"), ("new.pbtxt", "debug/sum")]


@pytest.mark.parametrize("dims", ["'batch,4'", "['batch', 4]"])
def test_inputs_per_model(dims):
    make({"tfshape.toml": f"[[overrides]]\nmodels = 'a.pbtxt'\ninputs = {{ x = {dims} }}"})
    make({"a.pbtxt": adding(-1, 3), "b.pbtxt": adding(-1, 3)})
    assert found() == [("a.pbtxt", "broadcast-mismatch")]
    assert found("a.pbtxt", "--input", "x=batch,3", status=0) == []
    result = run("infer", "a.pbtxt", status=1)
    assert "x: float32[batch, 4]" in result.stdout and result.stderr == "note: tfshape.toml gives the shape of x\n"
    assert "float32[batch, 4]" in run("why", "a.pbtxt", "x").stdout


def test_targets_come_from_the_config_unless_a_flag_names_others():
    shutil.copy(TF1_LOOP, "g.pb")
    xla, tflite = (document("check", "--target", target, status=1)["findings"] for target in ("xla", "tflite"))
    assert xla != tflite and found(status=0) == []
    make({"tfshape.toml": "targets = ['xla']"})
    assert document("check", status=1)["findings"] == xla
    assert document("check", "--target", "tflite", status=1)["findings"] == tflite


def test_a_flag_wins_over_the_config_under_another_name_of_the_input():
    make({"tfshape.toml": "[[overrides]]\ninputs = { x = 'batch,4' }", "a.pbtxt": adding(-1, 3)})
    assert found("a.pbtxt", "--input", "x:0=batch,3", status=0) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stict = true", "the config has no key stict; did you mean strict?"),
        ("ignore = ['unkown-op']", "there is no code unkown-op; did you mean unknown-op?"),
        ("targets = ['tf-lite']", "there is no target tf-lite; did you mean tflite?"),
        ("strict = 'yes'", "strict must be true or false"),
        ("exclude = [1]", "exclude must be a list of strings"),
        ("strict = ", "it is not valid TOML"),
        ("plugins = ['evil']", "plugins cannot be set here, since a config never loads code"),
        ("inputs = { x = '3' }", "the config has no key inputs; it belongs in one of the [[overrides]]"),
        ("[overrides]\nstrict = true", "overrides must be a list of tables"),
        ("[[overrides]]\nmodel = 'a'", "an override has no key model; did you mean models?"),
        ("[[overrides]]\nnodes = 'a'\nstrict = true", "strict holds for a whole model"),
        ("[[overrides]]\ninputs = { x = '3;4' }", "the input x has the dim '3;4'"),
        ("version = '1'", "it has format '1', but this tfshape reads 1; write version = 1"),
        ("version = 2", "it has format 2, but this tfshape reads 1; upgrade tfshape"),
    ],
)
def test_mistakes(text, cause):
    make({"tfshape.toml": text, "g.pbtxt": SOUND})
    assert refusal("check").startswith(f"tfshape.toml: {cause}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_as_editors_save_it(encoding, newline):
    text = f"[tool.tfshape]{newline}exclude = ['modèle']{newline}"
    make({"pyproject.toml": text.encode(encoding), "modèle/g.pbtxt": FAULTY, "g.pbtxt": SOUND})
    assert checked() == ["g.pbtxt"]


def test_format_1_still_opens():
    with open(os.path.join(os.path.dirname(__file__), "..", "released", "config_1.toml")) as stored:
        make({"tfshape.toml": stored.read(), "known.json": '{"tfshape_baseline": 1, "models": {}}'})
    make({"models/a.pbtxt": adding(-1, 3), "models/b.pbtxt": HAZARDOUS, "models/old/c.pbtxt": FAULTY})
    assert found() == [("models/a.pbtxt", "broadcast-mismatch")]
