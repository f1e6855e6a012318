"""Making one tile of a pyramid level, so that a front feature costs two loads.

The front's rectangles come in few sizes. A plane holds, for one channel and size, the sum of the
rectangle at every cell. The first planes are the channels themselves, and the next stays zero,
for features with a single rectangle.
"""

import numpy as np

from haarcade.arrays import Array, Record
from haarcade.native.kernels.channels import CHANNELS, NO_COLOUR, cell_channels
from haarcade.native.kernels.octaves import fetch_colour, fetch_grey
from haarcade.native.kernels.trees import multiply_high
from haarcade.native.kernels.window import LANES
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, convert, lane_numbers, load, maximum, minimum, splat, store

TILE = np.dtype(
    [
        *((name, "i4") for name in ("image", "octave", "band", "level_width", "level_height")),
        *((name, "i4") for name in ("left", "top", "columns", "rows")),
        ("object_height", "f8"),
    ],
    align=True,
)
"""`left` and `top` are the level's pixel at its first cell; `columns` and `rows` count windows."""
ADDITION = np.dtype(
    [(name, "i4") for name in ("columns", "rows", "target", "one", "two", "three", "four")]
)
"""A rectangle's size, and offsets: its plane gets the sum of four others, which may include it."""
TILE_COLUMNS, TILE_ROWS = 128, 96
"""Windows in a tile, whose planes then stay in the second-level cache."""
MAX_FRONT_CELLS = 32
PLANE_STRIDE = TILE_COLUMNS + MAX_FRONT_CELLS
STRIDE = PLANE_STRIDE + LANES
"""Of pixel pairs and scores. The slack takes loads and stores that run past a row's end."""
ZERO_PLANE = CHANNELS
FIXED_PLANES = CHANNELS + 1
_UNIT = 2048


@inlined
def _tap(place: int, length: int, source_length: int) -> tuple[int, int]:
    """The source pixel before a level's pixel, and the share of the next in 2048ths."""
    scale = 1 / (length / source_length)
    exact = np.float32((min(max(place, 0), length - 1) + 0.5) * scale - 0.5)
    before = np.floor(exact)
    return int(before), int(np.rint((exact - before) * np.float32(_UNIT)))


@inlined
def _blend_across(pixels: Array, row: int, columns: Vector, lean: Vector) -> Vector:
    """In 128ths. `lean` is the second pixel's share, less a half, in 65536ths."""
    first, second = fetch_grey(pixels, row, columns)
    return ((first + second) << 6) + multiply_high((second - first) << 7, lean)


@inlined
def resize_tile(
    pixels: Array, octave: Record, tile: Record, across: int, down: int, taps: Array, out: Array
) -> None:
    """Fill `out` with the pixels of `across` × `down` cells, repeating the level's edge.

    It is bilinear, in integers, so every processor agrees. `taps` is int32 [4, ·] scratch.
    """
    width, height, length = octave["width"], octave["height"], taps.shape[1]
    for x in range((2 * across + 2 + LANES - 1) // LANES * LANES):
        column, share = _tap(tile["left"] - 1 + x, tile["level_width"], width)
        place = min(max(column * _UNIT + share, 0), (width - 1) * _UNIT)
        taps[0, x], taps[1, x] = place // _UNIT, (place % _UNIT - _UNIT // 2) * 32
    for y in range(2 * down + 2):
        taps[2, y], taps[3, y] = _tap(tile["top"] - 1 + y, tile["level_height"], height)
    for x in range(0, 2 * across + 2, LANES):
        columns, lean = load(taps, x, LANES), convert(load(taps, length + x, LANES), np.int16)
        for y in range(2 * down + 2):
            line, share = taps[2, y], taps[3, y]
            top = octave["grey"] + max(line, 0) * width
            bottom = octave["grey"] + min(line + 1, height - 1) * width
            upper = _blend_across(pixels, top, columns, lean)
            lower = _blend_across(pixels, bottom, columns, lean)
            total = multiply_high(upper, splat(np.int16(_UNIT - share), LANES))
            total += multiply_high(lower, splat(np.int16(share), LANES))
            store(out, 2 * STRIDE * y + x, convert((total + 2) >> 2, np.uint8))


@inlined
def fill_channels(
    pixels: Array, octave: Record, tile: Record, across: int, down: int, pairs: Array, planes: Array
) -> None:
    """`planes` is int16 [row, plane, PLANE_STRIDE]. A cell takes the colour at its centre."""
    width, height = octave["width"] // 2, octave["height"] // 2
    step_x = octave["width"] / tile["level_width"] / 2
    step_y = octave["height"] / tile["level_height"] / 2
    colour = splat(np.int16(NO_COLOUR - 65536), LANES)
    for x in range(0, across, LANES):
        centres = (lane_numbers(np.float32, LANES) * 2 + (tile["left"] + 2 * x + 1)) * step_x
        columns = convert(minimum(maximum(centres, 0), width - 1), np.int32)
        for y in range(down):
            if octave["colour"]:
                line = min(max(int((tile["top"] + 2 * y + 1) * step_y), 0), height - 1)
                colour = fetch_colour(pixels, octave["colour"] + 2 * line * width, columns)
            cell = cell_channels(pairs, 2 * y * STRIDE + x, 1, STRIDE, colour, LANES)
            at = y * planes.shape[1] * PLANE_STRIDE + x
            for channel in range(CHANNELS):
                store(planes, at + channel * PLANE_STRIDE, cell[channel])
            store(planes, at + ZERO_PLANE * PLANE_STRIDE, splat(np.int16(0), LANES))


@inlined
def fill_planes(additions: Array, across: int, down: int, planes: Array) -> None:
    """Make the planes of the rectangles that are larger than a cell."""
    row_step = planes.shape[1] * PLANE_STRIDE
    for y in range(down):
        for number in range(len(additions)):
            each = additions[number]
            if y + each["rows"] <= down:
                target, one, two = each["target"], each["one"], each["two"]
                three, four = each["three"], each["four"]
                for x in range(y * row_step, y * row_step + across - each["columns"] + 1, LANES):
                    total = load(planes, x + one, LANES) + load(planes, x + two, LANES)
                    total += load(planes, x + three, LANES) + load(planes, x + four, LANES)
                    store(planes, x + target, total)
