"""Running jobs on threads or on a Dask cluster, a few at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

from haarcade.errors import HaarcadeError, UsageError

Job = TypeVar("Job")
Result = TypeVar("Result")

CONNECT_SECONDS = 15
FIRST_WORKER_SECONDS = 120


class Pool(NamedTuple):
    executor: Executor
    slots: int
    is_local: bool


def as_they_finish(
    executor: Executor, function: Callable[[Job], Result], jobs: Iterable[Job], limit: int
) -> Iterator[tuple[Job, Future[Result]]]:
    """Yield each job with its finished future. At most `limit` jobs are held at a time."""
    running: dict[Future[Result], Job] = {}
    finished: SimpleQueue[Future[Result]] = SimpleQueue()

    def take() -> tuple[Job, Future[Result]]:
        while True:
            with suppress(Empty):  # On Windows, Ctrl-C is noticed only between waits.
                future = finished.get(timeout=0.1)
                return running.pop(future), future

    for job in jobs:
        future = executor.submit(function, job)
        running[future] = job
        future.add_done_callback(finished.put)
        while len(running) >= limit or not finished.empty():
            yield take()
    while running:
        yield take()


@contextmanager
def open_pool(threads: int, cluster: str | None) -> Iterator[Pool]:
    if cluster is None:
        with ThreadPoolExecutor(threads, "haarcade-annotate") as executor:
            yield Pool(executor, threads, is_local=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("a cluster needs an extra: pip install 'haarcade[cluster]'") from None
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HaarcadeError(f"{cluster}: cannot reach a Dask scheduler: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise HaarcadeError(f"{cluster}: the scheduler has no workers") from None
        # Twice what is there now, so that workers which join later get work too.
        slots = 2 * sum(client.nthreads().values())
        yield Pool(client.get_executor(pure=False), slots, is_local=False)
