"""The front of the cascade: every window of a tile, with neighbouring windows as the lanes."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.kernels.channels import CHANNELS, LANES, cell_channels, contrast
from haarcade.kernels.compiler import inlined, kernel
from haarcade.kernels.integral import extend_integral
from haarcade.kernels.lanes import (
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
from haarcade.kernels.trees import aligned_zeros, leaf_index, leaf_values
from haarcade.kernels.window import Window

TILE_COLUMNS, TILE_ROWS = 192, 96
"""Windows in a tile, whose integrals then stay in the second-level cache."""
MAX_FRONT_CELLS = 32
STRIDE = TILE_COLUMNS + MAX_FRONT_CELLS + LANES + 32
ROW_STEP = CHANNELS * STRIDE
"""An integral's rows interleave the channels."""
_REJECTED = -(2**31)


class Front(NamedTuple):
    window: Window
    nodes: Array
    leaves: Array
    rejection: Array
    """A window goes on while its score is at least this, after each tree."""


@inlined
def _copy_tile(levels: Array, tile: Array, pixels: Array, width: int, height: int) -> None:
    """Copy a level's pixels, repeating its outermost ones where the tile reaches past it."""
    start, level_width, level_height, left, top = tile[0], tile[1], tile[2], tile[3], tile[4]
    first = min(max(-left, 0), width)
    last = max(min(level_width - left, width), first)
    for y in range(height):
        row = start + min(max(top + y, 0), level_height - 1) * level_width
        target = 2 * STRIDE * y
        # Each run may write past its end, where the next run or the row's slack takes it.
        for x in range(0, first, 64):
            store(pixels, target + x, splat(levels[row], 64))
        for x in range(first, last, 64):
            store(pixels, target + x, load(levels, row + left + x, 64))
        for x in range(last, width, 64):
            store(pixels, target + x, splat(levels[row + level_width - 1], 64))


@inlined
def _integrate(pairs: Array, columns: int, rows: int, integral: Array, moments: Array) -> None:
    for y in range(rows):
        grey = vertical = horizontal = rising = falling = edges = splat(np.int16(0), LANES)
        total = squares = splat(np.int32(0), LANES)
        for x in range(0, columns, LANES):
            cell = cell_channels(pairs, 2 * y * STRIDE + x, 1, STRIDE)
            at = y * ROW_STEP + x + 1
            grey = _extend(integral, at, ROW_STEP, cell[0], grey)
            vertical = _extend(integral, at + STRIDE, ROW_STEP, cell[1], vertical)
            horizontal = _extend(integral, at + 2 * STRIDE, ROW_STEP, cell[2], horizontal)
            rising = _extend(integral, at + 3 * STRIDE, ROW_STEP, cell[3], rising)
            falling = _extend(integral, at + 4 * STRIDE, ROW_STEP, cell[4], falling)
            edges = _extend(integral, at + 5 * STRIDE, ROW_STEP, cell[5], edges)
            wide, at = convert(cell[0], np.int32), 2 * y * STRIDE + x + 1
            total = _extend(moments, at, 2 * STRIDE, wide, total)
            squares = _extend(moments, at + STRIDE, 2 * STRIDE, wide * wide, squares)


@inlined
def _extend(integral: Array, above: int, down: int, values: Vector, carry: Vector) -> Vector:
    return extend_integral(integral, above + down, values, load(integral, above, LANES), carry)


@inlined
def _contrast(moments: Array, x: int, y: int, window: Window) -> Vector:
    width, height = window.columns - 2 * window.margin_x, window.rows - 2 * window.margin_y
    corner = 2 * (y + window.margin_y) * STRIDE + x + window.margin_x
    total = _area_sum(moments, corner, width, 2 * height * STRIDE)
    squares = _area_sum(moments, corner + STRIDE, width, 2 * height * STRIDE)
    return contrast(total, squares, width * height)


@inlined
def _area_sum(moments: Array, corner: int, right: int, down: int) -> Vector:
    return (
        load(moments, corner, LANES)
        - load(moments, corner + right, LANES)
        - load(moments, corner + down, LANES)
        + load(moments, corner + down + right, LANES)
    )


@inlined
def _score_windows(
    front: Front, integral: Array, moments: Array, columns: int, rows: int, scores: Array
) -> None:
    """Fill `scores`, inside a border of one. A rejected window's score counts its trees."""
    for y in range(rows):
        for x in range(0, columns, LANES):
            deviation = _contrast(moments, x, y, front.window)
            alive = lane_numbers(np.int32, LANES) < columns - x
            score = splat(np.int32(0), LANES)
            passed = splat(np.int16(0), LANES)
            for tree in range(len(front.nodes)):
                index = leaf_index(integral, y * ROW_STEP + x, deviation, front.nodes[tree])
                score += leaf_values(front.leaves, tree, index)
                alive &= score >= front.rejection[tree]
                passed = select(alive, passed + 1, passed)
                if not bits(alive):
                    break
            outcome = select(alive, score, convert(passed, np.int32) + _REJECTED)
            store(scores, (y + 1) * STRIDE + x + 1, outcome)
        scores[(y + 1) * STRIDE + columns + 1] = _REJECTED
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
    returned, and its score is the number of trees that it passed.
    """
    window = front.window
    most_rows = tiles[:, 6].max()
    cell_rows = most_rows + window.rows
    pairs = np.empty((2 * cell_rows + 1) * STRIDE, np.uint16)
    pixels = pairs.view(np.uint8)
    integral = aligned_zeros((cell_rows + 1) * ROW_STEP)
    moments = np.zeros((cell_rows + 1) * 2 * STRIDE, np.int32)
    scores = np.full((most_rows + 3) * STRIDE, _REJECTED, np.int32)
    found = np.empty((1024, 4), np.int32)
    count, trees = 0, len(front.nodes)
    least = _REJECTED if rejected else _REJECTED + trees
    for number in range(len(tiles)):
        columns, rows = tiles[number, 5], tiles[number, 6]
        across, down = columns + window.columns - 1, rows + window.rows - 1
        _copy_tile(levels, tiles[number], pixels, 2 * across + 2, 2 * down + 2)
        _integrate(pairs, across, down, integral, moments)
        _score_windows(front, integral, moments, columns, rows, scores)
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
                    found[count, 3] = min(score - _REJECTED, trees) if rejected else score
                    count += 1
    return found[:count]
