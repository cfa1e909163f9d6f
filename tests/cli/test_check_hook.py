"""The hook `tfshape-check`, when a commit touches only the files beside a graph, or a link to a model."""

import os
import shutil

import pytest

from tests.cli.commands import FAULTY, LIST_FAULTS, TAGGER, document, found, make, run, scratch  # noqa: F401
from tests.cli.test_pre_commit import git, pre_commit, repository, staged, use_installed_hook  # noqa: F401

DATA = "tagger/variables/variables.data-00000-of-00001"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"


@pytest.fixture(autouse=True)
def committed(repository):  # noqa: F811
    use_installed_hook()
    shutil.copytree(TAGGER, "tagger")
    make({"old/faulty.pbtxt": FAULTY})  # no commit below concerns it
    git("add", ".")
    git("commit", "-m", "Start")


def test_a_staged_checkpoint_file_checks_its_model():
    make({DATA: "short"})
    assert "has 5 bytes" in staged(status=1)


def test_a_deleted_checkpoint_file_checks_its_model():
    git("rm", DATA)
    assert "data-00000-of-00001 is missing" in staged(status=1)
    git("commit", "-m", "Lose the weights")
    assert "is missing" in pre_commit("run", "--from-ref", "HEAD~", "--to-ref", "HEAD", status=1)


def test_links_to_models_are_checked(tmp_path):
    shutil.copytree(LIST_FAULTS, tmp_path / "outside")
    os.symlink(tmp_path / "outside", "current")
    os.symlink("old/faulty.pbtxt", "latest.pbtxt")
    assert "Checked 2 models: 3 errors." in staged(status=1)


@pytest.mark.slow
def test_pointers_and_other_projects_assets_pass():
    make({DATA: POINTER, "tagger/fingerprint.pb": POINTER, "web/assets/logo.png": POINTER, "web/assets/.keep": ""})
    assert "no findings. Its variables are not there" in staged()


def test_a_commit_that_leaves_no_model_to_check_passes():
    assert run("check", "--hook").stdout == "No model was checked.\n"
    git("rm", "-r", "tagger")
    assert run("check", "--hook").stdout == "No model was checked.\n"


@pytest.mark.parametrize("name", ["assets/words.txt", "assets/a/b.pbtxt", "assets.extra/tf_serving_warmup_requests"])
def test_a_sibling_stands_for_its_model_unless_that_is_excluded(name):
    make({f"tagger/{name}": ""})
    assert [model["path"] for model in document("check", "--hook", f"tagger/{name}")["models"]] == ["tagger"]
    make({"tfshape.toml": "exclude = ['tagger']"})
    assert document("check", "--hook", f"tagger/{name}")["models"] == []


def test_siblings_are_read_from_a_revision():
    for content in ("short", POINTER):
        make({DATA: content})
        git("commit", "-am", "Change the weights")
    assert found("HEAD~2:tagger", "--target", "serving", status=0) == []
    assert found("HEAD~:tagger") == [("HEAD~:tagger", "checkpoint-damaged")]
    assert document("check", "HEAD:tagger")["models"][0]["unchecked"] == ["variables"]
