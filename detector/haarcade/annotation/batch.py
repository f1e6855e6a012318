"""Seeing every file through: reusing a result or getting a new one, and putting it in place."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from haarcade.annotation.findings import Entry
from haarcade.annotation.outputs import Outputs
from haarcade.annotation.pools import Pool, as_they_finish
from haarcade.annotation.summary import Summary
from haarcade.annotation.task import Task
from haarcade.annotation.worker import Outcome, attempt, failed, work
from haarcade.detector import Detector
from haarcade.errors import HaarcadeError

# Groups held for each slot: enough that no worker waits while results are put in place.
QUEUE_DEPTH = 4
# Handing over a job costs as much as searching a small photo, so small files go in groups.
GROUP_FILES, GROUP_BYTES = 16, 1_000_000


@dataclass
class Batch:
    outputs: Outputs
    model: Detector | str
    threads: int
    summary: Summary
    progress: Callable[[Summary], None]
    given: Collection[int] = ()
    """The entries whose boxes a label file gives, so that they need no search."""
    corrected: Collection[int] = ()
    """Those among them whose boxes it has changed."""

    def run(self, pool: Pool) -> None:
        limit = QUEUE_DEPTH * pool.slots
        size = min(max(self.summary.files // limit, 1), GROUP_FILES)
        videos: list[int] = []

        def pooled() -> Iterator[Task]:
            for entry in self.outputs.folder.ledger.entries():
                if entry.is_video and pool.is_local:
                    videos.append(entry.number)
                elif task := self._task_for(entry, self.threads if pool.is_local else 1):
                    yield task

        try:
            for tasks, future in as_they_finish(
                pool.executor, work, _grouped(pooled(), size), limit
            ):
                for task, outcome in zip(tasks, _outcomes(tasks, future), strict=True):
                    self._accept(task, outcome)
            # A video keeps all threads busy by itself, so each takes its turn.
            for number in videos:
                if video := self._task_for(self.outputs.folder.ledger.entry(number), self.threads):
                    self._accept(video, attempt(video))
        finally:
            self.outputs.staging.stop_workers()

    def _task_for(self, entry: Entry, threads: int) -> Task | None:
        """Settle an entry that needs no work, or return the task that it needs."""
        outputs, settings = self.outputs, self.outputs.settings
        if entry.error:
            self._fail(entry)
            return None
        searches = entry.search_key != settings.search_key and entry.number not in self.given
        is_new = searches or entry.findings is None
        draws = settings.images and (is_new or not outputs.has_pictures(entry))
        model, neighbours = self.model if searches else None, min(threads, self.summary.files)
        task = Task(entry, settings, outputs.staging, model, draws, threads, neighbours)
        if is_new or draws or not outputs.has_preview(entry) or entry.number in self.corrected:
            return task
        self._accept(task, Outcome(entry), reused=True)
        return None

    def _accept(self, task: Task, outcome: Outcome, reused: bool = False) -> None:
        entry = outcome.entry
        try:
            if not entry.error:
                if not reused:
                    self.outputs.put_pictures(entry, outcome.staged, task.draws)
                self.outputs.put_labels(entry, entry.number in self.corrected)
        except (HaarcadeError, OSError) as error:
            self.outputs.folder.discard(outcome.staged)
            entry = failed(task, error).entry
        if entry.error:
            self._fail(entry)
            return
        self.summary.reused += reused
        self.summary.annotated += not reused
        self.outputs.folder.ledger.commit_if_due()
        self.progress(self.summary)

    def _fail(self, entry: Entry) -> None:
        self.outputs.folder.record_failure(entry)
        self.summary.failures.append(f"{entry.path}: {entry.error}")
        self.progress(self.summary)


def _grouped(tasks: Iterator[Task], size: int) -> Iterator[list[Task]]:
    """Group small files. A large one closes its group."""
    group, weight = [], 0
    for task in tasks:
        group.append(task)
        weight += task.entry.size
        if len(group) == size or weight > GROUP_BYTES:
            yield group
            group, weight = [], 0
    if group:
        yield group


def _outcomes(tasks: Sequence[Task], future: Future[list[Outcome]]) -> list[Outcome]:
    if future.cancelled():
        raise HaarcadeError("lost the cluster's scheduler; run again to carry on")
    try:
        return future.result()
    except Exception as error:  # A cluster gives up on files that keep killing its workers.
        return [failed(task, error) for task in tasks]
