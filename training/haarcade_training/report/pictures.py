"""The small pictures of a report, as data addresses."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array
from haarcade_training.datasets.patches import cut, grown
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.scoring import Case, Evaluation

MARGIN = 0.25
_LONG_SIDE = 120
_MOST_SHOWN = 16
_AVERAGED_PHOTOS = 300


class Picture(NamedTuple):
    """A box and its margin."""

    address: str
    width: int
    height: int


class Mistake(NamedTuple):
    picture: Picture
    score: float
    label: str
    photo_name: str


def worst_misses(evaluation: Evaluation) -> list[Mistake]:
    """Objects that the default threshold misses, lowest score first."""
    cases = _with_labels(evaluation, Evaluation.weakest_objects)
    return _mistakes([pair for pair in cases if pair[0].score < evaluation.default_threshold])


def worst_false_alarms(evaluation: Evaluation) -> list[Mistake]:
    """False alarms that the default threshold passes, highest score first."""
    cases = _with_labels(evaluation, Evaluation.strongest_false_alarms)[::-1]
    return _mistakes([pair for pair in cases if pair[0].score >= evaluation.default_threshold])


def _with_labels(
    evaluation: Evaluation, cases_of: Callable[[Evaluation], list[Case]]
) -> list[tuple[Case, str]]:
    """By rising score. A class that has no objects in the set may still have false alarms."""
    names = {""}
    if evaluation.class_names:
        given = (name for finding in evaluation.findings for name in finding.found.labels.tolist())
        names = {*evaluation.class_names, *given}
    pairs = [
        (case, name)
        for name in sorted(names)
        for case in cases_of(replace(evaluation, label=name or None))
    ]
    return sorted(pairs, key=lambda pair: pair[0].score)


def _mistakes(cases: Sequence[tuple[Case, str]]) -> list[Mistake]:
    return [
        Mistake(_picture(photo, box), score, label, photo.name)
        for (photo, box, score), label in cases[:_MOST_SHOWN]
    ]


def _picture(photo: Photo, box: Array) -> Picture:
    return _encode(cut(photo.pixels(), grown(box, MARGIN), _fit(box[2:])))


def mean_object(photos: Sequence[Photo]) -> Picture:
    positives = [photo for photo in photos if photo.object_count]
    chosen = positives[:: -(-len(positives) // _AVERAGED_PHOTOS)]
    boxes = [photo.boxes[~photo.ignored][:10] for photo in chosen]
    size = _fit(np.array([np.median(np.concatenate([b[:, 2] / b[:, 3] for b in boxes])), 1]))
    total = np.zeros(size[::-1])
    for photo, objects in zip(chosen, boxes, strict=True):
        grey = photo.load()
        for box in objects:
            total += cut(grey, grown(box, MARGIN), size)
    stretched = (total - total.min()) / max(np.ptp(total), 1) * 255
    return _encode(stretched.astype(np.uint8))


def _fit(sides: Array) -> tuple[int, int]:
    width, height = (max(round(float(side / sides.max()) * _LONG_SIDE), 1) for side in sides)
    return width, height


def _encode(pixels: Array) -> Picture:
    content = base64.b64encode(cv2.imencode(".png", pixels)[1].tobytes()).decode()
    return Picture(f"data:image/png;base64,{content}", pixels.shape[1], pixels.shape[0])
