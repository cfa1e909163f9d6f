"""Chooses the nodes that `infer` lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

from tfshape.engine.analysis import Analysis, Entry
from tfshape.engine.function_summary import FunctionSummary
from tfshape.model.graph import Graph, Node
from tfshape.model.names import matches, readable_function

TOP_LEVEL = "top"  # its name for `--function`
_CLUTTER = frozenset({"Const", "HostConst", "NoOp", "VarHandleOp"})  # a weight shows where it is read
_CHECKPOINT_OPS = frozenset({"Save", "SaveV2", "SaveSlices", "Restore", "RestoreV2", "RestoreSlice"})


class NodeFilter(NamedTuple):
    """Globs. A node must match one of each kind that is given."""

    nodes: tuple[str, ...] = ()  # for `node` or `function/node`
    ops: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()


class Group(NamedTuple):
    summary: FunctionSummary
    dead: bool
    nodes: list[Node]


class Listing(NamedTuple):
    groups: list[Group]
    hidden: int  # rows that pass the filter but are left out; a node has one for each output


def every_node(analysis: Analysis, wanted: NodeFilter) -> list[Group]:
    groups = [Group(summary, dead, summary.nodes) for summary, dead in analysis.listed]
    if not any(wanted):
        return groups
    op_matches = cache(partial(matches, globs=wanted.ops))
    return _nonempty(group._replace(nodes=_matching(group.summary, wanted, op_matches)) for group in groups)


def computing_nodes(analysis: Analysis, wanted: NodeFilter) -> Listing:
    """What the signatures compute, without constants. Where that leaves nothing, every node that passes the filter."""
    groups, needed = every_node(analysis, wanted), _needed(analysis)
    kept = _nonempty(
        group._replace(nodes=[node for node in group.nodes if node in nodes and node.op not in _CLUTTER])
        for group in groups
        if (nodes := needed.get(group.summary))
    )
    return Listing(kept, _size(groups) - _size(kept)) if kept else Listing(groups, 0)


def served_entries(analysis: Analysis) -> list[Entry]:
    """The signatures. The entry that stands in for them is given without the saver's ends."""
    if analysis.meta.signatures:
        return analysis.entries
    entry, graph = analysis.entries[0], analysis.top.graph
    saving = _saver_ends(analysis)
    only_saving = _ancestors(analysis.top, saving) - _ancestors(analysis.top, set(analysis.sinks) - saving)
    inputs, outputs = (
        {name: slot for name, slot in ends.items() if graph.producers[slot] not in only_saving}
        for ends in (entry.inputs, entry.outputs)
    )
    return [entry._replace(inputs=inputs, outputs=outputs)]


def _matching(summary: FunctionSummary, wanted: NodeFilter, op_matches: Callable[[str], bool]) -> list[Node]:
    name = summary.graph.name
    functions = dict.fromkeys((name, readable_function(name))) if name else {}
    if wanted.functions and not any(matches(function, wanted.functions) for function in functions or (TOP_LEVEL,)):
        return []
    nodes = [node for node in summary.nodes if not wanted.ops or op_matches(node.op)]
    if not wanted.nodes:
        return nodes
    prefixes = "", *(f"{function}/" for function in functions)
    # Only a glob that spells the function out is tried with it, or `*lstm*` would take all of a function so named.
    globs = tuple(glob.removeprefix(each) for glob in wanted.nodes for each in prefixes if glob.startswith(each))
    return [node for node in nodes if matches(node.name, globs)]


def _needed(analysis: Analysis) -> dict[FunctionSummary, set[Node]]:
    needed: dict[FunctionSummary, set[Node]] = {}
    pending: list[FunctionSummary] = []
    if analysis.meta.signatures:
        for entry in analysis.entries:
            slots = (*entry.inputs.values(), *entry.outputs.values())
            ends = filter(None, (entry.summary.graph.producers[slot] for slot in slots))
            needed.setdefault(entry.summary, set()).update(_ancestors(entry.summary, ends))
    else:
        needed[analysis.top] = _ancestors(analysis.top, set(analysis.sinks) - _saver_ends(analysis))
        if analysis.meta.tags:  # a SavedModel without signatures is used through its functions
            pending += analysis.uncalled
    pending += [callee for summary, nodes in needed.items() for callee in _callees(summary, nodes)]
    while pending:
        if (summary := pending.pop()) not in needed:
            needed[summary] = set(summary.nodes)
            pending += _callees(summary, needed[summary])
    return needed


def _callees(summary: FunctionSummary, nodes: set[Node]) -> list[FunctionSummary]:
    return [
        call.summary
        for node, calls in summary.calls.items()
        if node in nodes
        for call in calls
        if call.role != "iteration"
    ]


def _ancestors(summary: FunctionSummary, ends: Iterable[Node]) -> set[Node]:
    """With the ends themselves, and up to the tensors that are fed."""
    producers, found, pending = summary.graph.producers, set(), list(ends)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            if node.first not in summary.fed or not node.count:
                pending += node.controls
                pending += [source for slot in node.inputs if (source := producers[slot])]
    return found


def _saver_ends(analysis: Analysis) -> set[Node]:
    """The sinks that save or restore."""
    graph: Graph = analysis.top.graph
    named = set(analysis.meta.saver_nodes)
    saving: set[Node | None] = set()
    if named or any(spec.op in _CHECKPOINT_OPS for spec in graph.specs):
        for node in graph.nodes:
            sources = *node.controls, *(graph.producers[slot] for slot in node.inputs)
            if node.op in _CHECKPOINT_OPS or node.name in named or not saving.isdisjoint(sources):
                saving.add(node)
    return {node for node in analysis.sinks if node in saving}


def _nonempty(groups: Iterable[Group]) -> list[Group]:
    return [group for group in groups if group.nodes]


def _size(groups: list[Group]) -> int:
    return sum([node.count or 1 for group in groups for node in group.nodes])
