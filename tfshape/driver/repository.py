"""Compares the models of a working tree with those of a git revision."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tfshape.diff.changes import Change, DiffResult
from tfshape.diff.compare import compare
from tfshape.diff.description import Description
from tfshape.diff.snapshot import SUFFIX
from tfshape.driver.diff_inputs import from_revision, load, selected
from tfshape.driver.session import Request
from tfshape.files import git
from tfshape.files.discovery import graph_file, is_candidate, model_root
from tfshape.files.reader import NotAGraph
from tfshape.types.findings import TfshapeError

_OTHER_FILES_OF_A_MODEL = ("fingerprint.pb", "keras_metadata.pb", "saved_model_debug_info.pb", "tfhub_module.pb")


class Compared(NamedTuple):
    path: str
    result: DiffResult | None  # None if it could not be compared
    state: Literal["changed", "added", "removed"] = "changed"
    failure: str | None = None
    notes: tuple[str, ...] = ()


def models_among(files: Iterable[str], named: Sequence[str] = (), snapshots: bool = True) -> list[str]:
    """The models that these files belong to. A file that the user named counts whatever it is called."""
    given = {os.path.relpath(path) for path in named}
    return sorted(
        {
            model_root(file)
            for file in files
            if file in given
            or (snapshots and file.endswith(SUFFIX))
            or (is_candidate(file) and os.path.basename(file) not in _OTHER_FILES_OF_A_MODEL)
        }
    )


def changed_models(revision: str, paths: Sequence[str], request: Request, is_hook: bool) -> Iterator[Compared]:
    """Compares each model that differs from the revision.

    A hook looks at what is committed, and lets a commit repair a model that could not be read.
    """
    files = git.changed_files(revision, paths) + ([] if is_hook else git.untracked_files(paths))
    for path in paths:
        if not os.path.lexists(path) and not git.changed_files(revision, [path]):
            raise TfshapeError(f"{path}: there is no such file or folder, here or at {revision}")
    outcomes: dict[str, object] = {}
    for path in models_among(files, paths):  # sorted, so a model comes before its snapshot
        try:
            compared = _compared(revision, path, request, is_hook)
        except TfshapeError as error:
            yield Compared(path, None, failure=str(error))
            continue
        if compared and (result := compared.result) is not None:
            outcome = compared.state, result.verdict, result.undecided
            if outcomes.get(path.removesuffix(SUFFIX)) != outcome:  # else the snapshot only repeats its model
                yield compared
            outcomes[path] = outcome


def _compared(revision: str, path: str, request: Request, is_hook: bool) -> Compared | None:
    old: Description | None = None
    notes: tuple[str, ...] = ()
    try:
        old = from_revision(git.locate(revision, path), request.options)
    except (git.AbsentAtRevision, NotAGraph):
        pass
    except TfshapeError as error:
        if not is_hook:
            raise
        notes = (f"{error}; so {path} counts as new",)
    if not os.path.isfile(graph_file(path)):
        return old and _whole(path, "removed", notes)
    try:
        new = load(os.path.join(os.curdir, path) if path == "-" else path, request.options)
    except NotAGraph:
        if old is None:
            return None
        raise
    if old is None:
        return _whole(path, "added", notes)
    return Compared(path, compare(*selected(old, new, request)), notes=old.notes + new.notes)


def _whole(path: str, state: Literal["added", "removed"], notes: tuple[str, ...]) -> Compared:
    change = Change("interface", f"model-{state}", path, f"the model is {state}", breaking=state == "removed")
    return Compared(path, DiffResult((change,)), state, notes=notes)
