"""The front of the cascade: every window of a tile, with neighbouring windows as the lanes."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Record
from haarcade.native.kernels.channels import GREY, NORMALISER_NAMES, store_normalisers
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.tile import (
    PLANE_STRIDE,
    STRIDE,
    fill_channels,
    fill_planes,
    resize_tile,
)
from haarcade.native.kernels.trees import find_leaves, leaf_values
from haarcade.native.kernels.window import (
    HEIGHT,
    IMAGE,
    LANES,
    MIRROR,
    SCORE,
    STAGE_SCORES,
    SUPPORT,
    WIDTH,
    Window,
    X,
    Y,
)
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
PEAKS, SURVIVORS, EVERY_WINDOW = range(3)
"""What a scan returns: survivors that beat their eight neighbours; all survivors; or every
window, with the share of the checks that it passed as its score."""
_REJECTED = -(2**31)
_NORMALISERS = len(NORMALISER_NAMES)


class Front(NamedTuple):
    window: Window
    planes: int
    additions: Array
    nodes: Array
    leaves: Array
    rejection: Array
    """[band, check]: a window goes on while its sum of leaves is at least this."""
    scale: np.float32
    base: np.float32
    aspect: float
    candidate_size: int


@inlined
def _row_moments(planes: Array, at: int, window: Window) -> tuple[Vector, Vector]:
    """The sum of grey, and of its square, along one row of each window's inner cells."""
    total, squares = splat(np.int16(0), LANES), splat(np.int32(0), LANES)
    for column in range(window.margin_x, window.columns - window.margin_x):
        grey = load(planes, at + GREY * PLANE_STRIDE + column, LANES)
        total += grey
        squares += convert(grey, np.int32) * convert(grey, np.int32)
    return convert(total, np.int32), squares


@inlined
def _score_block(front: Front, band: int, sums: Array, normalisers: Array, alive: Vector) -> Vector:
    """A rejected window's score counts its checks."""
    score, passed = splat(np.int32(0), LANES), splat(np.int16(0), LANES)
    for check in range(front.rejection.shape[1]):
        gain = splat(np.int16(0), LANES)
        for tree in range(check * TREES_A_CHECK, (check + 1) * TREES_A_CHECK):
            leaves = find_leaves(front.nodes, tree, sums, normalisers, 1, LANES)
            gain += leaf_values(front.leaves, tree, leaves)
        score += convert(gain, np.int32)
        alive &= score >= front.rejection[band, check]
        passed = select(alive, passed + 1, passed)
        if not bits(alive):
            break
    return select(alive, score, convert(passed, np.int32) + _REJECTED)


@inlined
def _score_tile(
    front: Front, tile: Record, planes: Array, moments: Array, normalisers: Array, scores: Array
) -> None:
    """Fill `scores`, inside a border of one. `planes` is flat."""
    window, columns, rows = front.window, tile["columns"], tile["rows"]
    row_step = front.planes * PLANE_STRIDE
    inner_rows = window.rows - 2 * window.margin_y
    # Downwards first: the next block then needs only one new row in the first-level cache.
    for x in range(0, columns, LANES):
        total = squares = splat(np.int32(0), LANES)
        for row in range(rows + inner_rows - 1):
            entering = _row_moments(planes, (row + window.margin_y) * row_step + x, window)
            store(moments, 2 * row * LANES, entering[0])
            store(moments, (2 * row + 1) * LANES, entering[1])
            total, squares, y = total + entering[0], squares + entering[1], row - inner_rows + 1
            if y >= 0:
                store_normalisers(total, squares, window, normalisers, LANES)
                total -= load(moments, 2 * y * LANES, LANES)
                squares -= load(moments, (2 * y + 1) * LANES, LANES)
                inside = lane_numbers(np.int32, LANES) < columns - x
                here = planes[y * row_step + x :]
                block = _score_block(front, tile["band"], here, normalisers, inside)
                store(scores, (y + 1) * STRIDE + x + 1, block)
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


@inlined
def _collect(
    front: Front, octave: Record, tile: Record, scores: Array, wanted: int, found: Array
) -> int:
    """Make a candidate in `found` for each wanted window of the tile, and return how many."""
    checks, columns, count = front.rejection.shape[1], tile["columns"], 0
    least = _REJECTED if wanted == EVERY_WINDOW else _REJECTED + checks + 1
    cell_width = (2 << tile["octave"]) * octave["width"] / tile["level_width"]
    cell_height = (2 << tile["octave"]) * octave["height"] / tile["level_height"]
    first_x = (tile["left"] + front.window.columns) * cell_width / 2
    first_y = (tile["top"] + front.window.rows) * cell_height / 2
    for y in range(tile["rows"]):
        for x in range(0, columns, LANES):
            at = (y + 1) * STRIDE + x + 1
            inside = lane_numbers(np.int32, LANES) < columns - x
            lanes = bits(inside & (load(scores, at, LANES) >= least))
            if lanes and wanted == PEAKS:
                lanes &= bits(_is_peak(scores, at))
            while lanes:
                lane, candidate = lowest_bit(lanes), found[count]
                lanes, count = lanes & (lanes - np.uint64(1)), count + 1
                candidate[:] = 0
                candidate[X] = first_x + (x + lane) * cell_width
                candidate[Y] = first_y + y * cell_height
                candidate[WIDTH] = tile["object_height"] * front.aspect
                candidate[HEIGHT], candidate[IMAGE] = tile["object_height"], tile["image"]
                candidate[MIRROR] = candidate[SUPPORT] = 1
                score = np.float32(scores[at + lane]) * front.scale + front.base
                candidate[SCORE] = candidate[STAGE_SCORES] = score
                if wanted == EVERY_WINDOW:
                    candidate[SCORE] = min(scores[at + lane] - _REJECTED, checks) / checks
    return count


@kernel
def scan_tiles(octaves: Octaves, tiles: Array, front: Front, wanted: int) -> Array:
    """Return the candidates in these TILEs."""
    window, most_rows, most_windows = front.window, 0, 0
    for tile in tiles:
        most_rows = max(most_rows, tile["rows"])
        most_windows = max(most_windows, tile["rows"] * tile["columns"])
    cell_rows, plane_count = most_rows + window.rows, front.planes
    pairs = aligned_empty((2 * cell_rows + 1) * STRIDE, np.uint16)
    resized = pairs.view(np.uint8)
    flat_planes = aligned_empty(cell_rows * plane_count * PLANE_STRIDE, np.int16)
    planes = flat_planes.reshape(cell_rows, plane_count, PLANE_STRIDE)
    moments = aligned_empty(2 * cell_rows * LANES, np.int32)
    normalisers = aligned_empty(_NORMALISERS * LANES, np.int16)
    taps = np.empty((4, 2 * STRIDE), np.int32)
    scores = np.empty((most_rows + 3) * STRIDE, np.int32)
    found, count = np.empty((most_windows + 1024, front.candidate_size), np.float32), 0
    for tile in tiles:
        octave = octaves.table[tile["image"], tile["octave"]]
        across, down = tile["columns"] + window.columns - 1, tile["rows"] + window.rows - 1
        resize_tile(octaves.pixels, octave, tile, across, down, taps, resized)
        fill_channels(octaves.pixels, octave, tile, across, down, pairs, planes)
        fill_planes(front.additions, across, down, planes)
        _score_tile(front, tile, flat_planes, moments, normalisers, scores)
        if count + most_windows > len(found):
            found = np.concatenate((found, found))
        count += _collect(front, octave, tile, scores, wanted, found[count:])
    return found[:count].copy()
