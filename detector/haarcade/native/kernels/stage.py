"""A later stage of the cascade: forests over blocks of patches, and what follows from them."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.block import Block, fill_block, make_block
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.patches import make_sampler, patch_size, sample_patches
from haarcade.native.kernels.trees import DEPTH, LEAVES, find_leaves, leaf_values
from haarcade.native.kernels.window import (
    ANGLE,
    FEW_LANES,
    HEIGHT,
    LANES,
    MIRROR,
    SCORE,
    WIDTH,
    Window,
    X,
    Y,
)
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import Vector, convert, load, prefetch, splat, store
from haarcade.simd.storage import aligned_empty, aligned_zeros

# The outputs of a move.
SHIFT_X, SHIFT_Y = 0, 1
"""In heights, along the window's own axes. A stretched window takes its box for a square."""
LOG_ASPECT, LOG_GROWTH, TURN, YAW = 2, 3, 4, 5
MOVE_SIZE = 6
EXTENT = np.dtype([("trees", "i4"), ("outputs", "i4")])
_AHEAD = 48
"""Trees and tables that are asked for early. A model seldom stays in the cache between images."""


class Forests(NamedTuple):
    """Several forests over one window, with their outputs side by side."""

    window: Window
    grid: Array
    rectangles: Array
    nodes: Array
    leaves: Array
    extents: Array
    """An EXTENT for each forest."""
    scale: Array
    base: Array


class Gate(NamedTuple):
    """How candidates leave a stage."""

    views: int
    column: int
    """The candidates' column for the first view's score."""
    carry: np.float32
    band_heights: Array
    thresholds: Array
    """For each band."""
    least_turn: float
    is_stretched: bool


@inlined
def _leaves(forests: Forests, tree: int, block: Block, lanes: int) -> Vector:
    prefetch(forests.nodes, (tree + _AHEAD) * DEPTH)
    return find_leaves(forests.nodes, tree, block.sums, block.normalisers, lanes, lanes)


@inlined
def _values(forests: Forests, table: int, leaves: Vector) -> Vector:
    prefetch(forests.leaves, (table + _AHEAD) * LEAVES)
    return convert(leaf_values(forests.leaves, table, leaves), np.int32)


@kernel
def run_forests(forests: Forests, block: Block, results: Array, lanes: int) -> None:
    """Fill a row of `results` for each lane in use."""
    totals = aligned_zeros(len(forests.base) * lanes, np.int32)
    first_tree = first_output = table = 0
    for extent in forests.extents:
        trees, outputs = extent["trees"], extent["outputs"]
        if outputs == 1:  # The total can stay in registers.
            total = splat(np.int32(0), lanes)
            for tree in range(trees):
                leaves = _leaves(forests, first_tree + tree, block, lanes)
                total += _values(forests, table + tree, leaves)
            store(totals, first_output * lanes, total)
        else:
            for tree in range(trees):
                leaves = _leaves(forests, first_tree + tree, block, lanes)
                for output in range(outputs):
                    value = _values(forests, table + tree * outputs + output, leaves)
                    at = (first_output + output) * lanes
                    store(totals, at, load(totals, at, lanes) + value)
        first_tree, first_output = first_tree + trees, first_output + outputs
        table += trees * outputs
    for lane in range(len(results)):
        for output in range(first_output):
            value = np.float32(totals[output * lanes + lane]) * forests.scale[output]
            results[lane, output] = forests.base[output] + value


@kernel
def _predict_in(
    lanes: int, octaves: Octaves, poses: Array, forests: Forests, results: Array
) -> None:
    window = forests.window
    sampler, block = make_sampler(window), make_block(window, len(forests.rectangles), lanes)
    patches = aligned_empty(lanes * patch_size(window), np.uint16).reshape(lanes, -1)
    for first in range(0, len(poses), lanes):
        some = poses[first : first + lanes]
        sample_patches(octaves, some, window, forests.grid, sampler, patches)
        fill_block(patches[: len(some)], window, forests.rectangles, block, lanes)
        run_forests(forests, block, results[first : first + lanes], lanes)


@kernel
def predict(octaves: Octaves, poses: Array, forests: Forests) -> Array:
    """Every output of the forests, for each pose."""
    results = np.empty((len(poses), len(forests.base)), np.float32)
    rest = len(poses) % LANES
    wide = len(poses) - (rest if rest <= FEW_LANES else 0)
    if wide:
        _predict_in(LANES, octaves, poses[:wide], forests, results[:wide])
    if wide < len(poses):
        _predict_in(FEW_LANES, octaves, poses[wide:], forests, results[wide:])
    return results


@inlined
def to_image(pose: Array, across: float, down: float) -> tuple[float, float]:
    """Where a point lies that is so many heights from the centre of the pose's window."""
    cos, sin = np.cos(np.float64(pose[ANGLE])), np.sin(np.float64(pose[ANGLE]))
    across, down = across * pose[HEIGHT] * pose[MIRROR], down * pose[HEIGHT]
    return pose[X] + across * cos - down * sin, pose[Y] + across * sin + down * cos


@inlined
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def apply_move(pose: Array, move: Array) -> None:
    """All but the mirroring."""
    pose[X], pose[Y] = to_image(pose, _within(move[SHIFT_X], 1.0), _within(move[SHIFT_Y], 1.0))
    pose[HEIGHT] *= np.exp(_within(move[LOG_GROWTH], 1.0))
    pose[WIDTH] = pose[HEIGHT] * np.exp(_within(move[LOG_ASPECT], 4.0))
    pose[ANGLE] += move[TURN] * pose[MIRROR]


@inlined
def band_of(height: float, band_heights: Array) -> int:
    band = 0
    while band < len(band_heights) and height >= band_heights[band]:
        band += 1
    return band


@kernel
def pass_gate(candidates: Array, results: Array, gate: Gate) -> Array:
    """Return those whose running score reaches the threshold, moved if the stage moves them."""
    passed, count = np.empty_like(candidates), 0
    for row in range(len(candidates)):
        best = results[row, 0]
        for view in range(gate.views):
            best = max(best, results[row, view])
        score = best + gate.carry * candidates[row, SCORE]
        if score >= gate.thresholds[band_of(candidates[row, HEIGHT], gate.band_heights)]:
            candidate, count = passed[count], count + 1
            for column in range(len(candidate)):
                candidate[column] = candidates[row, column]
            for view in range(gate.views):
                candidate[gate.column + view] = results[row, view]
            candidate[SCORE] = score
            if results.shape[1] > gate.views:
                if gate.is_stretched:
                    aspect = candidate[WIDTH] / candidate[HEIGHT]
                    results[row, gate.views + SHIFT_X] *= aspect
                    results[row, gate.views + LOG_ASPECT] += np.log(aspect)
                apply_move(candidate, results[row, gate.views :])
                if results[row, gate.views + YAW] < 0:
                    candidate[MIRROR] = -candidate[MIRROR]
                if abs(candidate[ANGLE]) < gate.least_turn:
                    candidate[ANGLE] = 0
    return passed[:count]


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
def correct_point(
    octaves: Octaves, poses: Array, points: Array, point: int, forests: Forests
) -> None:
    """Move one point of each object by what the forests see around it."""
    near = poses.copy()
    for row in range(len(near)):
        near[row, X], near[row, Y] = points[row, point, 0], points[row, point, 1]
    shifts = predict(octaves, near, forests)
    for row in range(len(near)):
        place = to_image(near[row], shifts[row, 0], shifts[row, 1])
        points[row, point, 0], points[row, point, 1] = place
