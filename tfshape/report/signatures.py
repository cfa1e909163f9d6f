"""A signature as a person reads it, with what it requires."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.engine.analysis import Analysis, Entry
from tfshape.model.graph import MISSING
from tfshape.query.constraints import EntryConstraints
from tfshape.query.features import Feature, features_of
from tfshape.query.indices import input_values
from tfshape.query.interface import composites_of
from tfshape.report.colours import Paint
from tfshape.report.layout import cells, wrapped
from tfshape.report.text import handle_text, plain, type_text
from tfshape.types.dims import mentioned
from tfshape.types.shapes import shape_text
from tfshape.types.symbols import by_age

_ONE_LINE = 120
_MOST_ENDS = 12  # of a graph without signatures, whose every loose end counts as an output
_MOST_FEATURES = 40
_MOST_RESIDUALS = 12
_MEANINGS = {"trips": "the number of iterations of", "data": "computed from data by", "lost": "an unknown size from"}


def signature_lines(
    analysis: Analysis, entry: Entry, requires: EntryConstraints, paint: Paint, width: int | None, whole: bool
) -> Iterator[str]:
    name = "graph" if entry.key is None else plain(entry.key)
    limit = None if whole or entry.key is not None else _MOST_ENDS
    inputs, outputs = (_ends(analysis, requires, ends, limit) for ends in (entry.inputs, entry.outputs))
    yield from call_lines(name, inputs, outputs, paint, width)
    yield from _labelled("where", dense_shape_texts(analysis, entry) + _made_sizes(entry)[:limit], width)
    for key, features in features_of(analysis, entry).items():
        texts = [feature_text(*each) for each in features.items()]
        if not whole and len(texts) > _MOST_FEATURES:
            texts[_MOST_FEATURES:] = [f"and {len(texts) - _MOST_FEATURES:,} more; --all shows them"]
        yield f"   features of {plain(key)}"
        yield from _labelled("", texts, width)
    limits = [plain(f"{key}: {values}") for key, values in input_values(analysis, entry).items()]
    yield from _labelled("values", limits, width)
    conditions = list(map(str, requires.conditions))
    closing = ["and nothing else of the sizes"] if conditions and requires.complete else []
    yield from _labelled("requires", conditions + closing, width)
    yield from _labelled("unproved", _residual_texts(requires) if whole else [], width)


def call_lines(name: str, inputs: list[str], outputs: list[str], paint: Paint, width: int | None) -> Iterator[str]:
    """`name(inputs) -> outputs`, or where that is too long, a line for each."""
    rest = f"({', '.join(inputs)}) -> {outputs[0] if len(outputs) == 1 else '(' + ', '.join(outputs) + ')'}"
    if 1 + cells(name + rest) <= min(width or _ONE_LINE, _ONE_LINE):
        yield f" {paint(name, 'strong')}{rest}"
    else:
        yield f" {paint(name, 'strong')}"
        yield from _labelled("in", inputs, width)
        yield from _labelled("out", outputs, width)


def _residual_texts(requires: EntryConstraints) -> list[str]:
    texts = [
        plain(f"{node.name} ({node.op})" + (f" needs {condition}" if condition is not None else ""))
        for condition, _, node, _ in requires.residuals[:_MOST_RESIDUALS]
    ]
    more = len(requires.residuals) - len(texts)
    return texts + [f"and {more:,} more checks"] * (more > 0)


def dense_shape_texts(analysis: Analysis, entry: Entry) -> list[str]:
    wholes = dict.fromkeys(whole for side in composites_of(analysis, entry) for whole in side.values())
    return [plain(f"{key} is {kind}, of shape {shape_text(shape)}") for key, kind, shape in wholes]


def feature_text(key: str, feature: Feature) -> str:
    remarks = [
        "feature list" * feature.in_feature_list,
        feature.kind if feature.kind != "dense" else "required" if feature.required else "optional",
    ]
    return plain(f"{key}: {feature.dtype}{shape_text(feature.shape)}, {', '.join(filter(None, remarks))}")


def _ends(analysis: Analysis, requires: EntryConstraints, slots: dict[str, int], limit: int | None) -> list[str]:
    texts = []
    for name, slot in list(slots.items())[:limit]:
        tensor = requires.type_at(slot)
        handle = f" ({handle_text(tensor.handle, analysis)})" if tensor.handle else ""
        described = "missing" if slot == MISSING else type_text(tensor) + (" recorded" if tensor.recorded else "")
        texts.append(plain(f"{name}: {described}{handle}"))
    return texts if len(texts) == len(slots) else [*texts, f"and {len(slots) - len(texts):,} more"]


def _made_sizes(entry: Entry) -> list[str]:
    """What the outputs' symbols stand for, where that is no input's size."""
    shapes = (entry.summary.types[slot].shape or () for slot in entry.outputs.values())
    symbols = {symbol for shape in shapes for dim in shape for symbol in mentioned(dim)}
    return [
        plain(f"{symbol} is {_MEANINGS[symbol.kind]} {symbol.site.node} ({symbol.site.op})")
        for symbol in by_age(symbols)
        if symbol.kind in _MEANINGS and symbol.site
    ]


def _labelled(label: str, texts: list[str], width: int | None) -> Iterator[str]:
    start = f"   {label:3} "
    for text in texts:
        if width is None or len(start) + cells(text) <= width:
            yield start + text
        else:
            first, *rest = wrapped(text, width, len(start), len(start) + 2)
            yield start + first
            yield from (" " * (len(start) + 2) + line for line in rest)
        start = " " * len(start)
