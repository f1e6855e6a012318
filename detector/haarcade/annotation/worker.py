"""What a thread, or a worker of a cluster, does with a batch of files."""

import errno
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from haarcade.annotation.findings import Findings
from haarcade.annotation.photos import annotate_photo
from haarcade.annotation.staging import RunEndedError, Staged
from haarcade.annotation.task import Task
from haarcade.detector import Detector
from haarcade.engine import PresetName
from haarcade.errors import HaarcadeError, ModelError

_loading = threading.Lock()


class Outcome(NamedTuple):
    findings: Findings | None
    staged: Sequence[Staged] = ()
    error: str = ""


def work(tasks: Sequence[Task]) -> list[Outcome]:
    return [_attempt(task) for task in tasks]


def cause_of(error: Exception, task: Task) -> str:
    """Say why a file failed. Raise instead if every file after it would fail as well."""
    if isinstance(error, RunEndedError | ModelError):
        raise error
    if isinstance(error, HaarcadeError):
        return str(error).removeprefix(f"{task.source.path}: ")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        folder = task.staging.folder.parents[1]
        raise RunEndedError(f"{folder}: {error.strerror}; make room and run again") from error
    if isinstance(error, OSError) and error.strerror:
        return f"cannot write the output for it: {error.strerror}"
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _attempt(task: Task) -> Outcome:
    task.staging.check_running()
    settings = task.settings
    with _loading:
        detector = _detector(settings.model, settings.fingerprint, settings.preset)
    try:
        if task.source.is_video:
            from haarcade.annotation.videos import annotate_video  # PyAV is slow to import.

            findings, staged = annotate_video(task, detector)
        else:
            findings, staged = annotate_photo(task, detector)
    except Exception as error:  # Whatever a codec raises, the other files go on.
        return Outcome(None, error=cause_of(error, task))
    if settings.images:
        names = tuple(file.name for file in staged)
        findings = findings._replace(style=settings.style, pictures=names)
    return Outcome(findings, staged)


@lru_cache(maxsize=4)
def _detector(model: str, fingerprint: str, preset: PresetName) -> Detector:
    detector = Detector(model, preset)
    if detector.fingerprint != fingerprint:
        raise ModelError(f"{model}: the model differs from the one that the run began with")
    return detector
