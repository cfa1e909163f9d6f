"""Joins the results of undecided branches, and remembers them where they differ in shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfshape.types.compare import MAYBE, Truth, all_of, any_of, as_truth, negate
from tfshape.types.dims import select
from tfshape.types.findings import Mismatch, Related
from tfshape.types.shapes import same_shape
from tfshape.types.symbols import Site
from tfshape.types.tensor import FAKE_PARAM, Disjuncts, Type, join, join_with, scalar

_MAX_OPTIONS = 8


def join_branches(site: Site, options: Sequence[Type], first_taken: Truth = MAYBE) -> Type:
    """Joins the results of an undecided branch.

    `first_taken` decides between two options; where it is a condition on sizes, so may the result be.
    """
    if len(options) == 2 and first_taken is not MAYBE and options[0] != options[1]:
        then, otherwise = options
        joined = join_with(then, otherwise, lambda a, b: select(first_taken, a, b))
        if joined.dtype == "bool" and joined.shape == ():
            a, b = (as_truth(option.value and option.value[0]) for option in options)
            joined = scalar(any_of(all_of(first_taken, a), all_of(negate(first_taken), b)), "bool")
    else:
        joined = join(*options)
    return _with_options(joined, site, options)


def without_disjuncts(tensor: Type) -> Type:
    """Drops a tensor's disjuncts as it enters another branch.

    Inside another branch some options may be ruled out, by a test that we can't relate to theirs.
    """
    return tensor._replace(hint=None) if type(tensor.hint) is Disjuncts else tensor


def try_disjuncts(
    inputs: tuple[Type, ...], outputs: tuple[Type, ...], infer: Callable[[tuple[Type, ...]], tuple[Type, ...]]
) -> tuple[tuple[Type, ...], Mismatch | None]:
    """Runs a rule on each option. Returns the outputs with their own options, and a hazard if only some fit.

    Raises Mismatch if none does.
    """
    hints = [tensor.hint for tensor in inputs if type(tensor.hint) is Disjuncts]
    branch, count = hints[0].branch, len(hints[0].options)
    results, failures = [], []
    for number in range(count):
        picked = tuple(
            t.hint.options[number]
            if type(t.hint) is Disjuncts and t.hint.branch == branch and len(t.hint.options) == count
            else t
            for t in inputs
        )
        try:
            results.append(infer(picked))
        except Mismatch as mismatch:
            failures.append(mismatch)
    if not failures:
        return tuple(_with_options(tensor, branch, [r[i] for r in results]) for i, tensor in enumerate(outputs)), None
    related = (Related(branch, f"the branches give {' or '.join(map(str, dict.fromkeys(hints[0].options)))}"),)
    if not results and len(hints) == 1:
        raise Mismatch(f"{failures[0].message}, and no other branch's result fits", failures[0].code, related=related)
    hazard = Mismatch(f"one branch's result does not fit: {failures[0].message}", "branch-mismatch", related=related)
    return tuple(map(without_disjuncts, outputs)), hazard


def _with_options(joined: Type, site: Site, options: Sequence[Type]) -> Type:
    real = [option for option in options if option.hint != FAKE_PARAM]
    if len(real) < len(options):
        return joined
    if joined.handle is not None:
        joined = joined._replace(handle=joined.handle.after_branch(site, [option.handle for option in real]))
    flat = [part for option in real for part in (option.hint.options if type(option.hint) is Disjuncts else (option,))]
    if len(flat) <= _MAX_OPTIONS and any(same_shape(flat[0].shape, other.shape) is False for other in flat[1:]):
        return joined._replace(hint=Disjuncts(site, tuple(flat)))
    return joined
