"""Stored training patches, run through the very code that the detector runs."""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import LANES
from haarcade.native.kernels.patches import (
    Octaves,
    block_size,
    integral_size,
    integrate_block,
    make_sampler,
    sample_block,
)
from haarcade.native.kernels.stage import Forests, run_forests
from haarcade.native.kernels.trees import feature
from haarcade.native.kernels.window import Window
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import Vector, convert, maximum, minimum, store
from haarcade.simd.storage import aligned_empty

BINS = 32


@kernel
def cut_patches(octaves: Octaves, poses: Array, bounds: Array, window: Window) -> Array:
    """A row of pixel pairs for each pose."""
    patches = np.empty((len(poses), block_size(window) // LANES), np.uint16)
    sampler, block = make_sampler(window), np.zeros((patches.shape[1], LANES), np.uint16)
    for first in range(0, len(poses), LANES):
        last = min(first + LANES, len(poses))
        sample_block(octaves, poses[first:last], bounds[first:last], window, sampler, block)
        for lane in range(last - first):
            for pair in range(len(block)):
                patches[first + lane, pair] = block[pair, lane]
    return patches


@inlined
def _integrate(
    patches: Array, rows: Array, window: Window, block: Array, integral: Array
) -> Vector:
    for lane in range(len(rows)):
        patch = patches[rows[lane]]
        for pair in range(len(patch)):
            block[np.uint64(pair * LANES + lane)] = patch[pair]
    return integrate_block(block, window, integral)


@kernel
def predict_patches(patches: Array, rows: Array, forests: Forests) -> Array:
    window = forests.window
    block, integral = (
        np.zeros(block_size(window), np.uint16),
        aligned_empty(integral_size(window), np.int16),
    )
    results = np.empty((len(rows), len(forests.base)), np.float32)
    sums = np.empty((len(forests.base), LANES), np.int32)
    for first in range(0, len(rows), LANES):
        contrast = _integrate(patches, rows[first : first + LANES], window, block, integral)
        run_forests(forests, integral, contrast, sums, results[first : first + LANES])
    return results


@kernel
def measure_features(
    patches: Array, rows: Array, window: Window, nodes: Array, grid: Array, out: Array, start: int
) -> None:
    """Fill `out[feature, start:]` for `rows`, whose count is a multiple of LANES.

    A code is above n where a node whose threshold is `grid[0]` + n × `grid[1]` would say yes.
    With an empty grid, `out` is uint8 over float32 storage and gets the values themselves.
    """
    block, integral = (
        np.zeros(block_size(window), np.uint16),
        aligned_empty(integral_size(window), np.int16),
    )
    for first in range(0, len(rows), LANES):
        contrast = _integrate(patches, rows[first : first + LANES], window, block, integral)
        gain = 65536 / convert(contrast, np.float32)
        for number in range(len(nodes)):
            value = convert(feature(integral, nodes[number]), np.float32) * gain
            if grid.size:
                code = (value - grid[0, number]) * (1 / grid[1, number]) + 0.9999
                code = convert(minimum(maximum(code, 0), BINS - 1), np.int32)
                store(out, number * out.shape[1] + start + first, convert(code, np.uint8))
            else:
                store(out, number * out.shape[1] + 4 * (start + first), value)
