"""Candidates, cut out of the image at their own pose.

A patch is a row of uint16: the window's grey pixels in pairs, with a border of one pixel, and
then each cell's colour. Past the image's edge, the edge is repeated.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Record
from haarcade.native.kernels.channels import NO_COLOUR, split_bytes
from haarcade.native.kernels.octaves import Octaves, choose_octave, fetch_colour, fetch_grey
from haarcade.native.kernels.trees import multiply_high
from haarcade.native.kernels.window import ANGLE, HEIGHT, IMAGE, LANES, MIRROR, WIDTH, Window, X, Y
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import (
    Vector,
    convert,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    store,
)


class Axis(NamedTuple):
    """One coordinate, in an octave, of the patch's pixel (x, y): start + y × down + x × across."""

    start: np.float32
    across: np.float32
    down: np.float32
    last: np.float32


class Sampler(NamedTuple):
    """Scratch space for turned patches, with an entry for each pixel or cell."""

    offsets: Array
    corners: Array
    """int16 [(top pair, bottom pair, share across, share down), pixel]"""


@kernel
def colour_start(window: Window) -> int:
    return (2 * window.rows + 2) * (window.columns + 1)


@kernel
def patch_size(window: Window) -> int:
    """In whole vectors, and with room for a store that runs past the end."""
    return (colour_start(window) + window.rows * window.columns + 2 * LANES - 1) // LANES * LANES


def make_grid(window: Window) -> Array:
    """float32 [(x, y), place]: each pixel of a patch, then each cell's centre, then padding."""
    pixels = np.indices((2 * window.rows + 2, 2 * window.columns + 2))[::-1].reshape(2, -1)
    cells = 2 * np.indices((window.rows, window.columns))[::-1].reshape(2, -1) + 1.5
    return np.ascontiguousarray(np.hstack([pixels, cells, np.zeros((2, LANES))]), np.float32)


@kernel
def make_sampler(window: Window) -> Sampler:
    length = 2 * colour_start(window) + LANES
    return Sampler(np.empty(length, np.uint32), np.empty((4, length), np.int16))


@inlined
def _place(axis: Axis, x: Vector, y: Vector) -> Vector:
    """In 128ths of a pixel. The order of the limits turns NaN into a valid place."""
    place = maximum(axis.start + axis.down * y + axis.across * x, 0)
    return convert(minimum(place, axis.last) * 128, np.int32)


@inlined
def _colour_place(axis: Axis, x: Vector, y: Vector) -> Vector:
    return minimum((_place(axis, x, y) + 64) >> 8, (int(axis.last) - 1) // 2)


@inlined
def _blend(
    top: tuple[Vector, Vector], bottom: tuple[Vector, Vector], across: Vector, down: Vector
) -> Vector:
    upper = (top[0] << 7) + (top[1] - top[0]) * across
    lower = (bottom[0] << 7) + (bottom[1] - bottom[0]) * across
    return convert(((upper >> 1) + multiply_high(lower - upper, down << 8) + 32) >> 6, np.uint8)


@inlined
def _sample_upright(
    pixels: Array,
    octave: Record,
    axes: tuple[Axis, Axis],
    window: Window,
    rows: Array,
    patch: Array,
) -> None:
    """Each row of the patch then lies along two rows of the image, which load whole."""
    lanes, zero = lane_numbers(np.float32, LANES), splat(np.float32(0), LANES)
    width, stride = 2 * window.columns + 2, octave["width"]
    for y in range(0, 2 * window.rows + 2, LANES):
        store(rows, y, _place(axes[1], zero, lanes + y))
    # Right to left, because a store may run over into the start of the next row.
    for x in range((width - 1) // LANES * LANES, -1, -LANES):
        places = _place(axes[0], lanes + x, zero)
        columns, across = places >> 7, convert(places, np.int16) & 127
        for y in range(2 * window.rows + 2):
            row = octave["grey"] + np.int64(rows[y] >> 7) * stride
            top, bottom = (
                fetch_grey(pixels, row, columns),
                fetch_grey(pixels, row + stride, columns),
            )
            down = splat(np.int16(rows[y] & 127), LANES)
            store(patch, (y * width + x) // 2, _blend(top, bottom, across, down))
    if octave["colour"]:
        for y in range(0, window.rows, LANES):
            store(rows, y, _colour_place(axes[1], zero, (lanes + y) * 2 + 1.5))
        start = colour_start(window)
        for x in range((window.columns - 1) // LANES * LANES, -1, -LANES):
            columns = _colour_place(axes[0], (lanes + x) * 2 + 1.5, zero)
            for y in range(window.rows):
                row = octave["colour"] + np.int64(rows[y]) * (stride // 2 * 2)
                store(patch, start + y * window.columns + x, fetch_colour(pixels, row, columns))


@inlined
def _sample_turned(
    pixels: Array, octave: Record, axes: tuple[Axis, Axis], window: Window, grid: Array,
    sampler: Sampler, patch: Array,
) -> None:  # fmt: skip
    offsets, corners = sampler
    start, stride, row = colour_start(window), octave["width"], corners.shape[1]
    for at in range(0, 2 * start, LANES):
        x, y = load(grid, at, LANES), load(grid, grid.shape[1] + at, LANES)
        column, line = _place(axes[0], x, y), _place(axes[1], x, y)
        store(offsets, at, (line >> 7) * stride + (column >> 7))
        store(corners, 2 * row + at, convert(column, np.int16) & 127)
        store(corners, 3 * row + at, convert(line, np.int16) & 127)
    # Plain loads through memory beat gather instructions.
    upper, lower = pixels[octave["grey"] :], pixels[octave["grey"] + stride :]
    for first in range(0, 2 * start, 4):
        for step in range(4):
            offset = offsets[np.uint64(first + step)]
            store(corners, first + step, load(upper, offset, 2))
            store(corners, row + first + step, load(lower, offset, 2))
    for at in range(0, 2 * start, LANES):
        top, bottom = load(corners, at, LANES), load(corners, row + at, LANES)
        across, down = load(corners, 2 * row + at, LANES), load(corners, 3 * row + at, LANES)
        store(patch, at // 2, _blend(split_bytes(top), split_bytes(bottom), across, down))
    if octave["colour"]:
        cells, colours = window.rows * window.columns, pixels[octave["colour"] :]
        for at in range(0, cells, LANES):
            x = load(grid, 2 * start + at, LANES)
            y = load(grid, grid.shape[1] + 2 * start + at, LANES)
            place = _colour_place(axes[1], x, y) * (stride // 2) + _colour_place(axes[0], x, y)
            store(offsets, at, place << 1)
        for at in range(cells):
            store(patch, start + at, load(colours, offsets[np.uint64(at)], 2))


@kernel
def sample_patches(
    octaves: Octaves, poses: Array, window: Window, grid: Array, sampler: Sampler, patches: Array
) -> None:
    """Fill a row of `patches` for each pose. Grey is bilinear, and colour the nearest."""
    left, top, single = window.columns + 0.5, window.rows + 0.5, np.float32
    for row in range(len(poses)):
        pose, patch = poses[row], patches[row]
        table = octaves.table[int(pose[IMAGE])]
        step_x = step_y = pose[HEIGHT] / window.object_height
        if window.object_width:
            step_x = pose[WIDTH] / window.object_width
        number = choose_octave(table, max(step_x, step_y))[0]
        octave, shrink, angle = table[number], 1 / (1 << number), np.float64(pose[ANGLE])
        cos, sin = (np.cos(angle), np.sin(angle)) if angle else (1.0, 0.0)
        step_x, step_y = step_x * shrink * pose[MIRROR], step_y * shrink
        x_across, y_across, x_down, y_down = step_x * cos, step_x * sin, -step_y * sin, step_y * cos
        x = pose[X] * shrink - 0.5 - left * x_across - top * x_down
        y = pose[Y] * shrink - 0.5 - left * y_across - top * y_down
        axes = (
            Axis(single(x), single(x_across), single(x_down), single(octave["width"] - 1)),
            Axis(single(y), single(y_across), single(y_down), single(octave["height"] - 1)),
        )
        # The upright way needs columns that only rise or fall, which a wild pose may not give.
        if not angle and abs(x) + abs(step_x) + abs(step_y) < 1e9:
            _sample_upright(octaves.pixels, octave, axes, window, sampler.offsets, patch)
        else:
            _sample_turned(octaves.pixels, octave, axes, window, grid, sampler, patch)
        if not octave["colour"]:
            patch[colour_start(window) :] = NO_COLOUR
