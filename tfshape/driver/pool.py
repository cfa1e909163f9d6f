"""Worker processes for `batch`."""

from __future__ import annotations

import gc
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from tfshape.driver.batch import JobResult, run_and_collect
from tfshape.driver.jobs import Job


def in_parallel(jobs: Sequence[Job], processes: int, prepare: Callable[[], None] | None) -> Iterator[JobResult]:
    # A forked worker has its imports done already.
    can_fork = sys.platform == "linux" and "tensorflow" not in sys.modules
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    others = set(multiprocessing.active_children())
    try:
        pool = ProcessPoolExecutor(processes, context, _start_worker, (prepare,))
    except (OSError, NotImplementedError):  # a sandbox without semaphores
        yield from map(run_and_collect, jobs)
        return
    try:
        futures = {pool.submit(run_and_collect, job): job.path for job in jobs}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenProcessPool:
                failure = f"{futures[future]}: a worker was killed, perhaps for lack of memory; try --jobs 1"
                yield JobResult(futures[future], [], failure=failure)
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
