"""A block: patches, each in a lane of its own, with their rectangles summed.

`lanes` is always a constant, LANES or FEW_LANES, and each is compiled apart.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import (
    CHANNELS,
    GREY,
    NORMALISER_NAMES,
    cell_channels,
    store_normalisers,
)
from haarcade.native.kernels.patches import colour_start, patch_size
from haarcade.native.kernels.window import Window
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import (
    Vector,
    convert,
    copy_transposed,
    lane_numbers,
    load,
    minimum,
    prefetch,
    splat,
    store,
)
from haarcade.simd.storage import aligned_empty

CORNERS = np.dtype(
    [(corner, "u2") for corner in ("top_left", "top_right", "low_left", "low_right")]
)
"""A rectangle, as the numbers of vectors in the integral."""
_AHEAD = 256
_NORMALISERS = len(NORMALISER_NAMES)


class Block(NamedTuple):
    pairs: Array
    """uint16 [place in a patch, lane]"""
    row_sums: Array
    integral: Array
    """int16 [row, column, channel, lane]. Sums wrap, and differences of them are still right."""
    sums: Array
    """int16 [rectangle, lane]"""
    normalisers: Array


@kernel
def make_block(window: Window, rectangles: int, lanes: int) -> Block:
    row = (window.columns + 1) * CHANNELS * lanes
    integral = aligned_empty((window.rows + 1) * row, np.int16)
    integral[:row] = 0
    for y in range(window.rows):
        integral[(y + 1) * row : (y + 1) * row + CHANNELS * lanes] = 0
    return Block(
        aligned_empty(patch_size(window) * lanes, np.uint16),
        aligned_empty(CHANNELS * lanes, np.int16),
        integral,
        aligned_empty(rectangles * lanes, np.int16),
        aligned_empty(_NORMALISERS * lanes, np.int16),
    )


@inlined
def _integrate(window: Window, block: Block, lanes: int) -> None:
    pairs, row_sums, integral = block.pairs, block.row_sums, block.integral
    across, colours = window.columns + 1, colour_start(window)
    down = across * CHANNELS * lanes
    total = squares = splat(np.int32(0), lanes)
    for y in range(window.rows):
        row_sums[:] = 0
        inside = window.margin_y <= y < window.rows - window.margin_y
        for x in range(window.columns):
            colour = load(pairs, (colours + y * window.columns + x) * lanes, lanes)
            cell = cell_channels(
                pairs, (2 * y * across + x) * lanes, lanes, across * lanes, colour, lanes
            )
            above = y * down + (x + 1) * CHANNELS * lanes
            for channel in range(CHANNELS):
                at = channel * lanes
                row_sum = load(row_sums, at, lanes) + cell[channel]
                store(row_sums, at, row_sum)
                store(integral, above + down + at, load(integral, above + at, lanes) + row_sum)
            if inside and window.margin_x <= x < window.columns - window.margin_x:
                grey = convert(cell[GREY], np.int32)
                total += grey
                squares += grey * grey
    store_normalisers(total, squares, window, block.normalisers, lanes)


@inlined
def _corner(integral: Array, place: int, lanes: int) -> Vector:
    return load(integral, np.int64(place) * lanes, lanes)


@kernel
def fill_block(patches: Array, window: Window, rectangles: Array, block: Block, lanes: int) -> None:
    """Take in up to `lanes` patches. Spare lanes repeat the last."""
    numbers = lane_numbers(np.int32, lanes)
    starts = minimum(numbers, len(patches) - 1) * patches.shape[1]
    for place in range(0, colour_start(window) + window.rows * window.columns, lanes):
        copy_transposed(patches, starts + place, block.pairs, (numbers + place) * lanes)
    _integrate(window, block, lanes)
    integral = block.integral
    for number in range(len(rectangles)):
        prefetch(rectangles, number + _AHEAD)
        corners = rectangles[number]
        total = _corner(integral, corners["top_left"], lanes)
        total += _corner(integral, corners["low_right"], lanes)
        total -= _corner(integral, corners["top_right"], lanes)
        total -= _corner(integral, corners["low_left"], lanes)
        store(block.sums, number * lanes, total)
