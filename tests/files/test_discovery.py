import os

from tests.files.samples import write
from tfshape.files.discovery import find_models, model_root


def test_finds_each_model_once_and_skips_tool_folders(tmp_path, monkeypatch):
    models = ["b/saved_model.pb", "b/frozen.pb", "a/G.PBTXT", "a/m.ckpt.meta", "a/g.pb.gz", "s/2/saved_model.pbtxt"]
    others = ["b/fingerprint.pb", "b/debug/saved_model_debug_info.pb", "b/assets/labels.pbtxt", "a/notes.txt"]
    others += [".git/x.pb", "env/pyvenv.cfg", "env/lib/x.pb", "a/node_modules/x.pb", "a/._g.pb"]
    for name in models + others:
        write(tmp_path / name, b"")
    os.symlink("..", tmp_path / "a/up")
    os.symlink("s/2", tmp_path / "latest")
    os.symlink("b/frozen.pb", tmp_path / "alias.pb")
    os.symlink("loop", tmp_path / "loop")
    monkeypatch.chdir(tmp_path)
    assert list(find_models(".")) == ["a/G.PBTXT", "a/g.pb.gz", "a/m.ckpt.meta", "b", "b/frozen.pb", "s/2"]
    assert list(find_models("latest")) == ["latest"]
    assert list(find_models("env")) == ["env/lib/x.pb"]


def test_follows_a_link_to_models_elsewhere(tmp_path):
    write(tmp_path / "store/g.pb", b"")
    (tmp_path / "project").mkdir()
    os.symlink("../store", tmp_path / "project/models")
    assert list(find_models(str(tmp_path / "project"))) == [str(tmp_path / "project/models/g.pb")]


def test_model_root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert model_root("m/saved_model.pb") == model_root("m/saved_model.pbtxt") == "m"
    assert model_root("saved_model.pb") == "."
    assert model_root("m/fingerprint.pb") == "m/fingerprint.pb"
    write(tmp_path / "m/saved_model.pb", b"")
    assert model_root("m/saved_model.pbtxt") == "m/saved_model.pbtxt"
