"""TensorFlow in a process of its own, since kernels and shape functions abort or hang on odd input.

The process imports TensorFlow once and forks a child to serve requests, so a crash costs a fork and not an import.
"""

import atexit
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

_SECONDS_PER_REQUEST = 20
_MAX_BYTES = 4 << 30


class Failure(str):
    """TensorFlow's message in place of a result."""


CRASHED = Failure("TensorFlow crashed or hung")


@cache
def _process():
    folder = tempfile.mkdtemp(prefix="tfshape-differential-")
    root = str(Path(__file__).parents[2])
    code = f"import sys; sys.path.insert(0, {root!r}); import tests.conftest, {__name__} as worker; worker.supervise()"
    process = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder)

    @atexit.register
    def stop():
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)

    return process


def ask(function, *arguments):
    """The result of a function of `kernels.py`, or a Failure."""
    process = _process()
    pickle.dump((function, arguments), process.stdin)
    process.stdin.flush()
    answer = pickle.load(process.stdout)
    if isinstance(answer, Exception):
        raise answer
    return answer


def supervise():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    from tests.differential import kernels

    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    while True:
        child = os.fork()
        if child == 0:
            _serve(kernels, answers)
        if os.waitpid(child, 0)[1] == _FINISHED << 8:
            os._exit(0)
        pickle.dump(CRASHED, answers)
        answers.flush()


_FINISHED = 77


def _serve(kernels, answers):
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(_FINISHED)
        signal.alarm(_SECONDS_PER_REQUEST)
        try:
            answer = getattr(kernels, function)(*arguments)
        except Exception as error:
            answer = RuntimeError(f"in the worker: {error!r}")
        signal.alarm(0)
        pickle.dump(answer, answers)
        answers.flush()
