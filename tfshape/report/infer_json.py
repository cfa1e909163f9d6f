"""The JSON forms of an analysis and of findings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfshape.engine.analysis import Analysis, Listed
from tfshape.types.compare import Condition
from tfshape.types.dims import mentioned
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.findings import Finding
from tfshape.types.handles import Resource
from tfshape.types.lists import ItemList, declared_shape
from tfshape.types.shapes import Shape
from tfshape.types.symbols import Site, Symbol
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
        return dim if isinstance(dim, int) else None if dim is UNKNOWN else str(dim)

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
            for symbol in sorted(self._symbols, key=lambda symbol: symbol.serial)
        }

    def _handle(self, handle: Handle) -> Json:
        elements = list(map(self.tensor, self._analysis.elements(handle)))
        written = {"kind": handle.kind, "length": self.dim(handle.length), "elements": elements}
        if isinstance(handle, ItemList):
            written["declared_shape"] = self.shape(declared_shape(handle.declared))
        elif isinstance(handle, Resource):
            written["declared_shape"] = self.shape(handle.declared.shape)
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
    path: str, analysis: Analysis, findings: Sequence[Finding], requires: Mapping[str | None, Sequence[Condition]]
) -> Json:
    writer = TypeWriter(analysis)
    signatures = {}
    for key, entry in analysis.signatures.items():
        inputs, outputs = (
            {
                name: {"tensor": ends[name].tensor, **writer.tensor(entry.context.types[slot])}
                for name, slot in slots.items()
            }
            for ends, slots in zip(analysis.meta.signatures[key], (entry.inputs, entry.outputs), strict=True)
        )
        signatures[key] = {"inputs": inputs, "outputs": outputs, "requires": list(map(str, requires[key]))}
    graphs = [_graph_json(writer, listed) for listed in analysis.listed]
    return {
        "schema_version": SCHEMA_VERSION,
        "path": path,
        "symbols": writer.symbols(),
        "signatures": signatures,
        "graphs": graphs,
        "findings": [finding_json(path, finding) for finding in findings],
        "summary": {},
    }


def _graph_json(writer: TypeWriter, listed: Listed) -> Json:
    context, nodes = listed.context, []
    for node in context.nodes:
        written: Json = {
            "name": node.name,
            "op": node.op,
            "outputs": list(map(writer.tensor, context.outputs_of(node))),
        }
        if listed.dead or node in context.dead:
            written["dead"] = True
        nodes.append(written)
    return {"function": context.graph.name, "nodes": nodes}
