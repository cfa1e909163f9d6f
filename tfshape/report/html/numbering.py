"""Gives every node and function argument of every context a number, and finds the one that a finding means."""

from __future__ import annotations

from tfshape.engine.analysis import Analysis
from tfshape.engine.context import Context
from tfshape.types.findings import Finding
from tfshape.types.symbols import Site

Tensor = tuple[int, int]  # a node's number, and which of its outputs


class Numbering:
    """A context's arguments come first, then its nodes."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.contexts = {listed.context: position for position, listed in enumerate(analysis.listed)}
        self.firsts: dict[Context, int] = {}
        self._numbers: dict[Context, dict[str, int]] = {}
        count = 0
        for context in self.contexts:
            self.firsts[context] = count
            count += len(context.graph.arguments)
            self._numbers[context] = {node.name: number for number, node in enumerate(context.nodes, count)}
            count += len(context.nodes)

    def node(self, context: Context, name: str) -> int | None:
        return self._numbers[context].get(name)

    def tensor(self, context: Context, slot: int) -> Tensor | None:
        """None for an input that is missing, or that a signature cuts off."""
        producer = context.graph.producers[slot]
        if producer is None:
            return (self.firsts[context] + slot, 0) if slot >= 0 else None
        number = self._numbers[context].get(producer.name)
        return None if number is None else (number, slot - producer.first)

    def way_to(self, finding: Finding) -> list[Context]:
        """The contexts along a finding's call path, innermost first. A loop's body stands in for its passes."""
        entry = self._analysis.signatures.get(finding.entry) if finding.entry is not None else None
        sites = [*finding.call_path, finding.site]
        way = self._having(sites[0], [entry.context] if entry else [])[:1]
        for caller, site in zip(sites, sites[1:], strict=False):
            if way and site.function != caller.function:
                node = way[0].graph.by_name.get(caller.node)
                callees = [call.context for call in way[0].calls.get(node, ())] if node else []
                way[:0] = self._having(site, callees)[:1]
        return way

    def site(self, site: Site, preferred: list[Context]) -> int | None:
        found = self._having(site, preferred)
        return self.node(found[0], site.node) if found else None

    def _having(self, site: Site, preferred: list[Context]) -> list[Context]:
        return [
            context
            for context in (*preferred, *self.contexts)
            if context.graph.name == site.function and site.node in self._numbers.get(context, ())
        ]
