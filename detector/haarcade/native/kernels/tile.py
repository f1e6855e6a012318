"""Preparing one tile of a pyramid level, so that a front feature costs two loads.

The front's rectangles come in few sizes. A plane holds, for one channel and size, the sum of the
rectangle at every cell. Plane 0 stays zero, for features with a single rectangle.
"""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import CHANNELS, LANES, cell_channels, contrast
from haarcade.native.kernels.window import Window
from haarcade.simd.compiler import inlined
from haarcade.simd.integral import extend_integral
from haarcade.simd.lanes import Vector, convert, load, splat, store

TILE_COLUMNS, TILE_ROWS = 128, 96
"""Windows in a tile, whose planes then stay in the second-level cache."""
MAX_FRONT_CELLS = 32
PLANE_STRIDE = TILE_COLUMNS + MAX_FRONT_CELLS
STRIDE = PLANE_STRIDE + 2 * LANES
"""Of everything but the planes. The slack takes loads and stores that run past a row's end."""
ROW_STEP = CHANNELS * STRIDE
KEPT_ROWS = 8
"""Rows of the integral that are kept, in a ring. A front rectangle is lower than this."""


@inlined
def copy_tile(levels: Array, tile: Array, pixels: Array, width: int, height: int) -> None:
    """Copy a level's pixels, repeating its outermost ones where the tile reaches past it."""
    start, level_width, level_height, left, top = tile[0], tile[1], tile[2], tile[3], tile[4]
    first = min(max(-left, 0), width)
    last = max(min(level_width - left, width), first)
    for y in range(height):
        row = start + min(max(top + y, 0), level_height - 1) * level_width
        target = 2 * STRIDE * y
        for x in range(0, first, 64):
            store(pixels, target + x, splat(levels[row], 64))
        for x in range(first, last, 64):
            store(pixels, target + x, load(levels, row + left + x, 64))
        for x in range(last, width, 64):
            store(pixels, target + x, splat(levels[row + level_width - 1], 64))


@inlined
def _extend(integral: Array, above: int, down: int, values: Vector, carry: Vector) -> Vector:
    return extend_integral(integral, above + down, values, load(integral, above, LANES), carry)


@inlined
def _integrate_row(pairs: Array, y: int, columns: int, integral: Array, moments: Array) -> None:
    grey = vertical = horizontal = rising = falling = edges = splat(np.int16(0), LANES)
    total = squares = splat(np.int32(0), LANES)
    above = y % KEPT_ROWS * ROW_STEP
    down = (y + 1) % KEPT_ROWS * ROW_STEP - above
    for x in range(0, columns, LANES):
        cell = cell_channels(pairs, 2 * y * STRIDE + x, 1, STRIDE)
        at = above + x + LANES
        grey = _extend(integral, at, down, cell[0], grey)
        vertical = _extend(integral, at + STRIDE, down, cell[1], vertical)
        horizontal = _extend(integral, at + 2 * STRIDE, down, cell[2], horizontal)
        rising = _extend(integral, at + 3 * STRIDE, down, cell[3], rising)
        falling = _extend(integral, at + 4 * STRIDE, down, cell[4], falling)
        edges = _extend(integral, at + 5 * STRIDE, down, cell[5], edges)
        wide, at = convert(cell[0], np.int32), 2 * y * STRIDE + x + LANES
        total = _extend(moments, at, 2 * STRIDE, wide, total)
        squares = _extend(moments, at + STRIDE, 2 * STRIDE, wide * wide, squares)


@inlined
def _area_sum(integral: Array, corner: int, right: int, down: int) -> Vector:
    """Rows start one vector in, so that stores are aligned; the zero column is just before."""
    corner += LANES - 1
    return (
        load(integral, corner, LANES)
        - load(integral, corner + right, LANES)
        - load(integral, corner + down, LANES)
        + load(integral, corner + down + right, LANES)
    )


@inlined
def fill_planes(
    pairs: Array, columns: int, rows: int, shapes: Array, sums: tuple[Array, Array], planes: Array
) -> None:
    """`shapes` has a channel, width and height for each plane after the first.

    `sums` are the ring of integral rows, and the whole integrals of grey and its square.
    """
    integral, moments = sums
    integral[:ROW_STEP] = 0
    for y in range(rows):
        _integrate_row(pairs, y, columns, integral, moments)
        bottom = (y + 1) % KEPT_ROWS * ROW_STEP
        for plane in range(len(shapes)):
            channel, width, height = shapes[plane, 0], shapes[plane, 1], shapes[plane, 2]
            if height <= y + 1:
                top = (y + 1 - height) % KEPT_ROWS * ROW_STEP
                target = ((y + 1 - height) * (len(shapes) + 1) + plane + 1) * PLANE_STRIDE
                for x in range(0, columns, LANES):
                    total = _area_sum(integral, top + channel * STRIDE + x, width, bottom - top)
                    store(planes, target + x, total)
        for x in range(0, columns, LANES):
            store(planes, y * (len(shapes) + 1) * PLANE_STRIDE + x, splat(np.int16(0), LANES))


@inlined
def window_contrast(moments: Array, x: int, y: int, window: Window) -> Vector:
    width, height = window.columns - 2 * window.margin_x, window.rows - 2 * window.margin_y
    corner = 2 * (y + window.margin_y) * STRIDE + x + window.margin_x
    total = _area_sum(moments, corner, width, 2 * height * STRIDE)
    squares = _area_sum(moments, corner + STRIDE, width, 2 * height * STRIDE)
    return contrast(total, squares, width * height)
