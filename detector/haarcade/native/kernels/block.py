"""A block: up to LANES patches, each in a lane of its own, with their rectangles summed."""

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
from haarcade.native.kernels.window import LANES, Window
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import convert, copy_transposed, lane_numbers, load, minimum, splat, store
from haarcade.simd.storage import aligned_empty

CELL_STEP = CHANNELS * LANES
CORNERS = np.dtype(
    [(corner, "u4") for corner in ("top_left", "top_right", "low_left", "low_right")]
)
"""A rectangle, as offsets into the integral."""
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
def make_block(window: Window, rectangles: int) -> Block:
    row = (window.columns + 1) * CELL_STEP
    integral = aligned_empty((window.rows + 1) * row, np.int16)
    integral[:row] = 0
    for y in range(window.rows):
        integral[(y + 1) * row : (y + 1) * row + CELL_STEP] = 0
    return Block(
        aligned_empty(patch_size(window) * LANES, np.uint16),
        aligned_empty(CELL_STEP, np.int16),
        integral,
        aligned_empty(rectangles * LANES, np.int16),
        aligned_empty(_NORMALISERS * LANES, np.int16),
    )


@inlined
def _integrate(window: Window, block: Block) -> None:
    pairs, row_sums, integral = block.pairs, block.row_sums, block.integral
    across, colours = window.columns + 1, colour_start(window)
    down = across * CELL_STEP
    total = squares = splat(np.int32(0), LANES)
    for y in range(window.rows):
        row_sums[:] = 0
        inside = window.margin_y <= y < window.rows - window.margin_y
        for x in range(window.columns):
            colour = load(pairs, (colours + y * window.columns + x) * LANES, LANES)
            cell = cell_channels(pairs, (2 * y * across + x) * LANES, LANES, across * LANES, colour)
            above = y * down + (x + 1) * CELL_STEP
            for channel in range(CHANNELS):
                at = channel * LANES
                row_sum = load(row_sums, at, LANES) + cell[channel]
                store(row_sums, at, row_sum)
                store(integral, above + down + at, load(integral, above + at, LANES) + row_sum)
            if inside and window.margin_x <= x < window.columns - window.margin_x:
                grey = convert(cell[GREY], np.int32)
                total += grey
                squares += grey * grey
    store_normalisers(total, squares, window, block.normalisers)


@kernel
def fill_block(patches: Array, window: Window, rectangles: Array, block: Block) -> None:
    """Take in up to LANES patches. Spare lanes repeat the last."""
    lanes = lane_numbers(np.int32, LANES)
    starts = minimum(lanes, len(patches) - 1) * patches.shape[1]
    for place in range(0, colour_start(window) + window.rows * window.columns, LANES):
        copy_transposed(patches, starts + place, block.pairs, (lanes + place) * LANES)
    _integrate(window, block)
    integral = block.integral
    for number in range(len(rectangles)):
        corners = rectangles[number]
        total = load(integral, corners["top_left"], LANES) + load(
            integral, corners["low_right"], LANES
        )
        total -= load(integral, corners["top_right"], LANES) + load(
            integral, corners["low_left"], LANES
        )
        store(block.sums, number * LANES, total)
