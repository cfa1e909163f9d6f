"""Reads models as they are at a git revision.

No revision or path can become an option: git gets object ids, paths after `--`, or names on its standard input.
Paths are relative to the current folder, except in a `REV:PATH` spec.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from tfshape.files.discovery import locate_saved_model
from tfshape.files.reader import read_stream
from tfshape.model.model import Model
from tfshape.model.siblings import Siblings
from tfshape.types.findings import TfshapeError

_SPEC = r"((?:[^:{]|\{[^}]*\})+):(.*)"  # a revision may hold a colon in braces: main@{10:30}


class AbsentAtRevision(TfshapeError):
    """The revision exists, but has no model at that path."""


def split_spec(spec: str) -> tuple[str, str] | None:
    """The revision and path of `REV:PATH`; None for anything else, and for a file that has such a name."""
    if ":" not in spec or os.path.lexists(spec) or os.path.splitdrive(spec)[0] or "://" in spec:
        return None
    match = re.fullmatch(_SPEC, spec, re.DOTALL)
    return (match[1], match[2]) if match else None


class Stored(NamedTuple):
    """A file at a revision: the one that was named, or the graph file of the folder that was."""

    tree: _Tree
    path: str
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.tree.label

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Opens the file as a checkout would write it."""
        import tempfile

        with tempfile.TemporaryFile() as file:  # so that weights stay out of memory
            self.tree.git(*self.tree.checkout_command(self.path), into=file)
            file.seek(0)
            yield file

    def model(self, opened: IO[bytes]) -> Model:
        model = read_stream(opened, self.path, self.label, _RevisionSiblings(self.tree, self.path))
        return model._replace(notes=self.notes + model.notes)


def locate_spec(spec: str) -> Stored:
    """Finds the file that `REV:PATH` names.

    As in git, the PATH of `REV:PATH` starts at the repository's root unless it begins with `./` or `../`; one that is
    not there is also looked for in the current folder.
    """
    revision, path = _parts(spec)
    tree = _Tree(revision, spec)
    return tree.locate(tree.resolve(path))


def locate(revision: str, path: str) -> Stored:
    """What a path of the working tree held at a revision."""
    tree = _Tree(revision, f"{revision}:{path}")
    return tree.locate(tree.from_root(path))


def changed_files(revision: str, paths: Iterable[str] = ()) -> list[str]:
    """The files added, changed or deleted in the working tree since a revision. Untracked ones are not among them."""
    tree = _Tree(revision, revision)
    return tree.listed(("diff", "--name-only", "-z", "--no-renames", "--no-relative", tree.id), paths)


def tracked_files(paths: Iterable[str] = ()) -> list[str]:
    return _Tree("HEAD", "HEAD").listed(("ls-files", "-z"), paths)


def untracked_files(paths: Iterable[str] = ()) -> list[str]:
    """The files that git neither tracks nor ignores."""
    return _Tree("HEAD", "HEAD").listed(("ls-files", "-z", "--others", "--exclude-standard"), paths)


def committed_text(path: str) -> bytes:
    """What a small file of the working tree holds at HEAD."""
    with locate("HEAD", path).open() as file:
        return file.read()


def _parts(spec: str) -> tuple[str, str]:
    match = re.fullmatch(_SPEC, spec, re.DOTALL)
    if match is None:
        raise TfshapeError(f"{spec}: not of the form REV:PATH, such as main:models/tagger")
    return match[1], match[2]


class _Tree:
    """The files of one revision, by path from the repository's root."""

    def __init__(self, revision: str, label: str) -> None:
        self.revision, self.label, self.root = revision, label, os.curdir
        self.root = os.path.realpath(os.fsdecode(self.git("rev-parse", "--show-toplevel").rstrip(b"\r\n")))
        found = self._object(f"{revision}^{{tree}}")
        if found is None and revision != "HEAD":
            raise TfshapeError(f"{label}: git knows no revision {revision}; check its name, or fetch it")
        # Before the first commit, HEAD holds nothing.
        self.id = found[0] if found else self.git("hash-object", "-t", "tree", "--stdin").decode().strip()

    def resolve(self, path: str) -> str:
        if os.path.isabs(path) or path.split("/")[0] in (os.curdir, os.pardir):
            return self.from_root(path)
        from_root = path.replace(os.sep, "/").rstrip("/")
        return from_root if self.entry(from_root) else self.from_root(path)

    def from_root(self, path: str) -> str:
        absolute = os.path.abspath(path)
        for spelling in (absolute, os.path.realpath(absolute)):
            if os.path.join(spelling, "").startswith(os.path.join(self.root, "")):
                return spelling[len(self.root) :].replace(os.sep, "/").strip("/")
        raise TfshapeError(f"{self.label}: {path} is outside the git repository at {self.root}")

    def locate(self, path: str) -> Stored:
        entry = self.entry(path)
        if entry is None:
            raise AbsentAtRevision(f"{self.label}: there is no file {path} at {self.revision}")
        if entry[1] != "tree":
            return Stored(self, path)
        located = locate_saved_model(lambda folder: self.names_in(f"{path}/{folder}".strip("/")))
        if located is None:
            raise AbsentAtRevision(f"{self.label}: that folder holds no saved_model.pb at {self.revision}")
        return Stored(self, f"{path}/{located[0]}".lstrip("/"), located[1])

    def listed(self, command: tuple[str, ...], paths: Iterable[str]) -> list[str]:
        """The files that a git command names at or below these paths, sorted."""
        names = _names(self.git(*command, "--", *(self.from_root(path) or os.curdir for path in paths)))
        return sorted({os.path.relpath(os.path.join(self.root, name)) for name in names})

    def git(self, *arguments: str, given: bytes = b"", into: IO[bytes] | None = None) -> bytes:
        import subprocess

        command = ["git", "--literal-pathspecs", *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.root, input=given, stdout=into or subprocess.PIPE, stderr=subprocess.PIPE
            )
        except OSError as error:
            raise TfshapeError(f"{self.label}: cannot run git ({error.strerror}); is it installed?") from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"exit status {done.returncode}"]
            reason = next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: ")
            raise TfshapeError(f"{self.label}: git failed: {reason}")
        return done.stdout or b""

    def checkout_command(self, path: str) -> tuple[str, ...]:
        entry = self.entry(path)
        if entry is None or entry[1] != "blob":
            raise AbsentAtRevision(f"{self.label}: there is no file {path} at {self.revision}")
        return "cat-file", "--filters", f"--path={path}", entry[0]

    def names_in(self, path: str) -> list[str]:
        entry = self.entry(path)
        return _names(self.git("ls-tree", "-z", "--name-only", entry[0])) if entry and entry[1] == "tree" else []

    def entry(self, path: str) -> tuple[str, str] | None:
        return self._object(f"{self.id}:{path}") if path else (self.id, "tree")

    def _object(self, name: str) -> tuple[str, str] | None:
        """The id and type of the object with this name."""
        if "\n" in name or "\0" in name:
            raise TfshapeError(f"{self.label!r}: git cannot look up a name with a line break or a null character")
        answer = self.git("cat-file", "--batch-check", "--follow-symlinks", given=os.fsencode(name) + b"\n")
        match = re.fullmatch(rb"([0-9a-f]{40,}) (blob|tree) \d+\s*", answer)
        return (match[1].decode(), match[2].decode()) if match else None


class _RevisionSiblings(Siblings):
    def __init__(self, tree: _Tree, graph_path: str) -> None:
        self._tree, self.graph_file = tree, graph_path.rpartition("/")[2]
        self._prefix = graph_path.removesuffix(self.graph_file)

    def size(self, name: str) -> int | None:
        entry = self._tree.entry(self._prefix + name)
        return int(self._tree.git("cat-file", "-s", entry[0])) if entry and entry[1] == "blob" else None

    def read(self, name: str, limit: int) -> bytes | None:
        if self.size(name) is None:
            return None
        with Stored(self._tree, self._prefix + name).open() as file:
            return file.read(limit)

    def names(self, folder: str = "") -> list[str]:
        return sorted(self._tree.names_in((self._prefix + folder).rstrip("/")))


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]
