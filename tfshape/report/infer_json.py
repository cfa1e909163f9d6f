"""The JSON forms of an analysis and of findings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfshape.driver.statistics import statistics_of
from tfshape.engine.analysis import Analysis, Entry
from tfshape.query.interface import entries_of
from tfshape.query.listing import Group, NodeFilter, every_node
from tfshape.types.compare import Condition
from tfshape.types.dims import mentioned
from tfshape.types.expr import Dim
from tfshape.types.findings import Finding
from tfshape.types.shapes import Shape, plain_dim
from tfshape.types.symbols import Site, Symbol, by_age
from tfshape.types.tensor import Handle, Type

SCHEMA_VERSION = 1
Json = dict[str, Any]


class TypeWriter:
    """Remembers the symbols that it has written."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._written: dict[Type, Json] = {}
        self._symbols: set[Symbol] = set(analysis.places)

    def dim(self, dim: Dim) -> int | str | None:
        self._symbols |= mentioned(dim)
        return plain_dim(dim)

    def shape(self, shape: Shape) -> list[int | str | None] | None:
        return None if shape is None else list(map(self.dim, shape))

    def tensor(self, tensor: Type) -> Json:
        if tensor not in self._written:
            written = self._written[tensor] = {"dtype": tensor.dtype, "shape": self.shape(tensor.shape)}
            if tensor.handle is not None:
                written["handle"] = self._handle(tensor.handle)
            if tensor.recorded:
                written["recorded"] = True
        return self._written[tensor]

    def symbols(self) -> Json:
        places = self._analysis.places
        return {
            symbol.name: [{"tensor": tensor, "axis": axis, "input": True} for tensor, axis in places[symbol]]
            if symbol in places and symbol.kind == "input"
            else [{"kind": symbol.kind, **(site_json(symbol.site) if symbol.site else {})}]
            for symbol in by_age(self._symbols)
        }

    def _handle(self, handle: Handle) -> Json:
        elements = list(map(self.tensor, self._analysis.elements(handle)))
        written: Json = {"kind": handle.kind, "length": self.dim(handle.length), "elements": elements}
        if handle.has_declaration:
            written["declared_shape"] = self.shape(handle.declared_shape)
        return written


def site_json(site: Site) -> Json:
    return {"function": site.function, "node": site.node, "op": site.op}


def finding_json(path: str, finding: Finding) -> Json:
    return {
        "path": path,
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        **site_json(finding.site),
        "signature": finding.entry,
        "call_path": list(map(site_json, finding.call_path)),
        "source": finding.source and {"file": finding.source[0], "line": finding.source[1]},
        "related": [{**site_json(site), "message": message} for site, message in finding.related],
    }


def infer_json(
    path: str,
    analysis: Analysis,
    findings: Sequence[Finding],
    requires: Mapping[str | None, Sequence[Condition]],
    wanted: NodeFilter = NodeFilter(),
) -> Json:
    writer = TypeWriter(analysis)
    entries = {
        entry.key: _entry_json(writer, analysis, entry, requires[entry.key]) for entry in entries_of(analysis, "served")
    }
    stand_in = entries.pop(None, None)
    graphs = [_graph_json(writer, group) for group in every_node(analysis, wanted)]
    return {
        "schema_version": SCHEMA_VERSION,
        "path": path,
        "tags": list(analysis.meta.tags),
        "symbols": writer.symbols(),
        "signatures": entries,
        "ends": stand_in,
        "graphs": graphs,
        "findings": [finding_json(path, finding) for finding in findings],
        "summary": statistics_of(analysis, findings)._asdict(),
    }


def _entry_json(writer: TypeWriter, analysis: Analysis, entry: Entry, requires: Sequence[Condition]) -> Json:
    summary, written = entry.summary, {}
    signature = None if entry.key is None else analysis.meta.signatures[entry.key]
    declared = (signature.inputs, signature.outputs) if signature else (None, None)
    for side, slots, ends in zip(("inputs", "outputs"), (entry.inputs, entry.outputs), declared, strict=True):
        written[side] = {
            name: {
                "tensor": ends[name].tensor if ends else summary.graph.tensor_name(slot),
                **writer.tensor(summary.types[slot]),
            }
            for name, slot in slots.items()
        }
    return {**written, "requires": list(map(str, requires))}


def _graph_json(writer: TypeWriter, group: Group) -> Json:
    summary, nodes = group.summary, []
    for node in group.nodes:
        written: Json = {
            "name": node.name,
            "op": node.op,
            "outputs": list(map(writer.tensor, summary.outputs_of(node))),
        }
        if group.dead or node in summary.dead:
            written["dead"] = True
        nodes.append(written)
    return {"function": summary.graph.name, "nodes": nodes}
