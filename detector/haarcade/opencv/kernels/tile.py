"""Resizing one tile of a level and integrating it, a row at a time, while it is in cache.

The resizing is OpenCV's INTER_LINEAR_EXACT: 8-bit weights and one rounding, at the end.

A tile's integrals start from whatever lies above it and to its left. Such terms depend on one
column, row or diagonal alone, so they cancel in every rectangle's sum.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.integral import extend_integral
from haarcade.simd.lanes import (
    Vector,
    convert,
    every_other,
    gather,
    load,
    reinterpret,
    splat,
    store,
)
from haarcade.simd.lookup import lookup
from haarcade.simd.storage import aligned_empty

RUN = 32
"""Pixels handled at once."""
_PAIRS = RUN // 2
SUMS, SQUARES, TILTED = range(3)


class PlaneLayout(NamedTuple):
    """Where a tile's integrals lie. At step 2, a row holds its even columns, then its odd ones."""

    window_width: int
    window_height: int
    pitch: int
    """From one row to the next."""
    odd: int
    """From a row's even columns to its odd ones."""
    plane: int
    """From one kind of integral to the next."""
    planes: int
    """How many of SUMS, SQUARES and TILTED the model needs."""


class LevelTile(NamedTuple):
    """The windows whose corners lie in a rectangle of a level."""

    level_width: int
    level_height: int
    step: int
    left: int
    top: int
    width: int
    height: int


class RowScratch(NamedTuple):
    """Scratch space for the row in hand."""

    blended: Array
    """uint16: the mix of two rows of the image."""
    taps: Array
    """int32: each column's place in `blended`."""
    weights: Array
    """int32: the weight of the pixel after that place."""
    pairs: Array
    """int32: the two pixels from each column's place on."""
    above: Array
    """4×N int32: the last row of the sums, of the squares, and of two sums along diagonals."""


@kernel
def make_row_scratch(image_width: int, layout: PlaneLayout, tile_height: int) -> RowScratch:
    diagonals = layout.pitch + (tile_height + layout.window_height + RUN) // RUN * RUN
    return RowScratch(
        np.empty(image_width + RUN, np.uint16),
        aligned_empty(layout.pitch, np.int32),
        aligned_empty(layout.pitch, np.int32),
        aligned_empty(layout.pitch, np.int32),
        aligned_empty(4 * diagonals, np.int32).reshape(4, -1),
    )


@inlined
def _tap(index: int, ratio: float, size: int) -> tuple[int, int]:
    """The source pixel before a resized one, and the weight of the one after, out of 256."""
    place = min(max(ratio * (index + 0.5) - 0.5, 0.0), size - 1.0)
    before = int(place)
    return before, int(np.rint((place - before) * 256))


@inlined
def _blend_rows(grey: Array, y: int, weight: int, first: int, count: int, out: Array) -> None:
    height, width = grey.shape
    below = min(y + 1, height - 1)
    upper, lower = y * width + first, below * width + first
    x = 0
    while x < count and lower + x + RUN <= grey.size:
        top = convert(load(grey, upper + x, RUN), np.uint16)
        bottom = convert(load(grey, lower + x, RUN), np.uint16)
        store(out, x, top * (256 - weight) + bottom * weight)
        x += RUN
    for rest in range(x, count):
        out[rest] = grey[y, first + rest] * (256 - weight) + grey[below, first + rest] * weight


@inlined
def _pick_pairs(rows: RowScratch, columns: int) -> None:
    for x in range(0, columns, _PAIRS):
        taps, first = load(rows.taps, x, _PAIRS), rows.taps[np.uint64(x)]
        # At the small scales, which have most of the pixels, one vector holds all that is wanted.
        if rows.taps[np.uint64(x + _PAIRS - 1)] + 1 - first < RUN:
            wanted = reinterpret((taps - first) * 0x10001 + 0x10000, np.int16)
            near = reinterpret(load(rows.blended, first, RUN), np.int16)
            store(rows.pairs, x, lookup(near, wanted))
        else:
            store(rows.pairs, x, gather(rows.blended, taps, np.int32))


@inlined
def _resized(rows: RowScratch, x: int) -> Vector:
    pairs = load(rows.pairs, x, RUN)
    left, right = pairs & 0xFFFF, pairs >> 16 & 0xFFFF
    return ((left << 8) + (right - left) * load(rows.weights, x, RUN) + 0x8000) >> 16


@inlined
def _place(planes: Array, row: int, x: int, step: int, odd: int, values: Vector) -> None:
    if step == 1:
        store(planes, row + x, values)
    else:
        store(planes, row + (x >> 1), every_other(values, 0))
        store(planes, row + (x >> 1) + odd, every_other(values, 1))


@inlined
def integrate_tile(
    grey: Array, tile: LevelTile, layout: PlaneLayout, rows: RowScratch, planes: Array, low: Array
) -> None:
    """Fill `planes`, and `low` with the low 16 bits of the sums and the tilted sums."""
    height, width = grey.shape
    columns = (tile.width + layout.window_width + RUN - 1) // RUN * RUN
    lines = tile.height + layout.window_height
    # An integral at x adds up the pixels before x, so the tile's pixels start one early.
    ratio_x, ratio_y = 1 / (tile.level_width / width), 1 / (tile.level_height / height)
    first = last = _tap(tile.left - 1, ratio_x, width)[0]
    for x in range(columns):
        last, weight = _tap(tile.left - 1 + x, ratio_x, width)
        rows.taps[x], rows.weights[x] = last - first, weight
    count = min(last + 2, width) - first
    above, stride = rows.above, rows.above.shape[1]

    for y in range(lines):
        source, weight = _tap(tile.top - 1 + y, ratio_y, height)
        _blend_rows(grey, source, weight, first, count, rows.blended)
        _pick_pairs(rows, columns)
        row = y * layout.pitch
        carry = square_carry = splat(np.int32(0), RUN)
        for x in range(0, columns, RUN):
            pixels, before = _resized(rows, x), load(above, x, RUN)
            carry = extend_integral(above, x, pixels, before, carry)
            sums = load(above, x, RUN)
            _place(planes, row, x, tile.step, layout.odd, sums)
            _place(low, row, x, tile.step, layout.odd, convert(sums, np.uint16))
            if layout.planes > SQUARES:
                at = stride + x
                squares = load(above, at, RUN)
                square_carry = extend_integral(above, at, pixels * pixels, squares, square_carry)
                squares = load(above, at, RUN)
                _place(planes, row + SQUARES * layout.plane, x, tile.step, layout.odd, squares)
            if layout.planes > TILTED:
                # The triangle above a point is what lies left of its right edge, less its left.
                rising, falling = 2 * stride + x + y, 3 * stride + x + lines - y
                right = load(above, rising, RUN) + sums - before
                left = load(above, falling, RUN) + sums - before - pixels
                store(above, rising, right)
                store(above, falling, left)
                at = row + TILTED * layout.plane
                _place(planes, at, x, tile.step, layout.odd, right - left)
                _place(low, at, x, tile.step, layout.odd, convert(right - left, np.uint16))
