"""Searching one image: at reduced size, and turned, with results in its own coordinates."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import cast

import cv2
import numpy as np

from haarcade.annotation.settings import scale_odds
from haarcade.annotation.task import Task
from haarcade.arrays import Array, Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector

TURNS = (45, 90, 135, 180, 225, 270, 315)
# Scores are calibrated for one upright search. Most faces are upright, and seven more searches
# bring as many more false alarms, so a turned face needs this many times the odds.
TURNED_ODDS = 2
# Boxes from different turns that share this much of the larger one are the same object.
SAME_OBJECT = 0.3
SMALLEST_TILE, LARGEST_TILE, TILE_OVERLAP = 1024, 4096, 512

_QUARTER_TURNS = {
    90: cv2.ROTATE_90_COUNTERCLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_CLOCKWISE,
}


def search(
    task: Task, detector: Detector, grey: Pixels, min_size: float, threads: int
) -> Detections:
    """Return what is found, and the near misses."""
    threshold = task.settings.near_miss

    def detect(image: Pixels, min_size: float, max_size: float | None = None) -> Detections:
        task.staging.check_running()
        return detector.detect(
            image, min_size=min_size, max_size=max_size, threshold=threshold, threads=threads
        )

    found = detect(grey, min_size)
    if not task.settings.rotates(task.source.is_video):
        return found
    views = [found]
    for view in _turned_views(detect, grey, min_size):
        scores = scale_odds(view.scores, 1 / TURNED_ODDS)
        views.append(Detections(view.boxes, scores, view.landmarks)[scores >= threshold])
    return _merge(views)


def enlarge(found: Detections, searched: Pixels, size: Sequence[int]) -> Detections:
    """Carry detections from a reduced image to one of this width and height."""
    return _transform(found, np.c_[np.diag(np.divide(size, searched.shape[1::-1])), [0, 0]])


def _turned_views(
    detect: Callable[..., Detections], grey: Pixels, min_size: float
) -> Iterator[Detections]:
    """Turn a large image in tiles, because turned whole it needs a far larger canvas."""
    short, long = sorted(grey.shape)
    side = min(max(5 * short // 2, SMALLEST_TILE), LARGEST_TILE)
    overlap, max_size = min(short, TILE_OVERLAP), None
    if long > side and short > TILE_OVERLAP:
        # Objects that a tile might cut are large enough to be found in a reduced image.
        max_size = TILE_OVERLAP / 2
        small = cv2.resize(grey, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        for view in _turned_views(detect, cast(Pixels, small), max(min_size, max_size) / 8):
            yield enlarge(view, cast(Pixels, small), grey.shape[::-1])
        if min_size >= max_size:
            return
    starts = (range(0, max(length - overlap, 1), side - overlap) for length in grey.shape)
    for top, left, degrees in product(*starts, TURNS):
        tile = grey[top : top + side, left : left + side]
        turned, back = _turn(tile, degrees)
        back[:, 2] += left, top
        view = _transform(detect(turned, min_size, max_size), back)
        centres = view.boxes[:, :2] + view.boxes[:, 2:] / 2 - (left, top)
        yield view[np.flatnonzero(((centres >= 0) & (centres <= tile.shape[::-1])).all(axis=1))]


def _transform(found: Detections, matrix: Array) -> Detections:
    """Apply a 2×3 affine map. A box becomes the bounds of the ellipse that it holds."""
    linear, shift = matrix[:, :2].T, matrix[:, 2]
    centres = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) @ linear + shift
    sizes = np.sqrt(found.boxes[:, 2:] ** 2 @ linear**2)
    boxes = np.hstack([centres - sizes / 2, sizes]).astype(np.float32)
    if found.landmarks is None:
        return Detections(boxes, found.scores)
    return Detections(boxes, found.scores, (found.landmarks @ linear + shift).astype(np.float32))


def _turn(grey: Pixels, degrees: int) -> tuple[Pixels, Array]:
    """Return the image turned anticlockwise, and the map from it back to the original."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    linear, size = np.array([[cos, -sin], [sin, cos]]), np.array(grey.shape[::-1])
    canvas = np.rint(np.abs(linear) @ size).astype(int)
    back = np.c_[linear, (size - linear @ canvas) / 2]
    if degrees % 90 == 0:
        return cast(Pixels, cv2.rotate(grey, _QUARTER_TURNS[degrees])), back
    # OpenCV counts from the centre of the first pixel, and boxes from its corner.
    sampling = np.c_[linear, back[:, 2] + (linear.sum(axis=1) - 1) / 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(grey, sampling, canvas.tolist(), flags=flags, borderValue=(128,))
    return cast(Pixels, turned), back


def _merge(views: list[Detections]) -> Detections:
    """Keep the best view of each object. Within a view the detector has merged already."""
    boxes = np.concatenate([view.boxes for view in views])
    scores = np.concatenate([view.scores for view in views])
    points = [view.landmarks for view in views if view.landmarks is not None]
    view_of = np.repeat(np.arange(len(views)), [len(view) for view in views])
    starts, ends, areas = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes[:, 2:].prod(axis=1)
    kept: list[int] = []
    beaten = np.zeros(len(scores), bool)
    for row in np.argsort(-scores, kind="stable").tolist():
        if not beaten[row]:
            kept.append(row)
            shared = (np.minimum(ends, ends[row]) - np.maximum(starts, starts[row])).clip(0).prod(1)
            same = shared > SAME_OBJECT * np.maximum(areas, areas[row])
            beaten |= same & (view_of != view_of[row])
    return Detections(boxes, scores, np.concatenate(points) if points else None)[
        np.array(kept, int)
    ]
