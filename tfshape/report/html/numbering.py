"""Gives every node and function argument of every context a number, and finds the one that a finding means."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from tfshape.engine.analysis import Analysis
from tfshape.engine.context import Context, reached_from
from tfshape.types.findings import Finding
from tfshape.types.symbols import Site

Tensor = tuple[int, int]  # a node's number, and which of its outputs


class Numbering:
    """A context's arguments come first, then its nodes."""

    def __init__(self, analysis: Analysis, findings: Sequence[Finding]) -> None:
        self._analysis = analysis
        self._troubled = cache(_troubled)
        self._blamed = {finding.site for finding in findings}
        self.passes: dict[Context, int] = {}  # the exact passes of loops that are shown, with their numbers
        self.contexts = {context: position for position, context in enumerate(self._shown_contexts())}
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
        """The contexts along a finding's call path, innermost first."""
        entry = self._analysis.signatures.get(finding.entry) if finding.entry is not None else None
        sites = [*finding.call_path, finding.site]
        way = self._having(sites[0], [entry.context] if entry else [])[:1]
        for caller, site in pairwise(sites):
            if way and site.function != caller.function:
                node = way[0].graph.by_name.get(caller.node)
                callees = [call.context for call in way[0].calls.get(node, ())] if node else []
                callees.sort(key=lambda c: (finding.site not in self._troubled(c), c not in self.passes))
                way[:0] = self._having(site, callees)[:1]
        return way

    def site(self, site: Site, preferred: list[Context]) -> int | None:
        found = self._having(site, preferred)
        return self.node(found[0], site.node) if found else None

    def _shown_contexts(self) -> list[Context]:
        """A loop's body covers all its passes, but only the pass that fails has the shapes that clash."""
        contexts = [listed.context for listed in self._analysis.listed]
        seen = set(contexts)
        for context in contexts if self._blamed else ():
            for calls in context.calls.values():
                told: set[Site] = set()
                for call in calls:
                    if call.role == "pass" and (new := (self._troubled(call.context) & self._blamed) - told):
                        told |= new
                        if call.context not in seen:
                            self.passes[call.context] = call.number + 1
                            contexts += reached_from([call.context], True, seen)
        return contexts

    def _having(self, site: Site, preferred: list[Context]) -> list[Context]:
        return [
            context
            for context in (*preferred, *self.contexts)
            if context.graph.name == site.function and site.node in self._numbers.get(context, ())
        ]


def _troubled(context: Context) -> set[Site]:
    """The nodes with a problem, in the context and in all that it calls."""
    found: set[Site] = set()
    pending, seen = [context], set()
    while pending:
        if (inner := pending.pop()).has_claims and inner not in seen:
            seen.add(inner)
            found.update(inner.graph.site(problem.node) for problem in inner.problems)
            pending += [call.context for calls in inner.calls.values() for call in calls]
    return found
