"""What a thread, or a worker of a cluster, does with a group of files."""

import errno
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from haarcade.annotation.findings import Entry
from haarcade.annotation.photos import Pausing, annotate_photo
from haarcade.annotation.staging import RunEndedError, Staged, digest_of_file
from haarcade.annotation.task import Task
from haarcade.detector import Detector
from haarcade.engine import PresetName
from haarcade.errors import HaarcadeError, ModelError

_loading = threading.Lock()


class Outcome(NamedTuple):
    entry: Entry
    """With its new findings, or else its error."""
    staged: Sequence[Staged] = ()


def work(tasks: Sequence[Task]) -> list[Outcome]:
    """The tasks share their settings."""
    tasks = list(map(_with_detector, tasks))
    attempts, outcomes, paused = list(map(_attempt, tasks)), {}, {}

    def resume(number: int, found: Any) -> None:
        try:
            paused[number] = attempts[number].send(found)
        except StopIteration as end:
            outcomes[number] = end.value

    for number in range(len(tasks)):
        resume(number, None)
    results = tasks[min(paused)].find(list(paused.values())) if paused else []
    for number, found in zip(list(paused), results, strict=True):
        resume(number, found)
    return [outcomes[number] for number in range(len(tasks))]


def attempt(task: Task) -> Outcome:
    return work([task])[0]


def _with_detector(task: Task) -> Task:
    if not isinstance(task.model, str):
        return task
    search = task.settings.search
    with _loading:
        return task._replace(model=_detector(task.model, search.fingerprint, search.preset))


def _attempt(task: Task) -> Pausing[Outcome]:
    entry, model = replace(task.entry), task.model
    task.staging.check_running()
    try:
        if model or entry.findings is None:
            entry.digest = _digest(entry.path)
            entry.search_key = task.settings.search_key if model else ""
            entry.revision += 1
        if entry.is_video:
            from haarcade.annotation.videos import annotate_video  # PyAV is slow to import.

            return Outcome(entry, annotate_video(task._replace(entry=entry)))
        return Outcome(entry, (yield from annotate_photo(task._replace(entry=entry))))
    except Exception as error:  # Whatever a codec raises, the other files go on.
        return failed(task, error)


def failed(task: Task, error: Exception) -> Outcome:
    """Say why a file failed. Raise instead if every file after it would fail as well."""
    if isinstance(error, RunEndedError | ModelError):
        raise error
    if isinstance(error, HaarcadeError):
        cause = str(error).removeprefix(f"{task.entry.path}: ")
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        folder = task.staging.folder.parents[1]
        raise RunEndedError(f"{folder}: {error.strerror}; make room and run again") from error
    elif isinstance(error, OSError) and error.strerror:
        cause = f"cannot write the output for it: {error.strerror}"
    else:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return Outcome(replace(task.entry, error=cause))


def _digest(path: str) -> str:
    try:
        return digest_of_file(Path(path))
    except OSError as error:
        raise HaarcadeError(str(error.strerror)) from error


@lru_cache(maxsize=4)
def _detector(model: str, fingerprint: str, preset: PresetName) -> Detector:
    detector = Detector(model, preset)
    if detector.fingerprint != fingerprint:
        raise ModelError(f"{model}: the model differs from the one that the run began with")
    return detector
