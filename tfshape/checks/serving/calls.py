"""Analyses one signature again, for a call whose sizes are known."""

from __future__ import annotations

from collections.abc import Mapping

from tfshape.checks.findings import certain_errors
from tfshape.engine.analysis import Analysis, analyse
from tfshape.types.findings import Finding, TfshapeError
from tfshape.types.given import GivenDims


def called_with(analysis: Analysis, key: str, shapes: Mapping[str, GivenDims]) -> Analysis | None:
    """None if the signature does not take these shapes, which are by input key."""
    inputs = analysis.meta.signatures[key].inputs
    given = tuple((inputs[name].tensor, dims) for name, dims in shapes.items())
    options = analysis.options._replace(inputs=given, signature=key, recorded=False)
    try:
        return analyse(analysis.meta.in_file, options)
    except TfshapeError:
        return None


def new_error(general: Analysis, special: Analysis) -> Finding | None:
    """What stops this call, unless it stops every call and is reported already."""
    errors = [finding for finding in certain_errors(special) if finding.entry is not None]
    known = {finding.site for finding in certain_errors(general)} if errors else ()
    return next((finding for finding in errors if finding.site not in known), None)
