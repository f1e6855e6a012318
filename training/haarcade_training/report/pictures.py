"""The small pictures of a report, as data addresses."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array
from haarcade_training.datasets.patches import cut, grown
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.scoring import Case

MARGIN = 0.25
_LONG_SIDE = 120
_AVERAGED_PHOTOS = 300


class Picture(NamedTuple):
    """A box and its margin."""

    address: str
    width: int
    height: int


def case_picture(case: Case) -> Picture:
    return _encode(cut(case.photo.load(), grown(case.box, MARGIN), _fit(case.box[2:])))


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
