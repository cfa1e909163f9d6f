"""Keeps TensorFlow quiet and on few threads, in the tests and in the processes that they start."""

import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "2")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
os.environ.pop("COLUMNS", None)  # or reports would wrap at the width of whatever terminal runs the tests

pytest.register_assert_rewrite("tests.rules.table")


def pytest_make_parametrize_id(val, argname):
    """Serialized messages and gzip headers differ between processes, and parallel workers must agree on test names."""
    return argname if isinstance(val, bytes) else None
