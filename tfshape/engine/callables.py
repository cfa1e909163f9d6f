"""Chooses the callables that an analysis takes as entries."""

from __future__ import annotations

from tfshape.engine.options import Options
from tfshape.model.model import MetaGraph


def with_chosen_callables(meta: MetaGraph, options: Options) -> MetaGraph:
    """The MetaGraph as the file has it, with a signature for each trace that the options call for."""
    meta, choice, named = meta.in_file, options.callables, options.signature
    if choice == "none" or not meta.library.has_objects:
        return meta
    if choice == "default" and meta.signatures and (named is None or named in meta.signatures):
        return meta  # without a look at the object graph
    from tfshape.model.callables import with_callables

    takes_public = choice != "default" or not meta.signatures
    chosen = [
        trace
        for trace in meta.library.traces
        if choice == "all" or named in (trace.key, trace.path) or (takes_public and not trace.internal)
    ]
    return with_callables(meta, chosen) if chosen else meta


def chosen_keys(meta: MetaGraph, name: str | None) -> list[str]:
    """The signatures that `--signature` selects. A callable's path selects all its traces."""
    if name in meta.in_file.signatures:
        return [name]
    return [key for key, each in meta.signatures.items() if name in (None, key, each.trace and each.trace.path)]


def choices_text(meta: MetaGraph) -> str:
    """What `--signature` can name, for the end of a message."""
    paths = dict.fromkeys(trace.path for trace in meta.library.traces if not trace.internal)
    if meta.in_file.signatures:
        return f"the signatures are: {', '.join(meta.in_file.signatures)}"
    return f"the model has none, and its callables are: {', '.join(paths)}" if paths else "the model has none"
