"""Random programs, run in TensorFlow, never contradict their analysis.

`TFSHAPE_PROGRAMS=0:2000 pytest -s tests/engine/test_random_programs.py` runs more of them.
"""

import contextlib
import os
import random
from collections import Counter

from tests.engine.programs import random_program
from tests.graphs import Analysed
from tfshape.oracle.comparison import Comparison, Tally
from tfshape.oracle.instrument import Probe
from tfshape.oracle.runner import Feed, RunFailed, Runner
from tfshape.query.constraints import requirements
from tfshape.query.interface import entries_of
from tfshape.query.paths import Paths
from tfshape.types.dims import substitute

SEEDS = range(*map(int, os.environ.get("TFSHAPE_PROGRAMS", "0:50").split(":")))
RUNS = 6


def sizes_to_try(symbols, seed):
    choose = random.Random(seed).choice
    yield from (dict.fromkeys(symbols, size) for size in (2, 1))
    for _ in range(RUNS - 2):
        width = choose([2, 2, 3, 1, 0])
        yield {s: width if s.name.endswith("_1") else choose([0, 1, 2, 3, 4]) for s in symbols}


def is_refuted(finding, trace, callers):
    """Whether a run that succeeded reached the node of an error that every such run should fail at."""
    if (
        "second iteration" in finding.message
        or "third iteration" in finding.message
        or "on iteration" in finding.message
    ):
        return False  # the run may have made fewer iterations
    if any(callers[site.function] > 1 for site in (*finding.call_path, finding.site)):
        return False  # it may have come by another call
    return Probe(finding.site.function, finding.site.node) in trace


def faults_in(seed, counts):
    graph_def = random_program(seed)
    if graph_def is None:
        return []
    analysed = Analysed(graph_def)
    analysis, tally = analysed.analysis, Tally()
    meta, (entry,) = analysis.meta, entries_of(analysis)
    comparison, required = Comparison(meta.library, entry, tally), requirements(Paths(analysis), entry)
    faults = [f.message for f in analysed.findings if f.code in ("internal-error", "unknown-op")]
    errors = [finding for finding in analysed.findings if finding.severity == "error"]
    callers = Counter(f.name for graph in analysis.graphs for node in graph.nodes for f in node.spec.functions)
    lists = {}
    for graph, slot in comparison.list_slots():
        lists.setdefault(graph, set()).add(slot)
    runs = 0
    with contextlib.closing(Runner(meta, lists)) as runner:
        for sizes in sizes_to_try(list(analysis.places), seed):
            shapes = {name: entry.summary.types[slot].shape for name, slot in entry.inputs.items()}
            feeds = {f"{name}:0": Feed("float32", tuple(substitute(d, sizes) for d in shapes[name])) for name in shapes}
            with contextlib.suppress(RunFailed):
                trace = runner.trace([node.name for node in analysis.sinks], feeds, False)
                runs += 1
                comparison.compare(trace, sizes)
                comparison.compare_requirements(required, sizes)
                faults += [f"false error at {sizes}: {f}" for f in errors if is_refuted(f, trace, callers)]
    counts.update(built=1, ran=runs > 0, runs=runs, with_errors=bool(errors), tensors=len(tally.tensors))
    counts.update(lists=len(tally.lists), requirements=len(required))
    return faults + [str(contradiction) for contradiction in tally.contradictions.values()]


def test_no_run_contradicts_the_analysis():
    counts = Counter()
    faults = {}
    for seed in SEEDS:
        if found := faults_in(seed, counts):
            faults[seed] = found[0]
            print(f"seed {seed}: {found[0]}", flush=True)
    print(dict(counts))
    assert not faults
    assert counts["ran"] > len(SEEDS) / 3
    assert counts["with_errors"] and counts["lists"] and counts["requirements"]
