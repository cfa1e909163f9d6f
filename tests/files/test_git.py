import os
import subprocess

import pytest

from tests.files.samples import TEXT, graph_def, node_names, saved_model, write
from tfshape.driver import revision_range
from tfshape.files.git import tracked_files, untracked_files
from tfshape.files.revisions import AbsentAtRevision, locate, locate_spec, split_spec
from tfshape.types.findings import TfshapeError


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True).stdout


def read(stored):
    with stored.open() as file:
        return stored.model(file)


def changed_files(revision):
    return revision_range.changed_files(*revision_range.range_against(revision).parents, None, lambda path: True).files


def read_revision(spec):
    return read(locate_spec(spec))


def commit():
    git("add", ".")
    git("commit", "-m", "models")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    git("init", "-b", "main")
    return tmp_path


def test_reads_files_folders_versions_and_links(repository, monkeypatch):
    write(repository / "m/é [1].pb", graph_def("file"))
    write(repository / "m/s/9/saved_model.pb", saved_model("nine"))
    write(repository / "m/s/10/saved_model.pb", saved_model("ten"))
    os.symlink("s/9", repository / "m/pinned")
    commit()
    write(repository / "m/é [1].pb", graph_def("edited"))
    assert node_names(read_revision("main:m/é [1].pb")) == ["x", "file"]
    assert node_names(read_revision("HEAD:m/pinned/")) == ["x", "nine"]
    newest = read_revision("main:m/s")
    assert (newest.path, node_names(newest), len(newest.notes)) == ("main:m/s", ["x", "ten"], 1)
    monkeypatch.chdir("m")
    for spec in ("main:m/s/9", "main:./s/9", "main:s/9", "main:../m/s/9", f"main:{repository}/m/s/9"):
        assert node_names(read_revision(spec)) == ["x", "nine"]
    assert node_names(read(locate("main", "s/9"))) == ["x", "nine"]


def test_goes_through_the_filters_of_a_checkout(repository):
    git("config", "filter.store.clean", "tr a-z n-za-m")
    git("config", "filter.store.smudge", "tr a-z n-za-m")
    write(repository / ".gitattributes", "*.pbtxt filter=store\n")
    write(repository / "m/g.pbtxt", TEXT)
    commit()
    assert git("cat-file", "blob", "main:m/g.pbtxt") != TEXT.encode()
    with locate("main", "m/g.pbtxt").open() as file:
        assert file.read() == TEXT.encode()
    assert node_names(read_revision("main:m/g.pbtxt")) == ["x", "y"]


def test_an_absent_model_differs_from_an_unknown_revision(repository):
    write(repository / "m/g.pb", graph_def())
    with pytest.raises(AbsentAtRevision):
        read_revision("HEAD:m/g.pb")
    assert (changed_files("HEAD"), untracked_files(), tracked_files()) == ([], ["m/g.pb"], [])
    commit()
    for spec in ("main:other.pb", "main:m"):
        with pytest.raises(AbsentAtRevision):
            read_revision(spec)
    with pytest.raises(TfshapeError, match="no revision mian") as caught:
        read_revision("mian:m/g.pb")
    assert not isinstance(caught.value, AbsentAtRevision)
    with pytest.raises(TfshapeError, match="outside the git repository"):
        locate("main", "../g.pb")


def test_nothing_becomes_an_option(repository):
    write(repository / "--output=path", graph_def())
    commit()
    assert node_names(read_revision("main:--output=path")) == ["x", "y"]
    assert untracked_files(["--output=made"]) == []
    with pytest.raises(TfshapeError, match="no revision"):
        changed_files("--output=made")
    assert sorted(os.listdir()) == ["--output=path", ".git"]


def test_changed_files(repository, monkeypatch):
    for name in ("a/same.pb", "a/edited.pb", "b/deleted.pb"):
        write(repository / name, name)
    commit()
    write(repository / "a/edited.pb", "edited")
    write(repository / "a/new.pb", "new")
    git("add", "a/new.pb")
    os.remove("b/deleted.pb")
    monkeypatch.chdir("a")
    assert changed_files("main") == ["../b/deleted.pb", "edited.pb", "new.pb"]


def test_split_spec(repository):
    write(repository / "run:1", "")
    assert split_spec("main@{10:30}:a:b") == ("main@{10:30}", "a:b")
    assert [split_spec(spec) for spec in ("run:1", "plain", "gs://bucket/model")] == [None] * 3
