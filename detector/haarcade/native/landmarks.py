"""Finding the points of detections, in the order in which the image shows them."""

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.points import place_points
from haarcade.native.kernels.window import MIRROR
from haarcade.native.layout import lay_out_series
from haarcade.native.model import Landmarker
from haarcade.threads import map_runs

_RUN = 64


class PointFinder:
    def __init__(self, landmarker: Landmarker) -> None:
        stages = *landmarker.close_ups, landmarker.outline
        self._series = lay_out_series(*((stage.window, stage.forests) for stage in stages))
        self._mirror_order = landmarker.mirror_order

    def __call__(self, octaves: Octaves, poses: Floats, threads: int) -> Floats:
        """Return the points in the image's own order. The poses are settled in place."""
        if not len(poses):
            return np.zeros((0, len(self._mirror_order), 2), np.float32)
        runs = map_runs(
            lambda run: place_points(octaves, poses[run], self._series), len(poses), _RUN, threads
        )
        return reorder_mirrored(np.concatenate(runs), poses, self._mirror_order)


def reorder_mirrored(points: Array, poses: Floats, mirror_order: Array) -> Array:
    """From a window's order of points to the image's, or back."""
    return np.where(poses[:, MIRROR, None, None] < 0, points.take(mirror_order, axis=1), points)
