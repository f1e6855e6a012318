"""Forests, run over blocks of patches."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.block import Block, fill_block, make_block
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.patches import make_sampler, patch_size, sample_patches
from haarcade.native.kernels.trees import DEPTH, LEAVES, find_leaves, leaf_values
from haarcade.native.kernels.window import FEW_LANES, LANES, Window
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import Vector, convert, load, prefetch, splat, store
from haarcade.simd.storage import aligned_empty, aligned_zeros

EXTENT = np.dtype([("trees", "i4"), ("outputs", "i4")])
_AHEAD = 48
"""Trees and tables that are asked for early. A model seldom stays in the cache between images."""


class Forests(NamedTuple):
    """Several forests over one window, with their outputs side by side."""

    window: Window
    grid: Array
    rectangles: Array
    nodes: Array
    leaves: Array
    extents: Array
    """An EXTENT for each forest."""
    scale: Array
    base: Array


class Series(NamedTuple):
    """The Forests of several stages, end to end, so that one call from Python can run them all."""

    windows: Array
    """[stage, field]"""
    starts: Array
    """[stage, array]: where it begins in each of the following. The last row has their ends."""
    grid: Array
    rectangles: Array
    nodes: Array
    leaves: Array
    extents: Array
    scale: Array
    base: Array


@inlined
def _leaves(forests: Forests, tree: int, block: Block, lanes: int) -> Vector:
    prefetch(forests.nodes, (tree + _AHEAD) * DEPTH)
    return find_leaves(forests.nodes, tree, block.sums, block.normalisers, lanes, lanes)


@inlined
def _values(forests: Forests, table: int, leaves: Vector) -> Vector:
    prefetch(forests.leaves, (table + _AHEAD) * LEAVES)
    return convert(leaf_values(forests.leaves, table, leaves), np.int32)


@kernel
def run_forests(forests: Forests, block: Block, results: Array, lanes: int) -> None:
    """Fill a row of `results` for each lane in use."""
    totals = aligned_zeros(len(forests.base) * lanes, np.int32)
    first_tree = first_output = table = 0
    for extent in forests.extents:
        trees, outputs = extent["trees"], extent["outputs"]
        if outputs == 1:  # The total can stay in registers.
            total = splat(np.int32(0), lanes)
            for tree in range(trees):
                leaves = _leaves(forests, first_tree + tree, block, lanes)
                total += _values(forests, table + tree, leaves)
            store(totals, first_output * lanes, total)
        else:
            for tree in range(trees):
                leaves = _leaves(forests, first_tree + tree, block, lanes)
                for output in range(outputs):
                    value = _values(forests, table + tree * outputs + output, leaves)
                    at = (first_output + output) * lanes
                    store(totals, at, load(totals, at, lanes) + value)
        first_tree, first_output = first_tree + trees, first_output + outputs
        table += trees * outputs
    for lane in range(len(results)):
        for output in range(first_output):
            value = np.float32(totals[output * lanes + lane]) * forests.scale[output]
            results[lane, output] = forests.base[output] + value


@kernel
def _predict_in(
    lanes: int, octaves: Octaves, poses: Array, forests: Forests, results: Array
) -> None:
    window = forests.window
    sampler, block = make_sampler(window), make_block(window, len(forests.rectangles), lanes)
    patches = aligned_empty(lanes * patch_size(window), np.uint16).reshape(lanes, -1)
    for first in range(0, len(poses), lanes):
        some = poses[first : first + lanes]
        sample_patches(octaves, some, window, forests.grid, sampler, patches)
        fill_block(patches[: len(some)], window, forests.rectangles, block, lanes)
        run_forests(forests, block, results[first : first + lanes], lanes)


@kernel
def _stage_of(series: Series, number: int) -> Forests:
    shape, start, end = series.windows[number], series.starts[number], series.starts[number + 1]
    return Forests(
        Window(shape[0], shape[1], shape[2], shape[3], shape[4], shape[5], shape[6], shape[7]),
        series.grid[start[0] : end[0]].reshape(2, -1),
        series.rectangles[start[1] : end[1]],
        series.nodes[start[2] : end[2]],
        series.leaves[start[3] : end[3]],
        series.extents[start[4] : end[4]],
        series.scale[start[5] : end[5]],
        series.base[start[6] : end[6]],
    )


@kernel
def predict(octaves: Octaves, poses: Array, series: Series, number: int) -> Array:
    """Every output of one stage's forests, for each pose."""
    forests = _stage_of(series, number)
    results = np.empty((len(poses), len(forests.base)), np.float32)
    rest = len(poses) % LANES
    wide = len(poses) - (rest if rest <= FEW_LANES else 0)
    if wide:
        _predict_in(LANES, octaves, poses[:wide], forests, results[:wide])
    if wide < len(poses):
        _predict_in(FEW_LANES, octaves, poses[wide:], forests, results[wide:])
    return results
