"""Saving a model's false alarms as backgrounds for the next training run."""

import hashlib
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from haarcade.arrays import Array
from haarcade.boxes import areas, intersections
from haarcade.files import write_atomically
from haarcade_training.datasets.patches import grown
from haarcade_training.evaluation.scoring import Case, Evaluation

MOST_SAVED = 10_000
_MARGINS = (0.5, 0.25, 0.1)
_MOST_OF_AN_OBJECT = 0.25


def save_false_alarms(evaluation: Evaluation, folder: Path) -> set[str]:
    """Write the false alarms that the default or suggested threshold passes; return the names."""
    threshold = min(evaluation.default_threshold, evaluation.suggested_threshold)
    cases = [case for case in evaluation.strongest_false_alarms() if case.score >= threshold]
    by_photo = sorted(cases[:MOST_SAVED], key=lambda case: id(case.photo))
    names = set()
    for photo, group in groupby(by_photo, lambda case: case.photo):
        pixels = photo.pixels()
        for case in group:
            if (corners := _clear_region(case)) is not None:
                left, top, right, bottom = corners
                content = cv2.imencode(".png", pixels[top:bottom, left:right])[1].tobytes()
                # Named by content, so that runs add to one folder and replace nothing.
                names.add(name := f"{hashlib.sha256(content).hexdigest()[:16]}.png")
                write_atomically(folder / name, content)
    return names


def _clear_region(case: Case) -> Array | None:
    """Return the corners of the widest margin that shows little of any labelled object."""
    objects = case.photo.boxes
    for margin in _MARGINS:
        box = grown(case.box, margin)
        corners = np.r_[box[:2], box[:2] + box[2:]].round().clip(0, case.photo.size * 2)
        shown = intersections(np.r_[corners[:2], corners[2:] - corners[:2]][None], objects)[0]
        clear = (shown <= _MOST_OF_AN_OBJECT * areas(objects)).all()
        if clear and (corners[2:] > corners[:2]).all():
            return np.asarray(corners, int)
    return None
