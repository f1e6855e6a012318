"""The kernels of the split search: sum samples by code, then rate every threshold."""

from typing import Any, NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import load, store
from haarcade.simd.storage import aligned_zeros

GROUP = 4
"""Features summed in one pass, which share the loads of each sample's weight and leaf."""
ROW = 256 + 16
"""Room for any code, padded so that rows fall on different sets of the cache."""
CELL = GROUP * ROW
LANES = 16

ERROR, EXPONENTIAL, SQUARES = range(3)


class ClassSamples(NamedTuple):
    rows: Array
    cells: Array
    """Where each sample's histograms start: (2·leaf + class)·CELL."""
    weights: Array
    """uint32. Whole numbers add faster than floats, and subtract exactly."""
    leaves: int
    criterion: int
    smoothing: float


class TargetSamples(NamedTuple):
    rows: Array
    """Sorted by leaf, so that only one leaf's histograms are in the cache at a time."""
    leaf_starts: Array
    tables: Floats
    """[blocks, samples, LANES]: the weight, then as many weighted targets as fit."""
    smoothing: float


@kernel
def _group(codes: Pixels, features: Array, first: int) -> tuple[Pixels, ...]:
    """The codes of GROUP features. A short group repeats its last."""
    last = len(features) - 1
    return (
        codes[features[first]],
        codes[features[min(first + 1, last)]],
        codes[features[min(first + 2, last)]],
        codes[features[min(first + 3, last)]],
    )


@kernel
def _sum_classes(group: Any, rows: Array, cells: Array, weights: Array, sums: Array) -> None:
    for sample in range(len(rows)):
        row, cell, weight = rows[sample], np.int64(cells[sample]), weights[sample]
        for member in range(GROUP):
            sums[cell + member * ROW + group[member][row]] += weight


@inlined
def _class_gain(negative: Any, positive: Any, criterion: int, smoothing: Any) -> Any:
    """Minus a leaf's loss, up to terms that no split changes."""
    if criterion == ERROR:
        return abs(positive - negative)
    if criterion == EXPONENTIAL:
        return -np.sqrt((positive + smoothing) * (negative + smoothing))
    return (positive - negative) ** 2 / (positive + negative + smoothing + smoothing)


@inlined
def split_gain(
    negative: int, positive: int, negatives: int, positives: int, criterion: int, smoothing: Any
) -> Any:
    """Of parting these weights from the rest of a leaf's."""
    others = np.float32(np.int32(negatives - negative)), np.float32(np.int32(positives - positive))
    gain = _class_gain(np.float32(negative), np.float32(positive), criterion, smoothing)
    return gain + _class_gain(others[0], others[1], criterion, smoothing)


@kernel
def rate_class_splits(codes: Pixels, features: Array, samples: ClassSamples, gains: Floats) -> None:
    """Add the gain of each threshold of each feature to `gains`, which is [features, bins]."""
    bins = gains.shape[1]
    rows, cells, weights, leaves, criterion, _ = samples
    smoothing = np.float32(samples.smoothing)
    sums = np.zeros(2 * leaves * CELL, np.uint32)
    below = np.empty((2, bins), np.int32)
    for first in range(0, len(features), GROUP):
        _sum_classes(_group(codes, features, first), rows, cells, weights, sums)
        for member in range(min(GROUP, len(features) - first)):
            for leaf in range(leaves):
                at = np.uint64(2 * leaf * CELL + member * ROW)
                negatives = positives = 0
                for code in range(bins):
                    negatives += sums[at + np.uint64(code)]
                    positives += sums[at + np.uint64(CELL + code)]
                    sums[at + np.uint64(code)] = sums[at + np.uint64(CELL + code)] = 0
                    below[0, code], below[1, code] = negatives, positives
                for code in range(bins):
                    gains[first + member, code] += split_gain(
                        below[0, code], below[1, code], negatives, positives, criterion, smoothing
                    )


@inlined
def _add_target_gains(sums: Floats, first: int, smoothing: float, gains: Floats) -> None:
    """Rate the thresholds of one leaf and feature, whose histogram starts at `first`."""
    last = first + (len(gains) - 1) * LANES
    for at in range(first, last, LANES):
        store(sums, at + LANES, load(sums, at + LANES, LANES) + load(sums, at, LANES))
    total = sums[last : last + LANES]
    for code in range(len(gains)):
        part = sums[first + code * LANES :]
        below = above = np.float32(0)
        for lane in range(1, LANES):
            below += part[lane] * part[lane]
            above += (total[lane] - part[lane]) * (total[lane] - part[lane])
        gains[code] += below / (part[0] + smoothing) + above / (total[0] - part[0] + smoothing)
    sums[first : last + LANES] = 0


@kernel
def _sum_targets(group: Any, rows: Array, table: Floats, sums: Floats) -> None:
    for sample in range(len(rows)):
        row = np.int64(rows[sample])
        values = load(table, row * LANES, LANES)
        for member in range(GROUP):
            at = (member * ROW + group[member][row]) * LANES
            store(sums, at, load(sums, at, LANES) + values)


@kernel
def rate_target_splits(
    codes: Pixels, features: Array, samples: TargetSamples, gains: Floats
) -> None:
    """Add to `gains`, [features, bins], how far each split lowers the squared error."""
    sums = aligned_zeros(GROUP * ROW * LANES, np.float32)
    for first in range(0, len(features), GROUP):
        group = _group(codes, features, first)
        for leaf in range(len(samples.leaf_starts) - 1):
            rows = samples.rows[samples.leaf_starts[leaf] : samples.leaf_starts[leaf + 1]]
            for block in range(len(samples.tables)):
                _sum_targets(group, rows, samples.tables[block], sums)
                for member in range(min(GROUP, len(features) - first)):
                    at = member * ROW * LANES
                    _add_target_gains(sums, at, samples.smoothing, gains[first + member])


@kernel
def sum_by_leaf(leaf: Pixels, weights: Array, values: Array, sums: Array) -> None:
    """Add each sample's weighted row of `values` to its leaf's row of `sums`."""
    for sample in range(len(leaf)):
        for column in range(values.shape[1]):
            sums[leaf[sample], column] += weights[sample] * values[sample, column]
