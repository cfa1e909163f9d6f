"""Regenerates tfshape/model/data/xla_kernels.tsv from the installed TensorFlow's registry of XLA kernels for CPUs."""

from __future__ import annotations

import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework import kernels

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from tfshape.types.dtypes import dtype_name  # noqa: E402

TABLE = ROOT / "tfshape" / "model" / "data" / "xla_kernels.tsv"


def table_text() -> str:
    """A line for each op: its name, and for each type attr the dtypes that some kernel takes."""
    tf.function(tf.negative, jit_compile=True)(1.0)  # the kernels are registered at the first compilation
    allowed: dict[str, dict[str, set[str]]] = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type == "XLA_CPU_JIT":
            attrs = allowed.setdefault(kernel.op, {})
            for constraint in kernel.constraint:
                attrs.setdefault(constraint.name, set()).update(map(dtype_name, constraint.allowed_values.list.type))
    lines = [
        "\t".join([op, *(f"{name}={','.join(sorted(dtypes))}" for name, dtypes in sorted(attrs.items()))]) + "\n"
        for op, attrs in sorted(allowed.items())
    ]
    return "".join(lines)


if __name__ == "__main__":
    TABLE.write_text(table_text())
