"""The findings that `--target` adds."""

from __future__ import annotations

from collections.abc import Iterator

from tfshape.checks.targets import tflite_lists, xla_lists
from tfshape.checks.targets.blockers import Blocker, one_per_cause
from tfshape.checks.targets.lists import Lists
from tfshape.checks.targets.op_support import OpSupport
from tfshape.checks.targets.program import Program, TargetTraits
from tfshape.checks.targets.unsupported import TFLITE, XLA, loop_exits_as_outputs, narrowing_checks, unsupported_ops
from tfshape.checks.targets.xla_constants import RunTimeValues, run_time_sizes
from tfshape.checks.targets.xla_control import changing_variables, unequal_branches
from tfshape.checks.targets.xla_silent import wrong_lists
from tfshape.engine.analysis import Analysis, Entry
from tfshape.query.interface import entries_of
from tfshape.types.findings import Finding


def target_findings(analysis: Analysis, target: str) -> list[Finding]:
    """What keeps the signatures from working on "xla" or "tflite": one finding per cause, silent ones first."""
    blockers = {"xla": _xla_blockers, "tflite": _tflite_blockers}[target]
    support = OpSupport(target)
    entries = entries_of(analysis, "served")
    found = [(entry.key, blocker) for entry in entries for blocker in blockers(analysis, entry, support)]
    return [*one_per_cause(found), *support.notes()]


def _xla_blockers(analysis: Analysis, entry: Entry, support: OpSupport) -> Iterator[Blocker]:
    program = Program(analysis, entry, TargetTraits())
    lists, values = Lists(program), RunTimeValues(program)
    yield from wrong_lists(program, lists)
    yield from changing_variables(program, values)
    yield from unequal_branches(program)
    yield from xla_lists.refused_lists(program, lists, values)
    yield from run_time_sizes(program, values)
    yield from unsupported_ops(program, lists, XLA)
    yield from support.blockers(program)


def _tflite_blockers(analysis: Analysis, entry: Entry, support: OpSupport) -> Iterator[Blocker]:
    program = Program(analysis, entry, TargetTraits(folds_ifs=True, keeps_loops=True, fuses_lstms=True))
    lists = Lists(program)
    yield from tflite_lists.refused_lists(program, lists)
    yield from unsupported_ops(program, lists, TFLITE)
    yield from narrowing_checks(program)
    yield from loop_exits_as_outputs(program)
    yield from support.blockers(program)
