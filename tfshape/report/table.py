"""The table of nodes. Its columns are fixed first and its lines streamed, which keeps a long one cheap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfshape.engine.analysis import Analysis
from tfshape.engine.function_summary import FunctionSummary
from tfshape.model.names import readable_function
from tfshape.query.listing import Group
from tfshape.report.colours import Paint
from tfshape.report.layout import cells, wrapped
from tfshape.report.text import handle_text, plain, type_text
from tfshape.types.tensor import Type

Row = tuple[str, str, str, str]  # node, op, output, handle data

_HEADER: Row = ("Node", "Op", "Output", "Handle data")
_MARGIN, _GAP = " ", "  "
_NARROWEST_NAME, _SQUEEZED_OP, _LEAST_INDENT = 24, 18, 5
_WIDEST_COLUMN = 100  # where lines may have any length; a longer cell pushes its own row only
_TYPICAL = 0.9  # the share of cells that a squeezed column is made for


class _Columns(NamedTuple):
    """Widths. The last column takes what is left."""

    node: int
    op: int
    output: int


def node_table(analysis: Analysis, groups: Sequence[Group], paint: Paint, width: int | None) -> Iterator[str]:
    texts = _TypeTexts(analysis)
    sections = [list(_rows(group, texts)) for group in groups]
    rows = [row for section in sections for row in section]
    header = _HEADER if any(row[3] for row in rows) else (*_HEADER[:3], "")
    columns = _fit([header, *rows], width)
    fits_header = width is None or len(_MARGIN) + sum(columns) + 3 * len(_GAP) + len(header[3]) <= width
    header = header if fits_header else (*_HEADER[:3], "")
    yield paint(_line(header, columns, lambda text, role: text), "strong")
    headings = _Headings(analysis)
    for group, section in zip(groups, sections, strict=True):
        if len(analysis.listed) > 1:
            yield ""
            yield from (_MARGIN + paint(line, "accent") for line in wrapped(headings.of(group), width, 1, 1))
        if width is None:
            yield from (_line(row, columns, paint) for row in section)
        else:
            for row in section:
                yield from _fitted_lines(row, columns, paint, width)


class _TypeTexts(dict[Type, tuple[str, str]]):
    """The last two cells. A model has few distinct types."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __missing__(self, tensor: Type) -> tuple[str, str]:
        handle = handle_text(tensor.handle, self._analysis) if tensor.handle else ""
        texts = self[tensor] = plain(type_text(tensor)) + (" recorded" if tensor.recorded else ""), plain(handle)
        return texts


class _Headings:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._counts: Counter[str | None] = Counter()
        self._numbers: dict[FunctionSummary, int] = {}
        for summary, _ in analysis.listed:
            self._counts[summary.graph.name] += 1
            self._numbers[summary] = self._counts[summary.graph.name]

    def of(self, group: Group) -> str:
        summary, name = group.summary, group.summary.graph.name
        if name is None:
            cutting = [key for key, entry in self._analysis.signatures.items() if entry.summary is summary]
            return "Top level" if summary is self._analysis.top else plain(f"Top level, as {cutting[0]} feeds it")
        notes = [
            name != readable_function(name) and name,
            self._counts[name] > 1 and f"context {self._numbers[summary]} of {self._counts[name]}",
            summary in self._analysis.uncalled and "never called",
            group.dead and "dead",
        ]
        known = ", ".join(note for note in notes if note)
        return plain(f"Function {readable_function(name)}" + (f" ({known})" if known else ""))


def _rows(group: Group, texts: _TypeTexts) -> Iterator[Row]:
    types, dead = group.summary.types, group.summary.dead
    for node in group.nodes:
        name, op = plain(node.name), plain(node.op)
        mark = " dead" if dead and node in dead else ""
        if not node.count:
            yield name, op, mark.lstrip(), ""
        for index in range(node.count):
            output, handle = texts[types[node.first + index]]
            yield f"{name}:{index}" if node.count > 1 else name, "" if index else op, output + mark, handle


def _fit(rows: list[Row], width: int | None) -> _Columns:
    """Names give way first. Handle data keeps a column only while names stay readable."""
    nodes, ops, outputs, handles = (sorted(map(cells, column)) for column in zip(*rows, strict=True))
    if width is None:
        return _Columns(*(min(column[-1], _WIDEST_COLUMN) for column in (nodes, ops, outputs)))
    room = width - len(_MARGIN) - 2 * len(_GAP)
    handle = handles[-1] and len(_GAP) + handles[-1]
    if nodes[-1] + ops[-1] + outputs[-1] + handle <= room:
        return _Columns(nodes[-1], ops[-1], outputs[-1])
    op, output = max(_typical(ops), min(ops[-1], _SQUEEZED_OP)), _typical(outputs)
    usual_handle = handle and len(_GAP) + _typical([size for size in handles if size])
    for columns, after in (
        ((ops[-1], outputs[-1]), handle),
        ((ops[-1], outputs[-1]), usual_handle),
        ((ops[-1], output), usual_handle),
        ((ops[-1], outputs[-1]), 0),
    ):
        if (name := room - sum(columns) - after) >= min(_typical(nodes), 2 * _NARROWEST_NAME):
            return _Columns(min(name, nodes[-1]), *columns)
    if room - op - outputs[-1] >= _NARROWEST_NAME:
        output = outputs[-1]
    name = min(nodes[-1], max(room - op - output, min(_NARROWEST_NAME, width // 3), len(_HEADER[0])))
    return _Columns(name, op, max(room - op - name, 0))


def _typical(sizes: list[int]) -> int:
    return sizes[int(len(sizes) * _TYPICAL)]


def _line(row: Row, columns: _Columns, paint: Paint) -> str:
    name, op, output, handle = row
    start = _start(name, op, columns)
    if handle:
        padding = " " * (columns.output - cells(output))
        return f"{start}{paint(output, 'shape')}{padding}{_GAP}{paint(handle, 'handle')}"
    return start + paint(output, "shape") if output else start.rstrip()


def _fitted_lines(row: Row, columns: _Columns, paint: Paint, width: int) -> Iterable[str]:
    """What does not fit beside the name goes below it, whole."""
    name, op, output, handle = row
    # A long op takes its room from the name, so that the outputs stay aligned.
    name_width = max(columns.node - max(cells(op) - columns.op, 0), min(columns.node, _NARROWEST_NAME // 2))
    own = _Columns(name_width, columns.node + columns.op - name_width, columns.output)
    name = _shortened(name, name_width)
    end = cells(_start(name, op, own)) + cells(output)
    handle_width = max(own.output - cells(output), 0) + len(_GAP) + cells(handle) if handle else 0
    if end + handle_width <= width:
        return (_line((name, op, output, handle), own, paint),)
    beside = end <= width
    lines = [_line((name, op, output if beside else "", ""), own, paint)]
    for text, role in (("" if beside else output, "shape"), (handle, "handle")):
        indent = max(min(len(_start("", "", columns)), width - cells(text)), _LEAST_INDENT)
        lines += [" " * indent + paint(line, role) for line in wrapped(text, width, indent, indent) if line]
    return lines


def _start(name: str, op: str, columns: _Columns) -> str:
    return f"{_MARGIN}{name}{' ' * (columns.node - cells(name))}{_GAP}{op}{' ' * (columns.op - cells(op))}{_GAP}"


def _shortened(name: str, width: int) -> str:
    """The end of a name tells the most."""
    if cells(name) <= width:
        return name
    end = name[-max(width - 3, 1) :]
    while len(end) > 1 and cells(end) > width - 3:
        end = end[1:]
    return f"...{end}"
