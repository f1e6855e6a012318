"""The front of the cascade: every window of a tile, with neighbouring windows as the lanes."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import LANES
from haarcade.native.kernels.tile import (
    KEPT_ROWS,
    PLANE_STRIDE,
    ROW_STEP,
    STRIDE,
    copy_tile,
    fill_planes,
    window_contrast,
)
from haarcade.native.kernels.trees import DEPTH, descend, leaf_values
from haarcade.native.kernels.window import Window
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import (
    Vector,
    bits,
    convert,
    lane_numbers,
    load,
    lowest_bit,
    select,
    splat,
    store,
)
from haarcade.simd.storage import aligned_empty

TREES_A_CHECK = 4
MAX_FRONT_LEAF = 32767 // TREES_A_CHECK
"""So that the leaves between two checks add up in 16 bits."""
_REJECTED = -(2**31)


class Front(NamedTuple):
    window: Window
    shapes: Array
    nodes: Array
    """Flat: two offsets into the planes and a threshold, for each level of each tree."""
    leaves: Array
    rejection: Array
    """A window goes on while its score is at least this, at each check."""


@inlined
def _tree_value(front: Front, tree: int, planes: Array, contrast: Vector) -> Vector:
    leaf = splat(np.int16(0), LANES)
    for level in range(DEPTH):
        node = np.uint32(3 * (tree * DEPTH + level))
        first, second = front.nodes[node], front.nodes[node + np.uint32(1)]
        value = load(planes, first, LANES) - load(planes, second, LANES)
        leaf = descend(leaf, level, value, contrast, front.nodes[node + np.uint32(2)])
    return leaf_values(front.leaves, tree, leaf)


@inlined
def _score_windows(
    front: Front, planes: Array, moments: Array, columns: int, rows: int, scores: Array
) -> None:
    """Fill `scores`, inside a border of one. A rejected window's score counts its checks."""
    row_step = (len(front.shapes) + 1) * PLANE_STRIDE
    # Downwards first: the next block then needs only one new row in the first-level cache.
    for x in range(0, columns, LANES):
        for y in range(rows):
            contrast = window_contrast(moments, x, y, front.window)
            here = planes[y * row_step + x :]
            alive = lane_numbers(np.int32, LANES) < columns - x
            score = splat(np.int32(0), LANES)
            passed = splat(np.int16(0), LANES)
            for check in range(len(front.rejection)):
                gain = splat(np.int16(0), LANES)
                for tree in range(check * TREES_A_CHECK, (check + 1) * TREES_A_CHECK):
                    gain += _tree_value(front, tree, here, contrast)
                score += convert(gain, np.int32)
                alive &= score >= front.rejection[check]
                passed = select(alive, passed + 1, passed)
                if not bits(alive):
                    break
            outcome = select(alive, score, convert(passed, np.int32) + _REJECTED)
            store(scores, (y + 1) * STRIDE + x + 1, outcome)
    for y in range(rows + 1):
        scores[y * STRIDE] = scores[y * STRIDE + columns + 1] = _REJECTED
    scores[:STRIDE] = _REJECTED
    scores[(rows + 1) * STRIDE : (rows + 2) * STRIDE] = _REJECTED


@inlined
def _is_peak(scores: Array, at: int) -> Vector:
    score = load(scores, at, LANES)
    peak = (score > load(scores, at - 1, LANES)) & (score >= load(scores, at + 1, LANES))
    for step in range(STRIDE - 1, STRIDE + 2):
        peak &= (score > load(scores, at - step, LANES)) & (score >= load(scores, at + step, LANES))
    return peak


@kernel
def scan_tiles(levels: Array, tiles: Array, front: Front, peaks: bool, rejected: bool) -> Array:
    """Return a row of tile, x, y and score for each window that passes the front.

    A tile is a row of: its level's start in `levels`, width and height; the pixel at which its
    first pair starts; its windows across and down. `levels` ends with 64 spare bytes. With
    `peaks`, a window must also beat its eight neighbours. With `rejected`, every window is
    returned, and its score is the number of checks that it passed.
    """
    window = front.window
    most_rows = tiles[:, 6].max()
    cell_rows = most_rows + window.rows
    pairs = aligned_empty((2 * cell_rows + 1) * STRIDE, np.uint16)
    pixels = pairs.view(np.uint8)
    integral = aligned_empty(KEPT_ROWS * ROW_STEP, np.int16)
    moments = aligned_empty((cell_rows + 1) * 2 * STRIDE, np.int32)
    integral[:] = 0
    moments[: 2 * STRIDE] = 0
    moments[LANES - 1 :: STRIDE] = 0
    planes = aligned_empty(cell_rows * (len(front.shapes) + 1) * PLANE_STRIDE, np.int16)
    scores = np.empty((most_rows + 3) * STRIDE, np.int32)
    found = np.empty((1024, 4), np.int32)
    count, checks = 0, len(front.rejection)
    least = _REJECTED if rejected else _REJECTED + checks + 1
    for number in range(len(tiles)):
        columns, rows = tiles[number, 5], tiles[number, 6]
        across, down = columns + window.columns - 1, rows + window.rows - 1
        copy_tile(levels, tiles[number], pixels, 2 * across + 2, 2 * down + 2)
        fill_planes(pairs, across, down, front.shapes, (integral, moments), planes)
        _score_windows(front, planes, moments, columns, rows, scores)
        for y in range(rows):
            if count + columns > len(found):
                found = np.concatenate((found, found))
            for x in range(0, columns, LANES):
                at = (y + 1) * STRIDE + x + 1
                wanted = load(scores, at, LANES) >= least
                wanted &= lane_numbers(np.int32, LANES) < columns - x
                lanes = bits(wanted & _is_peak(scores, at)) if peaks else bits(wanted)
                while lanes:
                    lane = lowest_bit(lanes)
                    lanes &= lanes - np.uint64(1)
                    score = scores[at + lane]
                    found[count, 0], found[count, 1], found[count, 2] = number, x + lane, y
                    found[count, 3] = min(score - _REJECTED, checks) if rejected else score
                    count += 1
    return found[:count]
