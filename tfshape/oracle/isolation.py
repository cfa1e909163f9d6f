"""Keeps TensorFlow in a child process, since a kernel may abort on made-up input."""

from __future__ import annotations

import mmap
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import NoReturn, TypeVar

from tfshape.types.findings import TfshapeError

Result = TypeVar("Result")
Guard = Callable[[], "str | None"]  # call it before each run; it says why if that run must be left out

_MAX_CRASHES = 6
_COUNTER_BYTES = 8


def unguarded() -> None:
    return None


def isolated(work: Callable[[Guard], Result]) -> Result:
    """After a crash the work starts over, and leaves out the run that crashed. It must repeat itself exactly."""
    if not hasattr(os, "fork") or "tensorflow" in sys.modules:  # TensorFlow's threads would not survive a fork
        return work(unguarded)
    crashes: dict[int, str] = {}
    while True:
        with mmap.mmap(-1, _COUNTER_BYTES) as counter:
            answer, status = _in_child(work, counter, crashes)
            begun = int.from_bytes(counter[:])
        if answer:
            result: Result | Exception = pickle.loads(answer)
            if isinstance(result, Exception):
                raise result
            return result
        cause = f"TensorFlow crashed ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"
        if not begun:
            raise TfshapeError(f"{cause} while it loaded the model")
        if begun in crashes or len(crashes) + 1 == _MAX_CRASHES:
            raise TfshapeError(f"{cause} again and again; give sizes that the model takes with --input NAME=DIMS")
        crashes[begun] = cause


def _in_child(work: Callable[[Guard], object], counter: mmap.mmap, crashes: Mapping[int, str]) -> tuple[bytes, int]:
    """The pickled result, which is empty after a crash, and the exit status."""

    def guard() -> str | None:
        begun = int.from_bytes(counter[:]) + 1
        counter[:] = begun.to_bytes(_COUNTER_BYTES)
        return crashes.get(begun)

    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        _answer(lambda: work(guard), writing)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            answer = pipe.read()
    except BaseException:
        os.kill(child, signal.SIGKILL)  # a running kernel ignores Ctrl-C
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return answer if status == 0 else b"", status


def _answer(work: Callable[[], object], descriptor: int) -> NoReturn:
    import resource

    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(2, 1)  # what the model prints must not mix with the result
        try:
            result = work()
        except TfshapeError as error:
            result = TfshapeError(str(error))
        except Exception:
            result = RuntimeError(traceback.format_exc())
        with open(descriptor, "wb") as pipe:
            pickle.dump(result, pipe)
    finally:
        os._exit(0)
