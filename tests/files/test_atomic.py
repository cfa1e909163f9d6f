import os
from pathlib import Path

import pytest

from tests.files.samples import write
from tfshape.files.atomic import replacing, write_file
from tfshape.types.findings import TfshapeError


def test_a_file_keeps_its_permissions_and_links(tmp_path):
    os.chmod(write(tmp_path / "file", "old"), 0o640)
    os.symlink("file", tmp_path / "link")
    write_file(str(tmp_path / "link"), b"new")
    assert (tmp_path / "file").read_text() == "new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["file", "link"]


def test_a_folder_is_replaced_whole(tmp_path):
    write(tmp_path / "out/old", "old")
    with replacing(str(tmp_path / "out")) as draft:
        write(Path(draft) / "new", "new")
    assert os.listdir(tmp_path / "out") == ["new"]
    assert os.listdir(tmp_path) == ["out"]


def test_a_failure_leaves_what_was_there(tmp_path):
    path = write(tmp_path / "file", "old")
    with pytest.raises(TfshapeError, match="No space"), replacing(path) as draft:
        write(Path(draft), "half")
        raise OSError(28, "No space left on device")
    assert (tmp_path / "file").read_text() == "old"
    assert os.listdir(tmp_path) == ["file"]


def test_a_failed_swap_puts_the_folder_back(tmp_path, monkeypatch):
    def rename(source, target, real=os.rename):
        if os.path.basename(source) == "new":
            raise OSError(5, "Input/output error")
        real(source, target)

    write(tmp_path / "out/old", "old")
    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(TfshapeError, match="Input/output"), replacing(str(tmp_path / "out")) as draft:
        os.mkdir(draft)
    assert os.listdir(tmp_path / "out") == ["old"]


def test_refusals(tmp_path):
    write(tmp_path / "folder/kept", "")
    with pytest.raises(TfshapeError, match="a folder of that name"):
        write_file(str(tmp_path / "folder"), b"")
    with pytest.raises(TfshapeError, match="folder does not exist"):
        write_file(str(tmp_path / "none/file"), b"")
    assert os.listdir(tmp_path / "folder") == ["kept"]
