"""Stored training patches, run through the very code that the detector runs."""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.block import Block, fill_block, make_block
from haarcade.native.kernels.forests import Forests, run_forests
from haarcade.native.kernels.trees import DEPTH, feature_value, find_leaves
from haarcade.native.kernels.window import LANES, Window
from haarcade.simd.compiler import kernel
from haarcade.simd.lanes import convert, load, maximum, minimum, store

BINS = 32


@kernel
def _take_block(
    patches: Array, rows: Array, window: Window, rectangles: Array, block: Block
) -> None:
    size = patches.shape[1]
    taken = np.empty((len(rows), size), np.uint16)
    for lane in range(len(rows)):
        for at in range(0, size, LANES):
            store(taken, lane * size + at, load(patches, rows[lane] * size + at, LANES))
    fill_block(taken, window, rectangles, block, LANES)


@kernel
def predict_patches(patches: Array, rows: Array, forests: Forests) -> Array:
    block = make_block(forests.window, len(forests.rectangles), LANES)
    results = np.empty((len(rows), len(forests.base)), np.float32)
    for first in range(0, len(rows), LANES):
        _take_block(patches, rows[first : first + LANES], forests.window, forests.rectangles, block)
        run_forests(forests, block, results[first : first + LANES], LANES)
    return results


@kernel
def find_patch_leaves(patches: Array, rows: Array, forests: Forests, leaves: Array) -> None:
    """Fill `leaves`, which is uint8 [block, tree, lane]."""
    block = make_block(forests.window, len(forests.rectangles), LANES)
    trees = len(forests.nodes) // DEPTH
    for first in range(0, len(rows), LANES):
        _take_block(patches, rows[first : first + LANES], forests.window, forests.rectangles, block)
        for tree in range(trees):
            found = find_leaves(forests.nodes, tree, block.sums, block.normalisers, LANES, LANES)
            store(leaves, first * trees + tree * LANES, convert(found, np.uint8))


@kernel
def measure_features(
    patches: Array, rows: Array, forests: Forests, grid: Array, out: Array, start: int
) -> None:
    """Fill `out[node, start:]` for `rows`, whose count is a multiple of LANES.

    A code is above n where a node whose threshold is `grid[0]` + n × `grid[1]` would say yes.
    With an empty grid, `out` is uint8 over float32 storage and gets the values themselves.
    """
    block = make_block(forests.window, len(forests.rectangles), LANES)
    gains = np.empty(len(block.normalisers), np.float32)
    for first in range(0, len(rows), LANES):
        _take_block(patches, rows[first : first + LANES], forests.window, forests.rectangles, block)
        for at in range(len(gains)):
            gains[at] = np.float32(65536) / np.float32(block.normalisers[at])
        for number in range(len(forests.nodes)):
            node = forests.nodes[number]
            value = convert(feature_value(block.sums, node, LANES, LANES), np.float32)
            value *= load(gains, node["normaliser"] * LANES, LANES)
            if grid.size:
                code = (value - grid[0, number]) * (1 / grid[1, number]) + 0.9999
                code = convert(minimum(maximum(code, 0), BINS - 1), np.int32)
                store(out, number * out.shape[1] + start + first, convert(code, np.uint8))
            else:
                store(out, number * out.shape[1] + 4 * (start + first), value)
