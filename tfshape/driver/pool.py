"""A pool of worker processes, in which a killed worker costs only the task that it had.

The pools of `concurrent.futures` and `multiprocessing` fail all tasks or hang then, and outlive a killed parent.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, TypeVar

from tfshape.files.processes import can_fork

Task = TypeVar("Task")
Result = TypeVar("Result")
Channel = Any  # a Connection, or on Windows a PipeConnection


def in_parallel(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    processes: int,
    prepare: Callable[[], None] | None,
    if_killed: Callable[[Task], Result],
) -> Iterator[Result]:
    """The results in the order in which they end. `prepare` is called in each worker."""
    context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")  # a fork has its imports done already
    pending, workers = deque(tasks), []
    busy: dict[Channel, Task] = {}

    def assign(channel: Channel) -> None:
        busy[channel] = pending.popleft()
        with suppress(OSError):  # its death shows when we read
            channel.send(busy[channel])

    try:
        while pending or busy:
            with suppress(OSError):  # a sandbox may allow fewer processes, or none
                while pending and len(busy) < processes:
                    ours, theirs = context.Pipe()
                    with theirs:
                        worker = context.Process(target=_serve, args=(theirs, work, prepare))
                        worker.start()
                    workers.append(worker)
                    assign(ours)
            if not busy:
                yield work(pending.popleft())
                continue
            for channel in list[Channel](wait(list(busy))):
                task = busy.pop(channel)
                try:
                    result = channel.recv()
                except (EOFError, OSError):
                    result = if_killed(task)
                else:
                    if pending:
                        assign(channel)
                yield result
    finally:
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.join()


def _serve(channel: Channel, work: Callable[[Any], object], prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()
    if prepare is not None:
        prepare()
    with suppress(EOFError, ConnectionError):
        while True:
            channel.send(work(channel.recv()))


def _end_with_parent() -> None:
    """However the parent ends. An orphan would hold open the pipe that the parent's caller reads."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
