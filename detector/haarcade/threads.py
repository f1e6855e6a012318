"""Spreading work over cores.

Kernels are serial and release the GIL, and an ordinary pool runs them: Numba's own parallel
layers abort on concurrent calls or after a fork.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from typing import TypeVar

from haarcade.errors import UsageError

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    """Check a `threads` argument. None means every core that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not 1 <= threads <= MAX_THREADS:
        raise UsageError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
    return int(threads)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but none of its threads.
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="haarcade")


def map_threads(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Return `work(job)` for each job, in order. The calling thread does its share."""
    if threads == 1 or len(jobs) < 2:
        return [work(job) for job in jobs]
    results: dict[int, Result] = {}
    tickets = count()
    failed = False

    def drain() -> None:
        nonlocal failed
        try:
            while not failed and (index := next(tickets)) < len(jobs):
                results[index] = work(jobs[index])
        except BaseException:
            failed = True
            raise

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, len(jobs)) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(jobs))]


def map_runs(
    work: Callable[[slice], Result], length: int, run_length: int, threads: int
) -> list[Result]:
    """Cut `length` rows into runs, and return `work(run)` for each. No rows make one empty run."""
    starts = range(0, max(length, 1), run_length)
    return map_threads(work, [slice(s, min(s + run_length, length)) for s in starts], threads)
