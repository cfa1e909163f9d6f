"""Finds the rule for an op. Rule modules are imported on first use."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tfshape.rules.op import Op

Rule = Callable[["Op"], Any]
AnyRule = TypeVar("AnyRule", bound=Rule)

INDEX_FILE = os.path.join(os.path.dirname(__file__), "index.tsv")  # written by scripts/index_rules.py
_rules: dict[str, Rule] = {}
_plugins: dict[str, Rule] = {}  # they win over the built-in ones
_registered: list[str] = []
_only_new_ops = False


def rule(*ops: str) -> Callable[[AnyRule], AnyRule]:
    """Registers a function as the rule of these ops. An argument may hold several names, parted by spaces."""

    def register(function: AnyRule) -> AnyRule:
        for name in " ".join(ops).split():
            if not function.__module__.startswith("tfshape.rules."):
                _add_plugin(name, function)
            elif _rules.setdefault(name, function) is not function:
                raise ValueError(f"{name} has rules in both {_rules[name].__module__} and {function.__module__}")
        return function

    return register


def find_rule(op: str) -> Rule | None:
    if op in _plugins:
        return _plugins[op]
    if op not in _rules:
        if op in _index():
            importlib.import_module(f"tfshape.rules.{_index()[op]}")
        else:
            from tfshape.rules.plugins import load_installed

            load_installed()
    return _rules.get(op) or _plugins.get(op)


def builtin_rules() -> dict[str, Rule]:
    """Imports every rule module."""
    import pkgutil

    for module in pkgutil.walk_packages([os.path.dirname(__file__)], "tfshape.rules."):
        importlib.import_module(module.name)
    return dict(_rules)


def has_plugins() -> bool:
    return bool(_plugins)


def plugin_count() -> int:
    """How often a plug-in has registered a rule. What was inferred before it last changed may be out of date."""
    return len(_registered)


@contextmanager
def only_new_ops() -> Iterator[None]:
    """Installed plug-ins load in the middle of a run, or never, so they must not replace a rule."""
    global _only_new_ops
    _only_new_ops = True
    try:
        yield
    finally:
        _only_new_ops = False


def _add_plugin(op: str, function: Rule) -> None:
    if not (_only_new_ops and (op in _index() or op in _plugins)):
        _plugins[op] = function
        _registered.append(op)


@cache
def _index() -> dict[str, str]:
    with open(INDEX_FILE, encoding="utf-8") as file:
        fields = file.read().split()
    return dict(zip(fields[::2], fields[1::2], strict=True))
