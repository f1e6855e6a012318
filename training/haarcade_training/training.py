"""From the user's folders and files to a model."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from haarcade.checks import check_number, require
from haarcade.errors import UsageError
from haarcade_training.datasets.classes import LabelChoice
from haarcade_training.datasets.preparation import digest_pixels, prepare
from haarcade_training.datasets.reading import PathLike
from haarcade_training.datasets.synthesis import MAX_ANGLES, Angles
from haarcade_training.job import Training, TrainingJob
from haarcade_training.loading import load_data
from haarcade_training.progress import Listener, Progress
from haarcade_training.rounds import Trainer
from haarcade_training.settings import as_list, as_path


def train(
    positives: PathLike,
    backgrounds: PathLike | Iterable[PathLike] = (),
    output: PathLike = "model.npz",
    *,
    label: LabelChoice = None,
    images: PathLike | None = None,
    crops: bool = False,
    max_angles: Angles = MAX_ANGLES,
    threads: int | None = None,
    restart: bool = False,
    quiet: bool = False,
    progress: Listener | None = None,
    **settings: Any,
) -> Training:
    """Train a detector and write it to `output`, with a checkpoint and a report beside it.

    `positives` is a folder of crops, photos with boxes, or one picture; `backgrounds` are folders
    or lists of images without the object. An `output` ending in .xml gets a classic cascade that
    OpenCV can run. `settings` are the fields of NativeTrainer, or of ClassicTrainer for XML.
    An interrupted call carries on where it stopped when it is repeated. `progress` is called with
    each Status, from any thread; an exception that it raises interrupts the training.
    """
    source = as_path("positives", positives)
    trainer = _choose_trainer(as_path("output", output), settings)
    require("max_angles", max_angles, len(as_list(max_angles)) == 3, "three angles in radians")
    for angle in max_angles:
        check_number("each of max_angles", angle, 0, 3.15)
    with Progress(quiet, progress) as shown:
        job = TrainingJob(trainer, output, threads, restart, shown)
        window = settings.get("window")
        parts, problems = load_data(source, backgrounds, label, images, crops, shown, window)
        digests = digest_pixels(parts.photos, problems, job.threads, shown.show)
        problems.raise_any()
        shown.show("Splitting the data")
        seed = settings.get("seed", 0)
        return job.run(*prepare(parts, digests, seed, max_angles, shown.say), parts.test, digests)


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
