"""Placing an object's points: all at once from the whole object, then each from close up."""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.forests import Series, predict
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.stage import MOVE_SIZE, apply_move, to_image
from haarcade.native.kernels.window import X, Y
from haarcade.simd.compiler import kernel


@kernel
def settle(poses: Array, results: Array) -> Array:
    """From a move followed by points: move the poses, and return the points in the image."""
    points = np.empty((len(poses), (results.shape[1] - MOVE_SIZE) // 2, 2), np.float32)
    for row in range(len(poses)):
        for point in range(points.shape[1]):
            column = MOVE_SIZE + 2 * point
            place = to_image(poses[row], results[row, column], results[row, column + 1])
            points[row, point, 0], points[row, point, 1] = place
        apply_move(poses[row], results[row])
    return points


@kernel
def place_points(octaves: Octaves, poses: Array, series: Series) -> Array:
    """Settle the poses, and return their points. `series` is each close-up, then the outline."""
    points = settle(poses, predict(octaves, poses, series, len(series.windows) - 1))
    near = poses.copy()
    for point in range(points.shape[1]):
        for row in range(len(near)):
            near[row, X], near[row, Y] = points[row, point, 0], points[row, point, 1]
        shifts = predict(octaves, near, series, point)
        for row in range(len(near)):
            place = to_image(near[row], shifts[row, 0], shifts[row, 1])
            points[row, point, 0], points[row, point, 1] = place
    return points
