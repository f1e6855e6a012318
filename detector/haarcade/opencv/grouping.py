"""Merging raw windows into objects, by the rules of OpenCV's `groupRectangles`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError
from haarcade.opencv.kernels.grouping import link_similar, mark_enclosed, place_keys

DEFAULT_EPS = 0.2
MAX_EPS = 1e6
MAX_COORDINATE = 2**31 - 1
Column = Array | tuple[()]


class Clusters(NamedTuple):
    boxes: Array
    """N×4 int32: x, y, width, height."""
    counts: Array
    """How many windows each stands for."""
    weights: Array
    """The largest weight among those windows."""

    def select(self, rows: Array) -> "Clusters":
        return Clusters(self.boxes[rows], self.counts[rows], self.weights[rows])

    def clip(self, width: int, height: int) -> "Clusters":
        """Cut the boxes to the image, which rounding can make them overhang."""
        corner = np.maximum(self.boxes[:, :2], 0)
        far = np.minimum(self.boxes[:, :2] + self.boxes[:, 2:], (width, height))
        boxes = np.hstack([corner, far - corner]).astype(np.int32)
        return self._replace(boxes=boxes).select((far > corner).all(1))


def group(boxes: Array, weights: Array, min_neighbours: int, eps: float = DEFAULT_EPS) -> Clusters:
    """As OpenCV does, leave the boxes alone unless `min_neighbours` is above 0."""
    if min_neighbours > 0:
        return cluster(boxes, weights, min_neighbours, eps)
    return Clusters(boxes.astype(np.int32), np.ones(len(boxes), np.int32), weights)


def cluster(boxes: Array, weights: Array, min_neighbours: int, eps: float) -> Clusters:
    """Average the clusters of over `min_neighbours` boxes, in the order of their first boxes."""
    if not len(boxes):
        return group(boxes, weights, 0)
    order, placed, keys = _by_place(boxes)
    roots = np.arange(len(boxes))
    link_similar(placed, keys, eps, roots)

    members = order[roots.argsort()]
    counts = np.bincount(roots)
    counts = counts[counts > 0]
    starts = counts.cumsum() - counts
    totals = np.add.reduceat(boxes[members], starts, dtype=np.int64).astype(np.float32)
    means = np.rint(totals * (1 / counts.astype(np.float32))[:, None]).astype(np.int32)
    best = np.maximum.reduceat(weights[members], starts)
    by_first = np.minimum.reduceat(members, starts).argsort()
    clusters = Clusters(means, counts.astype(np.int32), best)
    clusters = clusters.select(by_first[counts[by_first] > min_neighbours])

    order, placed, keys = _by_place(clusters.boxes)
    enclosed = np.zeros(len(order), bool)
    mark_enclosed(placed, keys, eps, clusters.counts[order], enclosed)
    return clusters.select(np.sort(order[~enclosed]))


def _by_place(boxes: Array) -> tuple[Array, Array, Array]:
    wide = boxes.astype(np.int64)
    keys = place_keys(wide)
    order = keys.argsort()
    return order, np.ascontiguousarray(wide[order]), keys[order]


def as_column(values: Array) -> Column:
    """OpenCV's Python functions return () in place of an empty array."""
    return values if len(values) else ()


def groupRectangles(
    rectList: Sequence[Sequence[int]] | Array | None, groupThreshold: int, eps: float = DEFAULT_EPS
) -> tuple[Column, Column]:
    """Merge similar (x, y, width, height) boxes. Return them, and how many each stands for."""
    if rectList is None or not len(rectList):
        return (), ()
    wanted = "rectList must hold (x, y, width, height) as 32-bit integers, with no negative size"
    try:
        boxes = np.asarray(rectList)
    except ValueError:
        raise UsageError(wanted) from None
    if boxes.dtype.kind not in "iu" or boxes.shape[1:] != (4,):
        raise UsageError(f"{wanted}, not {boxes.dtype} in the shape {boxes.shape}")
    if boxes[:, 2:].min() < 0 or max(-int(boxes.min()), int(boxes.max())) > MAX_COORDINATE:
        raise UsageError(wanted)
    if not 0 <= eps <= MAX_EPS:
        raise UsageError(f"eps must be from 0 to {MAX_EPS:,.0f}, not {eps}")
    clusters = group(boxes, np.zeros(len(boxes)), groupThreshold, float(eps))
    return as_column(clusters.boxes), as_column(clusters.counts)
