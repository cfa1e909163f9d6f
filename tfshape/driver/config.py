"""A project's settings: `tfshape.toml`, or `[tool.tfshape]` in `pyproject.toml`. They never name code to load."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from tfshape.driver.session import CodeToggle, Settings
from tfshape.engine.options import GivenDims
from tfshape.files.discovery import relative_path
from tfshape.model.names import matches
from tfshape.types.findings import TfshapeError

SHARED_FILE = "pyproject.toml"
CONFIG_FILES = ("tfshape.toml", SHARED_FILE)  # in order of preference


class Override(NamedTuple):
    models: tuple[str, ...] = ()  # globs; none means every model
    code_toggles: tuple[CodeToggle, ...] = ()
    targets: tuple[str, ...] | None = None
    strict: bool | None = None
    inputs: tuple[tuple[str, GivenDims], ...] = ()


class Config(NamedTuple):
    file: str | None = None  # absolute
    paths: tuple[str, ...] = ()  # these, the globs and the baseline are relative to the file's folder
    exclude: tuple[str, ...] = ()
    baseline: str | None = None
    overrides: tuple[Override, ...] = ()  # the first holds the top-level keys

    @property
    def folder(self) -> str:
        return os.path.dirname(self.file) if self.file else os.curdir

    def resolve(self, path: str) -> str:
        """A path in the config, as seen from the current folder."""
        return relative_path(os.path.join(self.folder, path))

    def excludes(self, model: str) -> bool:
        return bool(self.exclude) and self._covers(self.exclude, model)

    def settings_for(self, model: str, flags: Settings, strict: bool | None = None) -> Settings:
        """Later overrides win over earlier ones, and the flags over all. `strict` is None if no flag says."""
        applied = [each for each in self.overrides if not each.models or self._covers(each.models, model)]
        inputs = dict(given for each in applied for given in each.inputs) | dict(flags.options.inputs)
        targets = [each.targets for each in applied if each.targets is not None]
        stricts = [choice for choice in (*(each.strict for each in applied), strict) if choice is not None]
        return flags._replace(
            options=flags.options._replace(inputs=tuple(inputs.items())),
            code_toggles=(*(toggle for each in applied for toggle in each.code_toggles), *flags.code_toggles),
            targets=flags.targets or (targets[-1] if targets else ()),
            strict=stricts[-1] if stricts else flags.strict,
        )

    def _covers(self, globs: tuple[str, ...], model: str) -> bool:
        """A glob covers what it matches and all below. One without a slash matches a name at any depth."""
        parts = relative_path(model, self.folder).split("/")
        if os.path.isdir(model):
            parts.append("saved_model.pb")
        inside = ["/".join(parts[: count + 1]) for count in range(len(parts))]
        for glob in globs:
            plain = glob.replace("\\", "/").rstrip("/")
            candidates = inside if "/" in plain else [part for part in parts if part != os.pardir]
            plain = plain.removeprefix("./").lstrip("/")
            if any(matches(candidate, (plain, plain.replace("**/", ""))) for candidate in candidates):
                return True
        return False


class Configs:
    """Finds the config that is nearest above each model, else the one nearest above the current folder."""

    def __init__(self, named: str | None = None, search: bool = True) -> None:
        self._fixed = read_config(named) if named else None if search else Config()
        if named and self._fixed is None:
            raise TfshapeError(f"{named}: it has no [tool.tfshape] table; add one, or leave out --config")
        self._by_folder: dict[str, Config | None] = {}

    def of(self, path: str) -> Config:
        if self._fixed is not None:
            return self._fixed
        folder = os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))
        return self._nearest(folder) or self._nearest(os.getcwd()) or Config()

    def _nearest(self, folder: str) -> Config | None:
        while True:
            if folder not in self._by_folder:
                files = filter(os.path.isfile, (os.path.join(folder, name) for name in CONFIG_FILES))
                self._by_folder[folder] = next(filter(None, map(read_config, files)), None)
            if self._by_folder[folder] or folder == os.path.dirname(folder):
                return self._by_folder[folder]
            folder = os.path.dirname(folder)


def read_config(file: str) -> Config | None:
    """None for a `pyproject.toml` that says nothing of tfshape."""
    shown = relative_path(file)
    text = read_text(file, shown)
    if os.path.basename(file) == SHARED_FILE and not re.search(r"tool\W+tfshape|\[\s*tool\s*]", text):
        return None  # without loading a TOML parser
    from tfshape.driver.config_parser import parse_config

    try:
        return parse_config(text, os.path.abspath(file))
    except TfshapeError as error:
        raise TfshapeError(f"{shown}: {error}") from None


def read_text(file: str, shown: str) -> str:
    """As editors and shells save it: with a BOM, in UTF-16, or in a Windows code page."""
    try:
        with open(file, "rb") as stream:
            data = stream.read()
    except OSError as error:
        raise TfshapeError(f"{shown}: cannot read it: {error.strerror or error}") from None
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
