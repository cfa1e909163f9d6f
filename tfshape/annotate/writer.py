"""Writes a copy of a model with shapes in it. The model stays as it is, and a failure leaves nothing behind."""

from __future__ import annotations

import gzip
import io
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO

from tfshape.annotate.edits import edited, transcoded
from tfshape.annotate.placement import Annotations, as_edits
from tfshape.files.atomic import inherited_descriptor, replacing, write_file
from tfshape.files.content import Content, read_content
from tfshape.files.discovery import (
    FINGERPRINT_FILE,
    SAVED_MODEL_FILES,
    is_candidate,
    is_special,
    saved_model_file,
    some_of,
)
from tfshape.files.overwriting import is_within, refuse_overwriting
from tfshape.files.reader import build_model
from tfshape.files.skim import without_weights
from tfshape.files.sources import open_path
from tfshape.files.streams import Source
from tfshape.model.model import Model
from tfshape.types.findings import TfshapeError

_Files = dict[str, Callable[[], IO[bytes]] | None]  # by relative path; None for a folder
_NOT_COPIED = (*SAVED_MODEL_FILES, FINGERPRINT_FILE)  # the fingerprint is a hash of the graph as it was
_IS_TEXT = {".pb": False, ".meta": False, ".pbtxt": True, ".pbtext": True}


def write_annotated(path: str, out: str, annotate: Callable[[Model], Sequence[Annotations]]) -> list[str]:
    """Writes an annotated copy of a model.

    `annotate` gives the annotations of each MetaGraph. Returns notes for the user. A SavedModel's copy is a folder,
    unless `out` is named like a graph file.
    """
    if not out:
        raise TfshapeError("--output is empty; name a file or a folder")
    if out.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")):
        raise TfshapeError(f"{out}: annotate writes no archives; name a folder or a graph file")
    with open_path(path) as source:
        in_folder = os.path.basename(source.name) in SAVED_MODEL_FILES
        as_folder = in_folder and not (is_candidate(out) or is_special(out) or inherited_descriptor(out))
        _protect_input(path, source, out, in_folder)
        content = read_content(source, path, keep_weights=True)
        light = content.data if content.is_text else without_weights(io.BytesIO(content.data), content.kind)
        model = build_model(content._replace(data=light), path)
        content = edited(content, as_edits(model.kind, model.meta_graphs, annotate(model)))
        notes = [*source.notes, *model.notes]
        if as_folder:
            _write_folder(out, content, dict(_companions(source)))
        else:
            write_file(out, _as_named(content, out))
            if in_folder:
                notes.append("wrote only the graph; for a copy with the variables and assets, name a folder")
        return notes


def _protect_input(path: str, source: Source, out: str, in_folder: bool) -> None:
    file = path if source.archive else source.name
    if out == "-":
        return
    if path != "-":
        own = [path, file, *([os.path.dirname(file) or os.curdir] if in_folder and not source.archive else [])]
        if any(is_within(out, place) or is_within(place, out) for place in own if os.path.exists(place)):
            raise TfshapeError(f"{out}: writing there would change {path} itself; name a place outside it")
    refuse_overwriting(out, [path], is_graph=True)


def _as_named(content: Content, out: str) -> bytes:
    suffix = os.path.splitext(out.lower().removesuffix(".gz"))[1]
    if _IS_TEXT.get(suffix, content.is_text) != content.is_text:
        converted = transcoded(content)
        if converted is None:
            form, fitting = ("binary", ".pbtxt") if content.is_text else ("text", ".pb")
            raise TfshapeError(f"{out}: {form} would lose fields from a newer TensorFlow; end the name in {fitting}")
        content = converted
    return gzip.compress(content.data, compresslevel=6, mtime=0) if out.lower().endswith(".gz") else content.data


def _companions(source: Source) -> Iterator[tuple[str, Callable[[], IO[bytes]] | None]]:
    """All that lies in the SavedModel's folder beside its graph."""
    folder = source.name.removesuffix(os.path.basename(source.name))
    if source.archive is not None:
        for name in source.archive.names:
            if name.startswith(folder) and name.removeprefix(folder) not in _NOT_COPIED:
                yield name.removeprefix(folder), partial(source.archive.open, name)
        return
    pending = [""]
    while pending:
        parent = pending.pop()
        for name in sorted(os.listdir(folder + parent or os.curdir)):
            relative = os.path.join(parent, name)
            if os.path.isdir(folder + relative):
                if not is_within(folder + parent or os.curdir, folder + relative):  # a link back up
                    pending.append(relative)
                    yield relative, None
            elif relative not in _NOT_COPIED:
                yield relative, partial(_open_regular, folder + relative)


def _open_regular(path: str) -> IO[bytes]:
    if not os.path.isfile(path):
        raise TfshapeError(f"{path}: a broken link or a special file, which cannot be copied; restore or remove it")
    return open(path, "rb")


def _write_folder(out: str, content: Content, files: _Files) -> None:
    if os.path.isdir(out) and (present := os.listdir(out)):
        expected = {*_NOT_COPIED, "variables", "assets", *(name.split("/")[0] for name in files)}
        if foreign := sorted(set(present) - expected if saved_model_file(present) else present):
            raise TfshapeError(f"{out}: replacing this folder would delete {some_of(foreign)}; name a new one")
    with replacing(out) as draft:
        os.mkdir(draft)
        with open(os.path.join(draft, "saved_model.pbtxt" if content.is_text else "saved_model.pb"), "wb") as graph:
            graph.write(content.data)
        for name, open_file in files.items():
            target = os.path.join(draft, name)
            os.makedirs(os.path.dirname(target) if open_file else target, exist_ok=True)
            if open_file:
                with open_file() as original, open(target, "wb") as copy:
                    shutil.copyfileobj(original, copy)
