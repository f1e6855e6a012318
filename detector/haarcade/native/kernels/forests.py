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

EXTENT = np.dtype([("trees", "i4"), ("outputs", "i4"), ("run", "i4")])
"""Of a forest. The leaves of `run` trees are sure to add up within 16 bits."""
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
    """[stage, array]: where it begins in each array of `joined`. The last row has their ends."""
    joined: Forests
    """Its arrays are flat, and its window is the first stage's."""


@inlined
def _leaves(forests: Forests, tree: int, block: Block, lanes: int) -> Vector:
    prefetch(forests.nodes, (tree + _AHEAD) * DEPTH)
    return find_leaves(forests.nodes, tree, block.sums, block.normalisers, lanes, lanes)


@inlined
def _values(forests: Forests, table: int, leaves: Vector) -> Vector:
    prefetch(forests.leaves, (table + _AHEAD) * LEAVES)
    return leaf_values(forests.leaves, table, leaves)


@inlined
def _add(sums: Array, row: int, values: Vector, lanes: int) -> None:
    store(sums, row * lanes, load(sums, row * lanes, lanes) + values)


@inlined
def _sum_run(
    forests: Forests, trees: range, table: int, outputs: int, block: Block, sums: Array, lanes: int
) -> None:
    """Fill `sums`, which is int16 [output, lane]."""
    if outputs == 1:  # The total can stay in a register.
        total = splat(np.int16(0), lanes)
        for tree in trees:
            total += _values(forests, table, _leaves(forests, tree, block, lanes))
            table += 1
        store(sums, 0, total)
    else:
        for output in range(outputs):
            store(sums, output * lanes, splat(np.int16(0), lanes))
        for tree in trees:
            leaves = _leaves(forests, tree, block, lanes)
            for output in range(outputs):
                _add(sums, output, _values(forests, table + output, leaves), lanes)
            table += outputs


@kernel
def run_forests(forests: Forests, block: Block, results: Array, lanes: int) -> None:
    """Fill a row of `results` for each lane in use."""
    totals = aligned_zeros(len(forests.base) * lanes, np.int32)
    sums = aligned_empty(len(forests.base) * lanes, np.int16)
    first_tree = first_output = table = 0
    for extent in forests.extents:
        end, outputs = first_tree + extent["trees"], extent["outputs"]
        for first in range(first_tree, end, extent["run"]):
            last = min(first + extent["run"], end)
            _sum_run(forests, range(first, last), table, outputs, block, sums, lanes)
            for output in range(outputs):
                wide = convert(load(sums, output * lanes, lanes), np.int32)
                _add(totals, first_output + output, wide, lanes)
            table += (last - first) * outputs
        first_tree, first_output = end, first_output + outputs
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
    joined = series.joined
    return Forests(
        Window(shape[0], shape[1], shape[2], shape[3], shape[4], shape[5], shape[6], shape[7]),
        joined.grid[start[0] : end[0]].reshape(2, -1),
        joined.rectangles[start[1] : end[1]],
        joined.nodes[start[2] : end[2]],
        joined.leaves[start[3] : end[3]],
        joined.extents[start[4] : end[4]],
        joined.scale[start[5] : end[5]],
        joined.base[start[6] : end[6]],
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
