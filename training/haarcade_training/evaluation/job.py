"""Evaluating models on a labelled set."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from haarcade.detector import Detector
from haarcade.engine import PresetName
from haarcade.errors import UsageError
from haarcade.labels.problems import Problems
from haarcade.threads import thread_count
from haarcade_training.datasets.reading import PathLike, gather
from haarcade_training.evaluation.false_alarms import save_false_alarms
from haarcade_training.evaluation.matching import LEAST_OVERLAP
from haarcade_training.evaluation.scanning import scan
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.progress import Progress, counted
from haarcade_training.report.pages import check_report_path, write_evaluation_report


def evaluate(labelled: PathLike, model: PathLike = "face", **options: Any) -> Evaluation:
    """Score one model on a labelled set. The options are those of `compare`."""
    return compare(labelled, [model], **options)[0]


def compare(
    labelled: PathLike,
    models: Sequence[PathLike],
    *,
    backgrounds: PathLike | Iterable[PathLike] = (),
    label: str | None = None,
    images: PathLike | None = None,
    preset: PresetName = "default",
    min_size: int | None = None,
    threshold: float | None = None,
    overlap: float = LEAST_OVERLAP,
    at: Sequence[int] = (),
    output: PathLike | None = None,
    false_alarms: PathLike | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> list[Evaluation]:
    """Score each model on a labelled set, in any form that `train` reads.

    `output` gets the curves as .svg, or a whole report as .html, with recall at the false-alarm
    counts in `at`. `false_alarms` is a folder for their pictures, to serve as backgrounds.
    `threshold` stands in for each model's default; the curves always cover every candidate.
    """
    if not 0 < overlap < 1:
        raise UsageError(f"overlap must be between 0 and 1, not {overlap}")
    threads = thread_count(threads)
    if output is not None:
        check_report_path(Path(output))
    names = [Path(model).name for model in models]
    if len(set(names)) < len(names):
        names = [os.fspath(model) for model in models]
    if not names or len(set(names)) < len(names):
        raise UsageError("name at least one model, and each only once")
    detectors = {
        name: Detector(model, preset, min_size, threshold, threads=1)
        for name, model in zip(names, models, strict=True)
    }
    with Progress(quiet) as progress:
        progress.show("Reading labels")
        problems = Problems()
        photos = gather(labelled, backgrounds, problems, label, images)
        problems.raise_any()
        for note in problems.notes:
            progress.say(note)
        if all(photo.is_crop for photo in photos):
            progress.say("Crops show no false alarms: name some backgrounds after the set.")
        if false_alarms is not None:
            Path(false_alarms).mkdir(parents=True, exist_ok=True)

        evaluations = scan(photos, detectors, threads, overlap, progress.show)
        progress.show("Writing the results")
        if output is not None:
            write_evaluation_report(Path(output), os.fspath(labelled), evaluations, at)
        if false_alarms is not None:
            saved = {name for e in evaluations for name in save_false_alarms(e, Path(false_alarms))}
            progress.say(
                f"Saved {counted(len(saved), 'false alarm')} in {os.fspath(false_alarms)}. "
                "Before training on them, remove any that show the object."
            )
    return evaluations
