"""Replaces a file or folder in one step, so that a failure leaves what was there."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from tfshape.types.findings import TfshapeError


def write_file(path: str, data: bytes) -> None:
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(data)


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Yields a path at which to create a file or folder, which takes the place of `path` if the block succeeds.

    A link is written through, a replaced file keeps its permissions, and a file never replaces a folder.
    """
    try:
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            yield path  # a pipe or a device has nothing to lose, and must stay what it is
            return
        target = os.path.realpath(path)
        if not os.path.isdir(os.path.dirname(target)):
            raise TfshapeError(f"{path}: cannot write it, since its folder does not exist")
        workspace = tempfile.mkdtemp(prefix=".tfshape-", dir=os.path.dirname(target))
        draft, previous = os.path.join(workspace, "new"), os.path.join(workspace, "old")
        try:
            yield draft
            if os.path.exists(target) and os.path.isdir(target) != os.path.isdir(draft):
                kind = "folder" if os.path.isdir(target) else "file"
                raise TfshapeError(f"{path}: a {kind} of that name is in the way; choose another name")
            _swap(draft, target, previous)
        finally:
            if os.path.exists(target) or not os.path.exists(previous):  # else it holds the only copy
                shutil.rmtree(workspace, ignore_errors=True)
    except OSError as error:
        raise TfshapeError(f"{path}: cannot write it: {error.strerror or error}") from None


def _swap(draft: str, target: str, previous: str) -> None:
    if os.path.isfile(draft):
        with open(draft, "rb+") as file:
            os.fsync(file.fileno())
    if os.path.exists(target):
        shutil.copymode(target, draft)
    if not os.path.isdir(target):
        os.replace(draft, target)
        return
    try:  # no portable call swaps two folders
        os.rename(target, previous)
        os.rename(draft, target)
    finally:
        if not os.path.exists(target):
            os.rename(previous, target)
