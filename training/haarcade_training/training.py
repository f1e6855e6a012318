"""From the user's folders and files to a model."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from haarcade.errors import UsageError
from haarcade.labels.problems import Problems
from haarcade.threads import thread_count
from haarcade_training.datasets.preparation import digest_pixels, prepare
from haarcade_training.datasets.reading import PathLike, gather
from haarcade_training.datasets.synthesis import MAX_ANGLES, Angles
from haarcade_training.job import Job, Training
from haarcade_training.progress import Progress
from haarcade_training.rounds import Trainer


def train(
    positives: PathLike,
    backgrounds: PathLike | Iterable[PathLike] = (),
    output: PathLike = "model.npz",
    *,
    label: str | None = None,
    images: PathLike | None = None,
    max_angles: Angles = MAX_ANGLES,
    threads: int | None = None,
    restart: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Training:
    """Train a detector and write it to `output`, with a checkpoint and a report beside it.

    `positives` is a folder of crops, photos with boxes, or one picture; `backgrounds` are folders
    or lists of images without the object. An `output` ending in .xml gets a classic cascade that
    OpenCV can run. `settings` are the fields of NativeTrainer, or of ClassicTrainer for XML.
    An interrupted call carries on where it stopped when it is repeated.
    """
    trainer = _choose_trainer(Path(output), settings)
    if len(max_angles) != 3 or not all(0 <= angle <= 3.15 for angle in max_angles):
        raise UsageError(f"max_angles takes three angles from 0 to 3.15 radians, not {max_angles}")
    with Progress(quiet) as progress:
        job = Job(trainer, Path(output), thread_count(threads), restart, progress)
        job.try_output()
        progress.show("Reading labels")
        problems = Problems()
        photos = gather(positives, backgrounds, problems, label, images, settings.get("window"))
        digests = digest_pixels(photos, problems, job.threads, progress.show)
        problems.raise_any()
        for note in problems.notes:
            progress.say(note)
        progress.show("Splitting the data")
        seed = settings.get("seed", 0)
        return job.run(*prepare(photos, digests, seed, max_angles, progress.say), digests)


def _choose_trainer(output: Path, settings: dict[str, Any]) -> Trainer:
    kind: Any
    if output.suffix.lower() == ".xml":
        from haarcade_training.classic.trainer import ClassicTrainer

        kind, name = ClassicTrainer, "a classic cascade (an output ending in .xml)"
    else:
        from haarcade_training.native.trainer import NativeTrainer

        kind, name = NativeTrainer, "a native model (an output not ending in .xml)"
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := [setting for setting in settings if setting not in known]:
        raise UsageError(f"{name} has no setting {unknown[0]}; it has {', '.join(known)}")
    trainer: Trainer = kind(**settings)
    return trainer
