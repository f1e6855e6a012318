"""Placing an object's points: all at once from the whole object, then each from close up."""

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.native.kernels.patches import Octaves
from haarcade.native.kernels.stage import MOVE_SIZE, apply_moves, locate_points
from haarcade.native.kernels.window import MIRROR, X, Y
from haarcade.native.model import Landmarker, Stage
from haarcade.native.predictor import Predictor

_WORTH_SHARING = 128


class Outliner:
    """Settles poses, and gives points in the order that each pose's window sees them."""

    def __init__(self, outline: Stage) -> None:
        self._predict = Predictor(outline)

    def __call__(self, octaves: Octaves, poses: Floats, threads: int) -> Floats:
        results = self._predict(octaves, poses, threads)
        points = locate_points(poses, results, MOVE_SIZE)
        mirrors = poses[:, MIRROR].copy()
        apply_moves(poses, results, 0)
        poses[:, MIRROR] = mirrors
        return points


class PointFinder:
    def __init__(self, landmarker: Landmarker) -> None:
        self._outliner = Outliner(landmarker.outline)
        self._close_ups = [Predictor(stage) for stage in landmarker.close_ups]
        self._mirror_order = landmarker.mirror_order

    def __call__(self, octaves: Octaves, poses: Floats, threads: int) -> Floats:
        """Return the points in the image's own order. The poses are settled in place."""
        if not len(poses):
            return np.zeros((0, len(self._close_ups), 2), np.float32)
        threads = threads if len(poses) > _WORTH_SHARING else 1
        points = self._outliner(octaves, poses, threads)
        for number, close_up in enumerate(self._close_ups):
            near = centred_on(poses, points[:, number])
            points[:, number] = locate_points(near, close_up(octaves, near, threads), 0)[:, 0]
        return reorder_mirrored(points, poses, self._mirror_order)


def centred_on(poses: Floats, places: Array) -> Floats:
    moved = poses.copy()
    moved[:, X : Y + 1] = places
    return moved


def reorder_mirrored(points: Array, poses: Floats, mirror_order: Array) -> Array:
    """From a window's order of points to the image's, or back."""
    return np.where(poses[:, MIRROR, None, None] < 0, points[:, mirror_order], points)
