"""What a loader or a signature needs that the file does not offer: an op, a feed or a Python function."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.checks.findings import located
from tfshape.checks.loading.effects import named_nodes, served_entries
from tfshape.engine.analysis import Analysis
from tfshape.engine.liveness import Live
from tfshape.files.discovery import some_of
from tfshape.model.graph import Node
from tfshape.model.loader import LoadPlan
from tfshape.model.ops import PYTHON_CALLBACKS
from tfshape.query.paths import Paths
from tfshape.query.scopes import Scope, Step
from tfshape.types.findings import Finding
from tfshape.types.symbols import Site


def missing_loader_ops(analysis: Analysis, plan: LoadPlan) -> Iterator[Finding]:
    named = [("restore", plan.restore_op), *(("init", name) for name in plan.init_ops)]
    for role, name in named:
        if name is not None and name not in analysis.top.graph.by_name:
            message = f"the file names {name} as its {role} op, but has no such node"
            yield Finding("missing-loader-op", "error", message, Site(None, name, ""))


def unfed_placeholders(analysis: Analysis, plan: LoadPlan) -> Iterator[Finding]:
    """One finding for each signature, and the init op, that needs some which no earlier one did."""
    top = analysis.top.graph
    placeholders = [node for node in top.nodes if node.op in ("Placeholder", "PlaceholderV2") and node.count]
    reported: set[Node] = set()

    def unfed(live: Live, candidates: list[Node]) -> list[Node]:
        needed = [node for node in candidates if node.first in live.slots or node in live.nodes]
        new = [node for node in needed if node not in reported]
        reported.update(new)
        return new

    def named(nodes: list[Node]) -> str:
        return f"the placeholder{'s' * (len(nodes) > 1)} {some_of(node.name for node in nodes)}"

    for entry in served_entries(analysis):
        key, offered = entry.key, set(entry.inputs.values())
        candidates = [node for node in placeholders if node.first not in offered]
        if candidates and (nodes := unfed(Scope.of_entry(analysis, entry).live, candidates)):
            message = f"{key} needs {named(nodes)}, which it does not offer as an input"
            yield Finding("unfed-placeholder", "error", message, top.site(nodes[0]), entry=key)
    assets = {top.find_slot(tensor) for tensor in plan.assets}
    live = analysis.liveness.of(analysis.top, frozenset(), frozenset(named_nodes(analysis, plan.init_ops)))
    if nodes := unfed(live, [node for node in placeholders if node.first not in assets]):
        message = f"the init op needs {named(nodes)}, which a loader does not feed"
        yield Finding("unfed-placeholder", "error", message, top.site(nodes[0]), "give it a default, or a constant")


def python_callbacks(analysis: Analysis) -> Iterator[Finding]:
    """One finding for each kind of callback op that a signature needs."""
    if not any(spec.op in PYTHON_CALLBACKS for graph in analysis.graphs for spec in graph.specs):
        return
    found: dict[str, dict[Site, Step]] = {}
    paths = Paths(analysis)
    for entry in analysis.signatures.values():
        for scope in paths.from_entry(entry):
            for step in (Step(scope, node) for node in scope.summary.nodes if node.op in PYTHON_CALLBACKS):
                if step.is_needed:
                    found.setdefault(step.op, {}).setdefault(step.site, step)
    for steps in found.values():
        first = next(iter(steps.values()))
        count = f" ({len(steps)} nodes)" if len(steps) > 1 else ""
        message = f"it calls a Python function, which is not in the file, so it fails in any other process{count}"
        yield located(Finding("python-callback", "warning", message, first.site), first.scope)
