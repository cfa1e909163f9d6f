"""A pool of worker processes."""

from __future__ import annotations

import gc
import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from tfshape.files.processes import can_fork

Task = TypeVar("Task")
Result = TypeVar("Result")


def in_parallel(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    processes: int,
    prepare: Callable[[], None] | None,
    if_killed: Callable[[Task], Result],
) -> Iterator[Result]:
    """The results in the order in which they end. `prepare` is called in each worker."""
    context = multiprocessing.get_context("fork" if can_fork() else "spawn")  # a fork has its imports done already
    others = set(multiprocessing.active_children())
    try:
        pool = ProcessPoolExecutor(processes, context, _start_worker, (prepare,))
    except (OSError, NotImplementedError):  # a sandbox without semaphores
        yield from map(work, tasks)
        return
    try:
        futures = {pool.submit(work, task): task for task in tasks}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenProcessPool:
                yield if_killed(futures[future])
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown()


def _start_worker(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    gc.disable()
    if prepare is not None:
        prepare()
