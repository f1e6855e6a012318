"""What an object's points say about its pose."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade_training.datasets.photo import Photo

_LEAST_EXAMPLES = 10


class Shape(NamedTuple):
    """Points are complex numbers here, so that turning one is a multiplication."""

    mean: Array
    mirror_order: Array
    yaw_axis: Array | None
    """The main way in which shapes differ from their mirror images; None if not symmetric."""

    def pose(self, points: Array, heights: Array) -> tuple[Array, Array]:
        """Each object's roll in radians and its yaw in standard deviations; NaN without points."""
        roll, upright = _align(points, heights, self.mean)
        if self.yaw_axis is None:
            return roll, np.ones_like(roll)
        return roll, _lopsidedness(upright, self.mirror_order) @ self.yaw_axis


def learn_shape(photos: Sequence[Photo], mirror: bool) -> Shape | None:
    """None where too few objects have points."""
    marked = [(photo, photo.points) for photo in photos if photo.points is not None]
    if not marked:
        return None
    points = np.concatenate([points[~photo.ignored] for photo, points in marked])
    heights = np.concatenate([photo.boxes[~photo.ignored, 3] for photo, _ in marked])
    whole = np.isfinite(points).all(axis=(1, 2))
    if whole.sum() < _LEAST_EXAMPLES or not points.shape[1]:
        return None
    points, heights = points[whole], heights[whole]
    mean = _centred(points, heights).mean(axis=0)
    order = np.abs(mean[:, None] + mean.conj()).argmin(axis=1).astype(np.int32)
    unchanged = np.arange(len(mean), dtype=np.int32)
    lopsided = np.abs(mean + mean[order].conj()).max() > 0.15
    if not mirror or lopsided or (order[order] != unchanged).any():
        return Shape(mean, unchanged, None)
    mean = (mean - mean[order].conj()) / 2
    differences = _lopsidedness(_align(points, heights, mean)[1], order)
    variances, axes = np.linalg.eigh(differences.T @ differences / len(differences))
    axis = axes[:, -1] * np.sign(axes[np.abs(axes[:, -1]).argmax(), -1])
    return Shape(mean, order, axis / np.sqrt(max(variances[-1], 1e-6)))


def _centred(points: Array, heights: Array) -> Array:
    places = points[..., 0].astype(np.float64) + 1j * points[..., 1]
    return np.asarray((places - places.mean(axis=1, keepdims=True)) / heights[:, None])


def _align(points: Array, heights: Array, mean: Array) -> tuple[Array, Array]:
    """The turn that fits the mean shape best (Procrustes), and the shapes with it undone."""
    shapes = _centred(points, heights)
    roll = np.angle((shapes * mean.conj()).sum(axis=1))
    return roll, shapes * np.exp(-1j * roll)[:, None]


def _lopsidedness(shapes: Array, order: Array) -> Array:
    difference = shapes + shapes[:, order].conj()
    return np.hstack([difference.real, difference.imag])
