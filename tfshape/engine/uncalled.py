"""Analyses the functions that the top level never reaches."""

from __future__ import annotations

from functools import cache

from tfshape.engine.context import Context, reached_from
from tfshape.engine.inputs import Inputs
from tfshape.engine.walker import Walker
from tfshape.model.attrs import FunctionRef
from tfshape.model.graph import Graph
from tfshape.model.ordering import sources_first


def run_uncalled(walker: Walker, inputs: Inputs, roots: list[Context]) -> list[Context]:
    """Callers go first, so that a function gets declared arguments only if nothing gives it real ones."""
    library = walker.library
    seen = set(reached_from(roots, dead_too=True))
    done = {context.graph.name for context in seen}
    names = [name for name in sorted(library.function_defs) if name not in done]
    bodies = {name: body for name in names if (body := library.function(FunctionRef(name)))}

    @cache
    def callees(name: str) -> list[str]:
        return sorted({f.name for spec in bodies[name].specs for f in spec.functions if f.name in bodies})

    callers_first = sources_first(bodies, callees)[0][::-1]
    called = {callee for name in bodies for callee in callees(name)}

    def turn(name: str) -> int:
        return 2 if name in called else 0 if library.interface(name) is None else 1

    contexts = []
    implementations: dict[tuple[object, ...], list[Context]] = {}

    def note(context: Context) -> None:
        done.add(context.graph.name)
        if key := _interface_key(walker, context.graph):
            implementations.setdefault(key, []).append(context)

    for context in sorted(seen, key=lambda context: context.born):
        note(context)
    for name in sorted(callers_first, key=turn):
        if name not in done:
            # On a GPU, TensorFlow swaps in another implementation of what a call asks for, with the same arguments.
            originals = implementations.get(_interface_key(walker, bodies[name]), [])
            argument_sets = dict.fromkeys(context.arguments for context in originals if context not in contexts)
            for arguments in argument_sets or [inputs.arguments(bodies[name])]:
                contexts.append(walker.run_graph(bodies[name], arguments))
                for context in reached_from(contexts[-1:], True, seen):
                    note(context)
    return contexts


def _interface_key(walker: Walker, graph: Graph) -> tuple[object, ...]:
    """Equal for functions that can stand in for each other; empty for one that can't."""
    interface = walker.library.interface(graph.name) if graph.name else None
    return () if interface is None else (interface, *graph.dtypes[: len(graph.arguments)])
