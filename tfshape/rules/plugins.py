"""Loads other people's rules: the modules that the user names, and those that installed packages announce."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from tfshape.types.findings import TfshapeError

ENTRY_POINT_GROUP = "tfshape.rules"
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def load_plugin(name: str) -> None:
    """Imports a module by its name, which is looked for in the current folder too, or by the path of its file."""
    with _loading(f"the plug-in {name}"):
        if name.endswith(".py") or os.sep in name:
            _import_file(name)
        else:
            _import_module(name)


@cache
def load_installed() -> None:
    """Imports the plug-ins of installed packages. It costs 30 ms, so it waits for an op without a core rule."""
    from importlib.metadata import entry_points

    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.value):
        package = entry.dist.name if entry.dist else entry.name
        with _loading(f"the plug-in {entry.value} of the installed package {package}"):
            entry.load()


def explain(error: BaseException) -> str:
    """One line with the exception, and the innermost line of the plug-in that led to it."""
    import traceback

    what = " ".join(f"{type(error).__name__}: {error}".split())
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not frame.filename.startswith((_PACKAGE_FOLDER, "<frozen"))]
    own = [frame for frame in foreign if not frame.filename.startswith(os.path.dirname(os.__file__))] or foreign
    return f"{what} ({own[-1].filename}:{own[-1].lineno})" if own and not isinstance(error, SyntaxError) else what


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except TfshapeError as error:
        raise TfshapeError(f"cannot load {what}: {error}") from error
    except (Exception, SystemExit) as error:
        raise TfshapeError(f"cannot load {what}: {explain(error)}") from error


def _import_module(name: str) -> None:
    if not all(part.isidentifier() for part in name.split(".")):
        raise TfshapeError("that is neither a module's name nor a .py file")
    try:
        with _searching(os.getcwd()):
            importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise TfshapeError("there is no such module; install it beside tfshape, or name its .py file") from None
        raise


def _import_file(path: str) -> None:
    from importlib.util import module_from_spec, spec_from_file_location

    real = os.path.realpath(path)
    if any(getattr(sys.modules.get(name), "__file__", None) == real for name in _names_for(real)):
        return
    name = next(name for name in _names_for(real) if name not in sys.modules)
    spec = spec_from_file_location(name, real) if os.path.isfile(real) else None
    if spec is None or spec.loader is None:
        raise TfshapeError("there is no such .py file")
    module = sys.modules[name] = module_from_spec(spec)
    try:
        with _searching(os.path.dirname(real)):
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise


def _names_for(path: str) -> tuple[str, str]:
    """Never the bare stem, with which a file such as `random.py` would take another module's place."""
    return os.path.basename(path), path


@contextmanager
def _searching(folder: str) -> Iterator[None]:
    """Last and only for now, so that nothing in the folder can stand in for a module of ours."""
    sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        if folder in sys.path:
            del sys.path[-1 - sys.path[::-1].index(folder)]
