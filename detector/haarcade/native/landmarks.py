"""Placing an object's points: all at once from the whole object, then each from close up."""

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.stage import correct_point, predict, settle
from haarcade.native.kernels.window import MIRROR
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import Landmarker
from haarcade.threads import map_runs

_RUN = 64


class PointFinder:
    def __init__(self, landmarker: Landmarker) -> None:
        self._outline, *self._close_ups = (
            lay_out_forests(stage.window, stage.forests)
            for stage in (landmarker.outline, *landmarker.close_ups)
        )
        self._mirror_order = landmarker.mirror_order

    def __call__(self, octaves: Octaves, poses: Floats, threads: int) -> Floats:
        """Return the points in the image's own order. The poses are settled in place."""
        if not len(poses):
            return np.zeros((0, len(self._close_ups), 2), np.float32)
        runs = map_runs(lambda run: self._place(octaves, poses[run]), len(poses), _RUN, threads)
        return reorder_mirrored(np.concatenate(runs), poses, self._mirror_order)

    def _place(self, octaves: Octaves, poses: Floats) -> Array:
        points = settle(poses, predict(octaves, poses, self._outline))
        for number, close_up in enumerate(self._close_ups):
            correct_point(octaves, poses, points, number, close_up)
        return points


def reorder_mirrored(points: Array, poses: Floats, mirror_order: Array) -> Array:
    """From a window's order of points to the image's, or back."""
    return np.where(poses[:, MIRROR, None, None] < 0, points.take(mirror_order, axis=1), points)
