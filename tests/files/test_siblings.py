import subprocess

import pytest

from tests.files.samples import saved_model, write, zipped
from tfshape.files.reader import parse_model, read_model
from tfshape.files.revisions import locate

FILES = {"m/saved_model.pb": saved_model().SerializeToString(), "m/assets/words.txt": b"one\ntwo\n"}


@pytest.mark.parametrize("place", ["folder", "archive", "revision"])
def test_a_model_knows_the_files_beside_it(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, data in FILES.items():
        write(tmp_path / name, data)
    if place == "revision":
        subprocess.run("git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm m", shell=True)
        stored = locate("HEAD", "m")
        with stored.open() as file:
            siblings = stored.model(file).siblings
    else:
        siblings = (read_model("m") if place == "folder" else parse_model(zipped(FILES), "m.zip")).siblings
    assert (siblings.graph_file, siblings.names()) == ("saved_model.pb", ["assets", "saved_model.pb"])
    assert (siblings.size("assets/words.txt"), siblings.size("assets"), siblings.read("absent", 9)) == (8, None, None)
    assert siblings.read("assets/words.txt", 3) == b"one"
