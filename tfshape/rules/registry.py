"""Finds the rule for an op. Rule modules are imported on first use."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tfshape.rules.op import Op

Rule = Callable[["Op"], Any]
AnyRule = TypeVar("AnyRule", bound=Rule)

INDEX_FILE = os.path.join(os.path.dirname(__file__), "index.tsv")  # written by scripts/index_rules.py
_rules: dict[str, Rule] = {}


def rule(*ops: str) -> Callable[[AnyRule], AnyRule]:
    """Registers a function as the rule of these ops. An argument may hold several names, parted by spaces."""

    def register(function: AnyRule) -> AnyRule:
        for name in " ".join(ops).split():
            if _is_builtin(function) and name in _rules:
                if _is_builtin(_rules[name]):
                    raise ValueError(f"{name} has rules in both {_rules[name].__module__} and {function.__module__}")
                continue  # a plug-in's rule wins, whichever is loaded first
            _rules[name] = function
        return function

    return register


def find_rule(op: str) -> Rule | None:
    if op not in _rules and op in _index():
        importlib.import_module(f"tfshape.rules.{_index()[op]}")
    return _rules.get(op)


def builtin_rules() -> dict[str, Rule]:
    """Imports every rule module."""
    import pkgutil

    for module in pkgutil.walk_packages([os.path.dirname(__file__)], "tfshape.rules."):
        importlib.import_module(module.name)
    return {op: function for op, function in _rules.items() if _is_builtin(function)}


def _is_builtin(function: Rule) -> bool:
    return function.__module__.startswith("tfshape.rules.")


@cache
def _index() -> dict[str, str]:
    with open(INDEX_FILE, encoding="utf-8") as file:
        fields = file.read().split()
    return dict(zip(fields[::2], fields[1::2], strict=True))
