"""Deciding which detections are right, by FDDB's discrete protocol."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.boxes import intersections, iou
from haarcade_training.datasets.photo import Photo

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
LEAST_OVERLAP = 0.5
_EXCUSING_OVERLAP = 0.2
_NEARBY_OVERLAP = 0.25
_PAIRS_AT_ONCE = 10_000


class Matches(NamedTuple):
    outcomes: Array
    """For each detection, in the order given: HIT, FALSE_ALARM or IGNORED."""
    objects: Array
    """For each detection: the row of the photo's box that it found, or -1."""


class _Pairs(NamedTuple):
    """Detections and objects that overlap, by their rows."""

    detections: Array
    objects: Array
    overlaps: Array


def match(
    boxes: Array,
    scores: Array,
    photo: Photo,
    least_overlap: float = LEAST_OVERLAP,
    labels: Array | None = None,
) -> Matches:
    """Give each object to the best-scored detection that overlaps it enough.

    Any other detection is a false alarm, unless it lies on an ignored box. With the detections'
    `labels`, a hit needs the object's class, if the photo names it.
    """
    least = min(least_overlap, _EXCUSING_OVERLAP)
    rows, columns, overlaps = _overlapping(boxes, photo, least, photo.ellipses)
    outcomes = np.full(len(boxes), FALSE_ALARM, np.int8)
    outcomes[rows[photo.ignored[columns] & (overlaps > _EXCUSING_OVERLAP)]] = IGNORED

    fits = ~photo.ignored[columns] & (overlaps > least_overlap)
    if labels is not None and photo.labels is not None:
        fits &= labels[rows] == photo.labels[columns]
    order = np.lexsort((columns, -overlaps, rows, -scores[rows]))
    order = order[fits[order]]
    objects, taken = np.full(len(boxes), -1), set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if column not in taken and objects[row] < 0:
            outcomes[row], objects[row] = HIT, column
            taken.add(column)
    return Matches(outcomes, objects)


def _overlapping(boxes: Array, photo: Photo, least: float, ellipses: Array | None = None) -> _Pairs:
    """Return the pairs that overlap by more than `least`. An ellipse stands in for its box."""
    extents = photo.boxes.astype(np.float64)
    is_ellipse = np.zeros(len(extents), bool)
    if ellipses is not None:
        is_ellipse = np.isfinite(ellipses[:, 0])
        radii = ellipses[:, :2].max(axis=1, keepdims=True) + 1
        extents[is_ellipse] = np.hstack([ellipses[:, 3:] - radii, 2 * radii, 2 * radii])[is_ellipse]
    parts = []
    for rows, columns in _blocks(boxes, extents, np.arange(len(boxes)), np.arange(len(extents))):
        overlaps = iou(boxes[rows], extents[columns])
        if ellipses is not None:
            for at in np.flatnonzero(is_ellipse[columns]):
                overlaps[:, at] = ellipse_overlaps(boxes[rows], ellipses[columns[at]], photo.size)
        down, across = np.nonzero(overlaps > least)
        parts.append((rows[down], columns[across], overlaps[down, across]))
    return _Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _blocks(
    first: Array, second: Array, rows: Array, columns: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield small groups of `first`, each with all of `second` that may touch it.

    Halving as a k-d tree does keeps the work near linear, where all pairs would be quadratic.
    """
    if len(rows) * len(columns) <= _PAIRS_AT_ONCE or len(rows) == 1:
        yield rows, columns
        return
    corners = np.hstack([first[rows, :2], first[rows, :2] + first[rows, 2:]])
    for half in np.array_split(corners[:, np.ptp(corners, axis=0).argmax()].argsort(), 2):
        near, far = corners[half, :2].min(axis=0), corners[half, 2:].max(axis=0)
        touching = intersections(np.r_[near, far - near][None], second[columns])[0] > 0
        yield from _blocks(first, second, rows[half], columns[touching])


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
    differences = [np.zeros((0, 4), np.float32)]
    for boxes, scores, photo in results:
        rows, columns, _ = _overlapping(boxes, photo, _NEARBY_OVERLAP)
        order = np.lexsort((rows, -scores[rows]))
        order = order[~photo.ignored[columns[order]]]
        seen, best = np.unique(columns[order], return_index=True)
        objects, found = photo.boxes[seen], boxes[rows[order[best]]]
        shifts = (objects[:, :2] - found[:, :2]) / found[:, 2:]
        differences.append(np.hstack([shifts, objects[:, 2:] / found[:, 2:]]))
    if not len(every := np.vstack(differences)):
        return Convention(np.zeros(2), np.ones(2))
    typical = np.median(every, axis=0).astype(np.float64)
    return Convention(typical[:2], typical[2:])
