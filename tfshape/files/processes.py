"""Child processes that answer through a pipe, and signals. A fork costs less than importing `multiprocessing`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

from tfshape.types.findings import TfshapeError

Result = TypeVar("Result")


def can_fork(on_macos: bool = False) -> bool:
    """Whether a forked child can go on working. TensorFlow's threads don't survive a fork, nor may macOS's."""
    return (hasattr(os, "fork") if on_macos else sys.platform == "linux") and "tensorflow" not in sys.modules


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else min(os.cpu_count() or 1, 61)


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Lets the block clean up before a SIGTERM or SIGHUP ends the process."""
    import signal

    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        if not received:  # a second one must not cut the cleaning short
            received.append(number)
            raise SystemExit(128 + number)

    handled = []
    try:
        with suppress(ValueError):  # only the main thread may handle signals
            for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, unwind)
                    handled.append(number)
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


class ChildDied(Exception):
    """A child ended without an answer. The message says how."""


@contextmanager
def forked(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Starts the work in a child, and yields a function that waits for its result or raises its error.

    The child does not outlive the block.
    """
    import pickle
    import signal

    reading, writing = os.pipe()
    with open(reading, "rb") as answers:
        try:
            child = os.fork()
            if child == 0:
                answers.close()
                _answer(work, writing)
        finally:
            os.close(writing)
        running = True

        def result() -> Result:
            nonlocal running
            answer = answers.read()
            status, running = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), False
            if status or not answer:
                raise ChildDied(signal.strsignal(-status) if status < 0 else f"exit status {status}")
            found: Result | Exception = pickle.loads(answer)
            if isinstance(found, Exception):
                raise found
            return found

        with unwinding_on_termination():
            try:
                yield result
            finally:
                if running:
                    os.kill(child, signal.SIGKILL)  # a running kernel ignores Ctrl-C
                    os.waitpid(child, 0)


def _answer(work: Callable[[], object], descriptor: int) -> NoReturn:
    import pickle

    try:
        try:
            result = work()
        except TfshapeError as error:
            result = TfshapeError(str(error))
        except Exception:
            import traceback

            result = RuntimeError(traceback.format_exc())
        with open(descriptor, "wb") as pipe:
            pickle.dump(result, pipe)
    finally:
        os._exit(0)
