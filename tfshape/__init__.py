"""Symbolic shape inference and checking for TensorFlow graphs.

The names in `__all__` are the public API, and no submodule is. Each loads on first use, since the command imports this
package too.
"""

import sys

__version__ = "0.2.0"

__all__ = [
    "Change",
    "CheckResult",
    "DiffResult",
    "Feature",
    "Finding",
    "Follower",
    "Handle",
    "InferResult",
    "Layer",
    "Node",
    "Op",
    "Related",
    "ShapeError",
    "Signature",
    "SignatureSummary",
    "Size",
    "SummaryResult",
    "Tensor",
    "TfshapeError",
    "check",
    "diff",
    "infer",
    "infer_op",
    "rule",
    "summary",
]

_HOMES = {
    "api.diffing": ("Change", "DiffResult", "Follower", "diff"),
    "api.graphs": ("check", "infer"),
    "api.results": ("CheckResult", "Feature", "Finding", "InferResult", "Node", "Related", "ShapeError", "Signature"),
    "api.single": ("infer_op",),
    "api.summarizing": ("Layer", "SignatureSummary", "SummaryResult", "summary"),
    "api.tensors": ("Handle", "Tensor"),
    "rules.custom": ("Op", "Size", "rule"),
    "types.findings": ("TfshapeError",),
}

TYPE_CHECKING = False  # without importing typing
if TYPE_CHECKING:
    from tfshape.api.diffing import Change, DiffResult, Follower, diff
    from tfshape.api.graphs import check, infer
    from tfshape.api.results import CheckResult, Feature, Finding, InferResult, Node, Related, ShapeError, Signature
    from tfshape.api.single import infer_op
    from tfshape.api.summarizing import Layer, SignatureSummary, SummaryResult, summary
    from tfshape.api.tensors import Handle, Tensor
    from tfshape.rules.custom import Op, Size, rule
    from tfshape.types.findings import TfshapeError
else:

    class _Package(type(sys)):
        def __getattr__(self, name):
            for home, names in _HOMES.items():
                if name in names:
                    value = vars(self)[name] = getattr(__import__(f"tfshape.{home}", fromlist=[name]), name)
                    return value
            raise AttributeError(f"module 'tfshape' has no attribute {name!r}")

        def __setattr__(self, name, value):
            # Importing the subpackage `diff` would otherwise put it in the place of the function.
            if not (name in __all__ and isinstance(value, type(sys))):
                super().__setattr__(name, value)

        def __dir__(self):
            return [*__all__, "__version__"]

    sys.modules[__name__].__class__ = _Package
