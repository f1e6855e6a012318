"""Survivors, cut out of the image at their own pose and packed so that each has a lane.

A block of patches is uint16 [pixel row, pair, lane], and its integral is int16
[row, column, channel, lane]. No lane is wasted on a rejected window.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import CHANNELS, LANES, cell_channels, contrast
from haarcade.native.kernels.window import ANGLE, HEIGHT, IMAGE, MIRROR, Window, X, Y
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import Vector, convert, load, maximum, minimum, splat, store

CELL_STEP = CHANNELS * LANES
MAX_STEP = 1.7
"""Pixels are sampled from the largest octave in which they lie closer together than this."""

# Rows of the scratch array that describes each lane's sampling grid.
_X, _Y, _X_ACROSS, _Y_ACROSS, _X_DOWN, _Y_DOWN, _LEFT, _TOP, _RIGHT, _BOTTOM = range(10)


class Octaves(NamedTuple):
    """Images, each at full, half, quarter size and so on."""

    pixels: Array
    """All of them, end to end, then a spare row."""
    table: Array
    """int32 [image, octave, (start, width, height)]; a width of 0 follows the last octave."""


class Sampler(NamedTuple):
    """Scratch space for `sample_block`."""

    grid: Array
    source: Array
    offsets: Array
    corners: Array


@kernel
def make_sampler(window: Window) -> Sampler:
    row = (2 * window.columns + 2) * LANES
    return Sampler(
        np.zeros((10, LANES), np.float32),
        np.zeros((2, LANES), np.int32),
        np.zeros(row, np.int32),
        np.zeros((4, row), np.int16),
    )


@inlined
def _aim_lane(
    octaves: Octaves, pose: Array, bounds: Array, window: Window, sampler: Sampler, lane: int
) -> None:
    table, grid = octaves.table[int(pose[IMAGE])], sampler.grid
    step, octave, shrink = pose[HEIGHT] / window.object_height, 0, 1.0
    while step >= MAX_STEP and table[octave + 1, 1]:
        step, octave, shrink = step / 2, octave + 1, shrink / 2
    cos, sin = step * np.cos(np.float64(pose[ANGLE])), step * np.sin(np.float64(pose[ANGLE]))
    x_across, y_across = cos * pose[MIRROR], sin * pose[MIRROR]
    left, top = window.columns + 0.5, window.rows + 0.5
    grid[_X, lane] = pose[X] * shrink - 0.5 - left * x_across + top * sin
    grid[_Y, lane] = pose[Y] * shrink - 0.5 - left * y_across - top * cos
    grid[_X_ACROSS, lane], grid[_Y_ACROSS, lane] = x_across, y_across
    grid[_X_DOWN, lane], grid[_Y_DOWN, lane] = -sin, cos
    for side in range(4):
        last = table[octave, 1 + side % 2] - 1.0
        edge = bounds[side] * shrink - side // 2
        grid[_LEFT + side, lane] = min(edge, last) if edge > 0 else 0
    sampler.source[0, lane], sampler.source[1, lane] = table[octave, 0], table[octave, 1]


@inlined
def _coordinate(grid: Array, axis: int, x: int, y: int) -> tuple[Vector, Vector]:
    """Whole pixels and 128ths. The order of the limits turns NaN into a valid place."""
    place = (
        load(grid, (_X + axis) * LANES, LANES)
        + load(grid, (_X_DOWN + axis) * LANES, LANES) * y
        + load(grid, (_X_ACROSS + axis) * LANES, LANES) * x
    )
    place = maximum(place, load(grid, (_LEFT + axis) * LANES, LANES))
    fixed = convert(minimum(place, load(grid, (_RIGHT + axis) * LANES, LANES)) * 128, np.int32)
    return fixed >> 7, convert(fixed, np.int16) & 127


@inlined
def _blend(corners: Array, at: int) -> Vector:
    """Bilinear interpolation from the four rows of `corners`: top, bottom, x share, y share."""
    row = corners.shape[1]
    top, bottom = load(corners, at, LANES), load(corners, row + at, LANES)
    across, down = load(corners, 2 * row + at, LANES), load(corners, 3 * row + at, LANES)
    upper = (top & 255) * (128 - across) + ((top >> 8) & 255) * across
    lower = (bottom & 255) * (128 - across) + ((bottom >> 8) & 255) * across
    change = convert(
        (convert(lower - upper, np.int32) * convert(down << 8, np.int32)) >> 16, np.int16
    )
    return ((upper >> 1) + change + 32) >> 6


@inlined
def sample_block(
    octaves: Octaves, poses: Array, bounds: Array, window: Window, sampler: Sampler, block: Array
) -> None:
    """Fill `block` from up to LANES poses. Outside its bounds, a patch repeats the edge.

    `bounds` has a row of left, top, right and bottom for each pose, or one row for them all.
    """
    for lane in range(len(poses)):
        _aim_lane(octaves, poses[lane], bounds[min(lane, len(bounds) - 1)], window, sampler, lane)
    offsets, corners, pixels = sampler.offsets, sampler.corners, octaves.pixels
    width, row = 2 * window.columns + 2, corners.shape[1]
    start, stride = load(sampler.source, 0, LANES), load(sampler.source, LANES, LANES)
    for y in range(2 * window.rows + 2):
        for x in range(width):
            column, across = _coordinate(sampler.grid, 0, x, y)
            line, down = _coordinate(sampler.grid, 1, x, y)
            store(offsets, x * LANES, start + line * stride + column)
            store(corners, 2 * row + x * LANES, across)
            store(corners, 3 * row + x * LANES, down)
        # Plain loads through memory beat gather instructions, and skip the empty lanes.
        for lane in range(len(poses)):
            below = sampler.source[1, lane]
            for x in range(width):
                at = x * LANES + lane
                offset = offsets[np.uint64(at)]
                store(corners, at, load(pixels, offset, 2))
                store(corners, row + at, load(pixels, offset + below, 2))
        for x in range(0, width, 2):
            pair = _blend(corners, x * LANES) | (_blend(corners, (x + 1) * LANES) << 8)
            store(block, (y * width + x) // 2 * LANES, pair)


@inlined
def _accumulate(integral: Array, at: int, down: int, row_sum: Vector) -> Vector:
    store(integral, at + down, load(integral, at, LANES) + row_sum)
    return row_sum


@inlined
def integrate_block(block: Array, window: Window, integral: Array) -> Vector:
    """Fill `integral` and return each lane's contrast."""
    pairs = window.columns + 1
    down = pairs * CELL_STEP
    total = squares = splat(np.int32(0), LANES)
    integral[:down] = 0
    for y in range(window.rows):
        integral[(y + 1) * down : (y + 1) * down + CELL_STEP] = 0
        grey = vertical = horizontal = rising = falling = edges = splat(np.int16(0), LANES)
        inside = window.margin_y <= y < window.rows - window.margin_y
        for x in range(window.columns):
            cell = cell_channels(block, (2 * y * pairs + x) * LANES, LANES, pairs * LANES)
            at = y * down + (x + 1) * CELL_STEP
            grey = _accumulate(integral, at, down, grey + cell[0])
            vertical = _accumulate(integral, at + LANES, down, vertical + cell[1])
            horizontal = _accumulate(integral, at + 2 * LANES, down, horizontal + cell[2])
            rising = _accumulate(integral, at + 3 * LANES, down, rising + cell[3])
            falling = _accumulate(integral, at + 4 * LANES, down, falling + cell[4])
            edges = _accumulate(integral, at + 5 * LANES, down, edges + cell[5])
            if inside and window.margin_x <= x < window.columns - window.margin_x:
                wide = convert(cell[0], np.int32)
                total += wide
                squares += wide * wide
    cells = (window.columns - 2 * window.margin_x) * (window.rows - 2 * window.margin_y)
    return contrast(total, squares, cells)


@inlined
def block_size(window: Window) -> int:
    return (2 * window.rows + 2) * (window.columns + 1) * LANES


@inlined
def integral_size(window: Window) -> int:
    return (window.rows + 1) * (window.columns + 1) * CELL_STEP
