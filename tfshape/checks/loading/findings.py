"""Decides which of the unfilled variables and tables are faults for every loader."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.checks.loading.state import Read, reads_finding, unsettable_variables
from tfshape.engine.analysis import Analysis
from tfshape.model.loader import LoadPlan
from tfshape.model.ops import TABLE_FILLERS
from tfshape.types.findings import Finding


def split_by_loader(analysis: Analysis, plan: LoadPlan, reads: list[Read]) -> tuple[list[Read], list[Read]]:
    """Those that fail however the model is loaded, and those that Python's loader may fill."""
    can_fill_tables = bool(reads and analysis.meta.library.exported_functions) and any(
        spec.op.startswith(TABLE_FILLERS) for graph in analysis.graphs for spec in graph.specs
    )
    everywhere: list[Read] = []
    in_sessions: list[Read] = []
    for read in reads:
        python_fills = can_fill_tables if read.is_table else plan.python_restores
        (in_sessions if python_fills else everywhere).append(read)
    return everywhere, in_sessions


def uninitialized(reads: list[Read]) -> Iterator[Finding]:
    if tables := [read for read in reads if read.is_table]:
        yield reads_finding("uninitialized-table", tables, "no init op fills {}")
    if variables := [read for read in reads if not read.is_table]:
        yield reads_finding("uninitialized-variable", variables, "nothing restores or initializes {} on loading")


def unfrozen(analysis: Analysis) -> Iterator[Finding]:
    if reads := unsettable_variables(analysis):
        help = "freeze the graph with convert_variables_to_constants, or keep its initializers and saver"
        yield reads_finding("uninitialized-variable", reads, "no node could set {}, as if freezing was left out", help)
