import json
import os
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

from tests.cli.commands import (
    FAULTY,
    HAZARDOUS,
    LIST_FAULTS,
    SOUND,
    adding,
    document,
    found,
    make,
    node,
    refusal,
    run,
    scratch,  # noqa: F401
)


def accept(*paths):
    return run("check", *paths, "--write-baseline", "known.json")


def stored_models():
    return list(json.loads(Path("known.json").read_text())["models"])


def test_only_new_findings_are_reported():
    make({"a.pbtxt": FAULTY, "b.pbtxt": HAZARDOUS})
    assert accept().stderr == "note: wrote 2 findings to known.json\n"
    assert run("check", "--strict", "--baseline", "known.json").stdout.endswith("The baseline hides 2 findings.\n")
    make({"a.pbtxt": FAULTY + node("other", "Mul", "x", "y"), "c.pbtxt": FAULTY})
    new = document("check", "--baseline", "known.json", status=1)["findings"]
    assert [(each["path"], each["node"]) for each in new] == [("a.pbtxt", "other"), ("c.pbtxt", "sum")]


def test_an_entry_excuses_one_finding():
    make({"g.pbtxt": adding(3, 5, "add")})
    accept()
    make({"g.pbtxt": adding(3, 5, "add") + node("add_1", "AddV2", "x", "y")})
    assert found("--baseline", "known.json") == [("g.pbtxt", "broadcast-mismatch")]


def test_entries_survive_a_re_export():
    def export():
        @tf.function(input_signature=[tf.TensorSpec([None, None])], autograph=False)
        def collect(rows):
            start = 0, tf.TensorArray(tf.float32, 2, element_shape=[3])
            return tf.while_loop(lambda i, _: i < 2, lambda i, a: (i + 1, a.write(i, rows[i])), start)[1].stack()

        module = tf.Module()
        module.serve = tf.function(lambda x: collect(x), input_signature=[tf.TensorSpec([2, 5])], autograph=False)
        tf.saved_model.save(module, "m", module.serve)
        return [each["function"] for each in document("check", "m", status=1)["findings"]]

    before = export()
    accept()
    assert export() != before
    assert found("--baseline", "known.json", status=0) == []


def test_it_holds_from_any_folder_and_through_the_config():
    shutil.copytree(LIST_FAULTS, "models/m")
    make({"tfshape.toml": "baseline = 'known.json'"})
    assert "make it with --write-baseline known.json" in refusal("check")
    accept()
    os.chdir("models/m")
    assert document("check", "saved_model.pb")["summary"]["in_baseline"] == 2


def test_a_fixed_finding_is_pointed_out():
    make({"g.pbtxt": FAULTY})
    accept()
    make({"g.pbtxt": SOUND})
    assert "g.pbtxt: 1 entry of the baseline matches nothing" in run("check", "--baseline", "known.json").stderr


def test_writing_keeps_the_entries_of_models_that_were_not_checked():
    make({"a.pbtxt": FAULTY, "b.pbtxt": FAULTY, "c.pbtxt": FAULTY, "d.pbtxt": FAULTY})
    accept()
    make({"a.pbtxt": SOUND, "b.pbtxt": FAULTY[:-20]})
    os.remove("c.pbtxt")
    run("check", "a.pbtxt", "b.pbtxt", "--write-baseline", "known.json", status=2)
    assert stored_models() == ["b.pbtxt", "d.pbtxt"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "a package"}', "not a baseline"),
        ("<<<<<<< HEAD", "not a baseline, or a damaged one (line 1"),
        ('{"tfshape_baseline": 1, "models": {"g": [3]}}', "not a baseline"),
        ('{"tfshape_baseline": 2}', "the baseline has format 2"),
    ],
)
def test_another_file_is_neither_read_nor_replaced(text, cause):
    make({"g.pbtxt": FAULTY, "known.json": text})
    for flag in ("--baseline", "--write-baseline"):
        assert refusal("check", flag, "known.json").startswith(f"known.json: {cause}")
    assert Path("known.json").read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_still_opens(encoding):
    shutil.copytree(LIST_FAULTS, "list_faults")
    make({"known.json": (Path(__file__).parents[1] / "released" / "baseline_1.json").read_text().encode(encoding)})
    assert document("check", "--baseline", "known.json")["summary"]["in_baseline"] == 2
