"""Intersection, overlap and suppression. A box is a row of x, y, width and height.

Each pairwise function returns a row for each of `first` and a column for each of `second`.
"""

from collections.abc import Callable

import numpy as np

from haarcade.arrays import Array

Overlap = Callable[[Array, Array], Array]
_PAIRS_AT_ONCE = 100_000


def areas(boxes: Array) -> Array:
    return np.asarray(boxes[:, 2].astype(np.float64) * boxes[:, 3])


def intersections(first: Array, second: Array) -> Array:
    return _shared_areas(first.astype(np.float64)[:, None], second.astype(np.float64)[None])


def paired_iou(first: Array, second: Array) -> Array:
    """Of each row of `first` with the same row of `second`."""
    shared = _shared_areas(first, second)
    return _share(shared, areas(first) + areas(second) - shared)


def iou(first: Array, second: Array) -> Array:
    """Intersection over union."""
    shared = intersections(first, second)
    return _share(shared, np.add.outer(areas(first), areas(second)) - shared)


def share_of_smaller(first: Array, second: Array) -> Array:
    return _share(intersections(first, second), np.minimum.outer(areas(first), areas(second)))


def share_of_larger(first: Array, second: Array) -> Array:
    return _share(intersections(first, second), np.maximum.outer(areas(first), areas(second)))


def suppress(boxes: Array, overlap: Overlap, limit: float, groups: Array | None = None) -> Array:
    """Non-maximum suppression of boxes that come best first. Returns the rows that stay.

    Boxes with equal `groups` never suppress each other.
    """
    kept, groups = np.ones(len(boxes), bool), np.arange(len(boxes)) if groups is None else groups
    length = _PAIRS_AT_ONCE // (len(boxes) + 1) + 1
    for first in range(0, len(boxes), length):
        run = slice(first, first + length)
        beats = np.triu(overlap(boxes[run], boxes) > limit, first + 1)
        beats &= groups[run, None] != groups
        for row in np.flatnonzero(beats.any(axis=1)).tolist():
            if kept[first + row]:
                kept &= ~beats[row]
    return np.flatnonzero(kept)


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.maximum(whole, 1e-9))


def _shared_areas(a: Array, b: Array) -> Array:
    near = np.maximum(a[..., :2], b[..., :2])
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return np.asarray((far - near).clip(0).prod(axis=-1))
