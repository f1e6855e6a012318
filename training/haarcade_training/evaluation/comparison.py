"""Evaluating models on a labelled set."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from haarcade.checks import check_number, check_whole, require
from haarcade.detector import Detector
from haarcade.engine import PresetName
from haarcade.errors import UsageError
from haarcade.labels.problems import DatasetError
from haarcade.threads import thread_count
from haarcade_training.datasets.classes import LabelChoice
from haarcade_training.datasets.photo import Photo, count_classes
from haarcade_training.datasets.reading import PathLike
from haarcade_training.evaluation.false_alarms import save_false_alarms
from haarcade_training.evaluation.matching import LEAST_OVERLAP
from haarcade_training.evaluation.scanning import scan
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.loading import load_data
from haarcade_training.outputs import try_output
from haarcade_training.progress import Progress, counted
from haarcade_training.report.pages import is_report, write_evaluation_report
from haarcade_training.settings import as_list, as_path


def evaluate(
    labelled: PathLike, model: PathLike = "face", *, preset: PresetName = "default", **options: Any
) -> Evaluation:
    """Score one model on a labelled set. The options are those of `compare`."""
    return compare(labelled, [model], preset=preset, **options)[0]


def compare(
    labelled: PathLike,
    models: Sequence[PathLike],
    *,
    backgrounds: PathLike | Iterable[PathLike] = (),
    label: LabelChoice = None,
    images: PathLike | None = None,
    crops: bool = False,
    preset: PresetName = "default",
    min_size: float | None = None,
    max_size: float | None = None,
    threshold: float | None = None,
    overlap: float = LEAST_OVERLAP,
    at: Sequence[int] = (),
    output: PathLike | None = None,
    false_alarms: PathLike | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> list[Evaluation]:
    """Score each model on a labelled set, in any form that `train` reads, or on its test part.

    `output` gets the curves as .svg, or a whole report as .html, with recall at the false-alarm
    counts in `at`. `false_alarms` is a folder for their pictures, to serve as backgrounds.
    `threshold` stands in for each model's default; the curves always cover every candidate.
    """
    labelled, threads, at = as_path("labelled", labelled), thread_count(threads), as_list(at)
    check_number("overlap", overlap, 0, 1)
    require("overlap", overlap, 0 < overlap < 1, "between 0 and 1")
    for count in at:
        check_whole("at", count, 0)
    folder = None if false_alarms is None else as_path("false_alarms", false_alarms)
    if output is not None:
        if (output := as_path("output", output)).suffix.lower() not in (".html", ".svg"):
            raise UsageError(f"{output}: the output should end in .html or .svg")
        try_output(output, is_report, "one of our reports")
    detectors = {
        name: Detector(model, preset, min_size, threshold, threads=1, max_size=max_size)
        for name, model in _named(as_list(models)).items()
    }
    with Progress(quiet) as progress:
        parts, problems = load_data(labelled, backgrounds, label, images, crops, progress)
        problems.raise_any()
        part, photos = parts.for_evaluation()
        title = f"the {part} part of {labelled}" if part else str(labelled)
        if part:
            progress.say(f"Scoring {title}.")
        photos = _for_models(photos, detectors, progress.say)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

        evaluations = scan(photos, detectors, threads, overlap, progress.show, bool(label))
        progress.show("Writing the results")
        if output is not None:
            write_evaluation_report(output, title, evaluations, at)
        if folder:
            saved = {name for each in evaluations for name in save_false_alarms(each, folder)}
            progress.say(
                f"Saved {counted(len(saved), 'false alarm')} in {folder}. "
                "Before training on them, remove any that show the object."
            )
    return evaluations


def _named(models: Sequence[PathLike]) -> dict[str, PathLike]:
    """Name the models by their files or, if those are alike, by their paths."""
    paths = [as_path("model", model) for model in models]
    for names in ([path.name for path in paths], list(map(str, paths))):
        if 0 < len(models) == len(set(names)):
            return dict(zip(names, models, strict=True))
    raise UsageError("name at least one model, and each only once")


def _for_models(
    photos: list[Photo], detectors: Mapping[str, Detector], say: Callable[[str], None]
) -> list[Photo]:
    """Of several classes, make background of those that no model is meant to find."""
    labelled = {name.casefold(): name for name in sorted(count_classes(photos))}
    if len(labelled) < 2:
        return photos
    for model, detector in detectors.items():
        if not any(name.casefold() in labelled for name in detector.class_names):
            raise DatasetError(
                f"{model} finds {', '.join(detector.class_names)}, which the set does not name; "
                f"choose its class with --label: {', '.join(labelled.values())}"
            )
    known = {name.casefold() for detector in detectors.values() for name in detector.class_names}
    if others := [name for key, name in labelled.items() if key not in known]:
        say(f"These classes count as background, since no model has them: {', '.join(others)}.")
    return [_without(photo, others) for photo in photos]


def _without(photo: Photo, classes: list[str]) -> Photo:
    if photo.labels is None:
        return photo
    kept = ~np.isin(photo.labels, classes)
    arrays: dict[str, Any] = {
        k: v[kept] for k, v in vars(photo).items() if isinstance(v, np.ndarray)
    }
    return replace(photo, **arrays)
