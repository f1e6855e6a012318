"""Deciding which detections are right, by FDDB's discrete protocol."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.boxes import iou
from haarcade_training.datasets.photo import Photo

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
LEAST_OVERLAP = 0.5
_EXCUSING_OVERLAP = 0.2
_NEARBY_OVERLAP = 0.25


class Matches(NamedTuple):
    outcomes: Array
    """For each detection, in the order given: HIT, FALSE_ALARM or IGNORED."""
    objects: Array
    """For each detection: the row of the photo's box that it found, or -1."""


def match(
    boxes: Array, scores: Array, photo: Photo, least_overlap: float = LEAST_OVERLAP
) -> Matches:
    """Give each object to the best-scored detection that overlaps it enough.

    Any other detection is a false alarm, unless it lies on an ignored box.
    """
    overlaps = iou(boxes, photo.boxes)
    if photo.ellipses is not None:
        for column in np.flatnonzero(np.isfinite(photo.ellipses[:, 0])):
            overlaps[:, column] = ellipse_overlaps(boxes, photo.ellipses[column], photo.size)
    excused = (overlaps[:, photo.ignored] > _EXCUSING_OVERLAP).any(axis=1)
    outcomes = np.where(excused, IGNORED, FALSE_ALARM).astype(np.int8)
    objects = np.full(len(boxes), -1)
    overlaps[:, photo.ignored] = 0
    contenders = np.flatnonzero((overlaps > least_overlap).any(axis=1))
    for row in contenders[np.argsort(-scores[contenders], kind="stable")]:
        column = overlaps[row].argmax()
        if overlaps[row, column] > least_overlap:
            outcomes[row], objects[row] = HIT, column
            overlaps[:, column] = 0
    return Matches(outcomes, objects)


def ellipse_overlaps(boxes: Array, ellipse: Array, size: tuple[int, int]) -> Array:
    """Return intersections over union in whole pixels, counting only those inside the image."""
    major, minor, angle, centre_x, centre_y = ellipse
    cos, sin = np.cos(angle), np.sin(angle)
    rows = np.arange(size[1])
    # On each row, the ellipse spans the roots of a·u² + 2b·u + c, where u = x − centre_x.
    a = (cos / major) ** 2 + (sin / minor) ** 2
    b = (rows - centre_y) * cos * sin * (major**-2 - minor**-2)
    c = (rows - centre_y) ** 2 * ((sin / major) ** 2 + (cos / minor) ** 2) - 1
    crossed = b * b >= a * c
    rows, middle = rows[crossed], centre_x - b[crossed] / a
    reach = np.sqrt((b * b - a * c)[crossed]) / a
    starts = np.ceil(middle - reach).clip(0, size[0])
    stops = (np.floor(middle + reach) + 1).clip(0, size[0])

    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).round().clip(0, size * 2)
    left, top, right, bottom = corners.T[:, :, None]
    spans = (np.minimum(stops, right) - np.maximum(starts, left)).clip(0)
    shared = (spans * ((rows >= top) & (rows < bottom))).sum(axis=1)
    union = ((right - left) * (bottom - top))[:, 0] + (stops - starts).sum() - shared
    return np.asarray(shared / np.maximum(union, 1))


class Convention(NamedTuple):
    """A shift, in box sizes, and a stretch from a detector's way of drawing boxes to a set's."""

    shift: Array
    stretch: Array

    def apply(self, boxes: Array) -> Array:
        return np.hstack([boxes[:, :2] + self.shift * boxes[:, 2:], self.stretch * boxes[:, 2:]])


def fit_convention(results: Iterable[tuple[Array, Array, Photo]]) -> Convention:
    """Take the median difference between each object and the best-scored detection near it."""
    differences = []
    for boxes, scores, photo in results:
        objects = photo.boxes[~photo.ignored]
        near = iou(boxes, objects) > _NEARBY_OVERLAP
        if near.any():
            seen = near.any(axis=0)
            found = boxes[np.where(near, scores[:, None], -np.inf).argmax(axis=0)[seen]]
            shifts = (objects[seen, :2] - found[:, :2]) / found[:, 2:]
            differences.append(np.hstack([shifts, objects[seen, 2:] / found[:, 2:]]))
    typical = np.median(np.vstack(differences or [np.array([0, 0, 1, 1])]), axis=0).astype(
        np.float64
    )
    return Convention(typical[:2], typical[2:])
