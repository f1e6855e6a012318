"""Spreading work over cores.

Kernels are serial and release the GIL, and an ordinary pool runs them: Numba's own parallel
layers abort on concurrent calls or after a fork.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from itertools import count
from queue import SimpleQueue
from threading import Lock, Thread, local
from typing import TypeVar

from haarcade.checks import check_whole

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_THREADS = 1024
# On Windows, Ctrl-C is noticed only between waits.
_WAIT_SECONDS = 0.1


def thread_count(threads: int | None) -> int:
    """Check a `threads` argument. None means every core that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    check_whole("threads", threads, 1, MAX_THREADS)
    return int(threads)


class _Helpers:
    """A pool that, unlike ThreadPoolExecutor, still serves once the main script has ended."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._lock = Lock()
        self._spare = 0

    def run(self, task: Callable[[], None], helpers: int) -> None:
        """Run `task`, which must not raise, here and on each helper that wakes in time."""
        futures: list[Future[None]] = [Future() for _ in range(helpers)]
        self._reserve(helpers)
        try:
            for future in futures:
                self._tasks.put((future, task))
            task()
            running = [future for future in futures if not future.cancel()]
            while running and wait(running, _WAIT_SECONDS).not_done:
                pass
        finally:
            self._reserve(-helpers)

    def _reserve(self, helpers: int) -> None:
        # Where no more threads may start, the caller does their work.
        with self._lock, suppress(RuntimeError):
            self._spare -= helpers
            while self._spare < 0:
                Thread(target=self._serve, name="haarcade", daemon=True).start()
                self._spare += 1

    def _serve(self) -> None:
        while True:
            future, task = self._tasks.get()
            if future.set_running_or_notify_cancel():
                task()
                future.set_result(None)
            del task  # It holds the caller's arrays.


@cache
def _helpers(process_id: int) -> _Helpers:
    # Keyed by process, because a forked child inherits the pool but none of its threads.
    return _Helpers()


class _Allowance(local):
    threads = MAX_THREADS
    """The most that a call made on this thread may use."""


_allowance = _Allowance()


def map_threads(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Return `work(job)` for each job, in order. The calling thread does its share.

    Calls made within `work` divide these `threads` between them. After a failure no job starts,
    and those under way finish before it is raised.
    """
    threads = min(threads, _allowance.threads)
    workers = min(threads, len(jobs))
    if workers < 2:
        return [work(job) for job in jobs]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    indices = count()

    def drain() -> None:
        before, _allowance.threads = _allowance.threads, threads // workers
        try:
            while not failures and (index := next(indices)) < len(jobs):
                results[index] = work(jobs[index])
        except BaseException as failure:
            failures.append(failure)
        finally:
            _allowance.threads = before

    _helpers(os.getpid()).run(drain, workers - 1)
    if failures:
        raise next((each for each in failures if isinstance(each, KeyboardInterrupt)), failures[0])
    return [results[index] for index in range(len(jobs))]


def map_runs(
    work: Callable[[slice], Result], length: int, run_length: int, threads: int
) -> list[Result]:
    """Cut `length` rows into runs, and return `work(run)` for each. No rows make one empty run."""
    starts = range(0, max(length, 1), run_length)
    return map_threads(work, [slice(s, min(s + run_length, length)) for s in starts], threads)
