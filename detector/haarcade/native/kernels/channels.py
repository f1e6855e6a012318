"""What features read, in cells of 2×2 pixels: brightness, edge strength by direction, and colour.

Pixels arrive in pairs, two to a uint16, so that neighbouring lanes are neighbouring cells. The
pairs start one pixel left of and above the first cell, since a gradient needs both neighbours.
"""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.window import Window
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, convert, load, maximum, minimum, select, sqrt, store

CHANNEL_NAMES = ("grey", "vertical", "horizontal", "rising", "falling", "edges", "blue", "red")
"""In the order of `cell_channels`. Model files name their channels, so one may be added."""
CHANNELS = len(CHANNEL_NAMES)
GREY, FIRST_COLOUR = CHANNEL_NAMES.index("grey"), CHANNEL_NAMES.index("blue")
NORMALISER_NAMES = ("contrast", "brightness")
"""What a feature may be divided by, in the order of `store_normalisers`."""
CONTRAST, BRIGHTNESS = range(len(NORMALISER_NAMES))
MAX_AREA = 32
"""Cells in a rectangle. A cell is at most 1020, so a sum fits an int16 and integrals may wrap."""
NO_COLOUR = 0x8080
"""A cell's blue and red, each less its grey, are two bytes in which 128 means none."""


@inlined
def split_bytes(pairs: Vector) -> tuple[Vector, Vector]:
    both = convert(pairs, np.uint16)
    return convert(both & 255, np.int16), convert(both >> 8, np.int16)


@inlined
def _pixels(pairs: Array, index: int, lanes: int) -> tuple[Vector, Vector]:
    return split_bytes(load(pairs, index, lanes))


@inlined
def _edges(across: Vector, down: Vector) -> tuple[Vector, ...]:
    """Split a gradient between the nearest axis and the nearest diagonal."""
    steep, flat = maximum(across, 0 - across), maximum(down, 0 - down)
    diagonal = minimum(steep, flat)
    rising = select((across ^ down) < 0, diagonal, 0)
    return steep - diagonal, flat - diagonal, rising, diagonal - rising


@inlined
def cell_channels(
    pairs: Array, index: int, right: int, down: int, colour: Vector, lanes: int
) -> tuple[Vector, ...]:
    """Every channel of a cell. `right` and `down` are the steps to the next pair and row."""
    _, above_left = _pixels(pairs, index, lanes)
    above_right, _ = _pixels(pairs, index + right, lanes)
    before_top, top_left = _pixels(pairs, index + down, lanes)
    top_right, after_top = _pixels(pairs, index + down + right, lanes)
    before_bottom, bottom_left = _pixels(pairs, index + 2 * down, lanes)
    bottom_right, after_bottom = _pixels(pairs, index + 2 * down + right, lanes)
    _, below_left = _pixels(pairs, index + 3 * down, lanes)
    below_right, _ = _pixels(pairs, index + 3 * down + right, lanes)

    one = _edges(top_right - before_top, bottom_left - above_left)
    two = _edges(after_top - top_left, bottom_right - above_right)
    three = _edges(bottom_right - before_bottom, below_left - top_left)
    four = _edges(after_bottom - bottom_left, below_right - top_right)
    vertical = one[0] + two[0] + three[0] + four[0]
    horizontal = one[1] + two[1] + three[1] + four[1]
    rising = one[2] + two[2] + three[2] + four[2]
    falling = one[3] + two[3] + three[3] + four[3]
    edges = vertical + horizontal + rising + falling
    grey = top_left + top_right + bottom_left + bottom_right
    blue, red = split_bytes(colour)
    return grey, vertical, horizontal, rising, falling, edges, (blue - 128) << 2, (red - 128) << 2


@inlined
def _narrowed(value: Vector) -> Vector:
    return convert(convert(minimum(value, 32767), np.int32), np.int16)


@inlined
def store_normalisers(
    total: Vector, squares: Vector, window: Window, normalisers: Array, lanes: int
) -> None:
    """From the sums of the inner grey cells: 64 times their deviation, and 16 times their mean."""
    cells = (window.columns - 2 * window.margin_x) * (window.rows - 2 * window.margin_y)
    share = np.float32(1) / np.float32(cells)
    mean = convert(total, np.float32) * share
    variance = convert(squares, np.float32) * share - mean * mean
    store(normalisers, CONTRAST * lanes, _narrowed(sqrt(variance + window.variance_floor) * 64))
    store(normalisers, BRIGHTNESS * lanes, _narrowed((mean + window.brightness_floor) * 16))
