"""A later stage of the cascade: forests over packed patches, and the move that they predict."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import LANES
from haarcade.native.kernels.patches import (
    Octaves,
    block_size,
    integral_size,
    integrate_block,
    make_sampler,
    sample_block,
)
from haarcade.native.kernels.trees import DEPTH, descend, feature, leaf_values
from haarcade.native.kernels.window import ANGLE, HEIGHT, MIRROR, WIDTH, Window, X, Y
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import Vector, convert, load, splat, store
from haarcade.simd.storage import aligned_empty

MOVE_SIZE = 6
"""A move: shift across and down in heights, log aspect, log growth, turn, and yaw."""


class Forests(NamedTuple):
    """Several forests over one window, with their outputs side by side."""

    window: Window
    nodes: Array
    leaves: Array
    outputs: Array
    """For each tree, the first output that it adds to and how many."""
    scale: Array
    base: Array


@inlined
def run_forests(
    forests: Forests, integral: Array, contrast: Vector, sums: Array, results: Array
) -> None:
    """Fill a row of `results` for each lane in use. `sums` is int32 [output, lane] scratch."""
    sums[:] = 0
    table = 0
    for tree in range(len(forests.nodes)):
        leaf = splat(np.int16(0), LANES)
        for level in range(DEPTH):
            node = forests.nodes[tree, level]
            leaf = descend(leaf, level, feature(integral, node), contrast, node[8])
        first = forests.outputs[tree, 0]
        for output in range(first, first + forests.outputs[tree, 1]):
            value = convert(leaf_values(forests.leaves, table, leaf), np.int32)
            store(sums, output * LANES, load(sums, output * LANES, LANES) + value)
            table += 1
    for lane in range(len(results)):
        for output in range(len(sums)):
            value = np.float32(sums[output, lane]) * forests.scale[output]
            results[lane, output] = forests.base[output] + value


@kernel
def predict(octaves: Octaves, poses: Array, forests: Forests) -> Array:
    """Every output of the forests, for each pose."""
    window = forests.window
    results = np.empty((len(poses), len(forests.base)), np.float32)
    sums = np.empty((len(forests.base), LANES), np.int32)
    sampler = make_sampler(window)
    block = aligned_empty(block_size(window), np.uint16)
    integral = aligned_empty(integral_size(window), np.int16)
    unbounded = np.zeros((1, 4), np.float32)
    unbounded[0, 2] = unbounded[0, 3] = np.inf
    for first in range(0, len(poses), LANES):
        sample_block(octaves, poses[first : first + LANES], unbounded, window, sampler, block)
        contrast = integrate_block(block, window, integral)
        run_forests(forests, integral, contrast, sums, results[first : first + LANES])
    return results


@inlined
def to_image(pose: Array, across: float, down: float) -> tuple[float, float]:
    """Where a point lies that is so many heights from the centre of the pose's window."""
    cos, sin = np.cos(np.float64(pose[ANGLE])), np.sin(np.float64(pose[ANGLE]))
    across, down = across * pose[HEIGHT] * pose[MIRROR], down * pose[HEIGHT]
    return pose[X] + across * cos - down * sin, pose[Y] + across * sin + down * cos


@kernel
def apply_moves(poses: Array, results: Array, first: int) -> None:
    """Move each pose by the results that start at column `first`."""
    for row in range(len(poses)):
        pose, move = poses[row], results[row, first:]
        pose[X], pose[Y] = to_image(pose, min(max(move[0], -1), 1), min(max(move[1], -1), 1))
        pose[HEIGHT] *= np.exp(min(max(move[3], -1.0), 1.0))
        pose[WIDTH] = pose[HEIGHT] * np.exp(min(max(move[2], -4.0), 4.0))
        pose[ANGLE] += move[4] * pose[MIRROR]
        if move[5] < 0:
            pose[MIRROR] = -pose[MIRROR]


@kernel
def locate_points(poses: Array, results: Array, first: int) -> Array:
    """Where in the image the points lie that fill the results from column `first` on."""
    points = np.empty((len(poses), (results.shape[1] - first) // 2, 2), np.float32)
    for row in range(len(poses)):
        for point in range(points.shape[1]):
            column = first + 2 * point
            place = to_image(poses[row], results[row, column], results[row, column + 1])
            points[row, point, 0], points[row, point, 1] = place
    return points
