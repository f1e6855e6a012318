"""Seeing every source through: reusing a result or getting a new one, and putting it in place."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from haarcade.annotation.findings import Entry, Findings
from haarcade.annotation.folder import PLAIN, REDACTED, OutputFolder
from haarcade.annotation.pools import Pool, as_they_finish
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import Source, suffix_of
from haarcade.annotation.summary import Summary
from haarcade.annotation.tables import pictures_of
from haarcade.annotation.task import Task
from haarcade.annotation.worker import Outcome, cause_of, work
from haarcade.errors import HaarcadeError
from haarcade.labels import WRITTEN_FORMATS

# Jobs held for each slot: enough that no worker waits while results are put in place.
QUEUE_DEPTH = 4
# A round trip through a cluster's scheduler costs as much as several small photos.
GROUP_FILES, GROUP_BYTES = 16, 4_000_000


@dataclass
class Batch:
    folder: OutputFolder
    settings: Settings
    formats: Sequence[str]
    label: str
    threads: int
    summary: Summary
    progress: Callable[[Summary], None]

    def run(self, pool: Pool) -> None:
        ledger = self.folder.ledger
        for source in ledger.sources():
            if not source.error:
                ledger.claim_name(source, _copy_name(source))
        limit = QUEUE_DEPTH * pool.slots
        size = 1 if pool.is_local else min(max(self.summary.files // limit, 1), GROUP_FILES)
        groups = _grouped(self._outstanding(pool), size)
        try:
            for tasks, future in as_they_finish(pool.executor, work, groups, limit):
                for task, outcome in zip(tasks, _outcomes(tasks, future), strict=True):
                    self._accept(task, outcome)
        finally:
            self.folder.staging.stop_workers()

    def _outstanding(self, pool: Pool) -> Iterator[Task]:
        """Settle the sources that need no work, and yield a task for each of the others."""
        folder, settings = self.folder, self.settings
        threads = self.threads if pool.is_local else 1
        neighbours = min(threads, self.summary.files)
        for source in folder.ledger.sources():
            if source.error:
                self._fail(source, source.error)
                continue
            name, stem = folder.ledger.names_of(source)
            task = Task(source, name, stem, settings, folder.staging, threads, neighbours)
            findings = folder.ledger.recall(source, task.key)
            if findings and (not settings.images or self._has_pictures(findings)):
                self._accept(task, Outcome(findings), reused=True)
            else:
                yield task

    def _has_pictures(self, findings: Findings) -> bool:
        same_style = findings.style == self.settings.style
        return same_style and all(map(self.folder.has, findings.pictures))

    def _accept(self, task: Task, outcome: Outcome, reused: bool = False) -> None:
        folder, source, findings = self.folder, task.source, outcome.findings
        if findings is None:
            self._fail(source, outcome.error)
            return
        try:
            if not reused:
                if self.settings.images:
                    folder.ledger.forget(source)  # It must not outlive the pictures it describes.
                    kind = REDACTED if self.settings.redacts else PLAIN
                    folder.publish(source.path, kind, outcome.staged)
                folder.ledger.remember(source, task.key, findings)
            for name in self.formats:
                if (make := WRITTEN_FORMATS[name].sidecar) and not source.is_video:
                    (photo,) = pictures_of(
                        Entry(source, findings), self.label, task.name, task.stem
                    )
                    if sidecar := make(photo, [self.label]):
                        folder.publish_bytes(source.path, name, *sidecar)
        except (HaarcadeError, OSError) as error:
            self._fail(source, cause_of(error, task))
            return
        self.summary.reused += reused
        self.summary.annotated += not reused
        self.progress(self.summary)

    def _fail(self, source: Source, cause: str) -> None:
        self.folder.ledger.fail(source, cause)
        self.summary.failures.append(f"{source.path}: {cause}")
        self.progress(self.summary)


def _copy_name(source: Source) -> str:
    if source.is_video:
        from haarcade.media.video_writer import CONTAINERS  # PyAV is slow to import.

        if suffix_of(source.name) not in CONTAINERS:
            return f"{source.name}.mkv"
    return source.name


def _grouped(tasks: Iterator[Task], size: int) -> Iterator[list[Task]]:
    """Group small files. A large one closes its group."""
    group: list[Task] = []
    for task in tasks:
        group.append(task)
        if len(group) == size or sum(member.source.size for member in group) > GROUP_BYTES:
            yield group
            group = []
    if group:
        yield group


def _outcomes(tasks: Sequence[Task], future: Future[list[Outcome]]) -> list[Outcome]:
    if future.cancelled():
        raise HaarcadeError("lost the cluster's scheduler; run again to carry on")
    try:
        return future.result()
    except Exception as error:  # A cluster gives up on files that keep killing its workers.
        return [Outcome(None, error=cause_of(error, task)) for task in tasks]
