"""Rating many features roughly, so that only the best need a histogram.

Each feature is cut at four quantiles and kept as bits, and each weight is rounded at random to
three bits. The bits of four samples, a quad, then pick their weight from a table of sixteen sums,
and one shuffle does that for every cut of a bundle of features.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import (
    bits,
    convert,
    copy_transposed,
    lane_numbers,
    load,
    prefetch,
    reinterpret,
    splat,
    store,
)
from haarcade.simd.lookup import lookup
from haarcade.simd.storage import aligned_by_numpy
from haarcade.threads import map_runs
from haarcade_training.boosting.histograms import split_gain

BUNDLE = 16
"""Features that are drawn and rated together."""
_QUANTILES = np.array([0.15, 0.38, 0.62, 0.85])
_CUTS = len(_QUANTILES)
_LANES = BUNDLE * _CUTS
_MOST_WEIGHT = 7
_MEAN_WEIGHT = 1.6
"""The heaviest samples are then clipped, and the lightest often left out."""
_SUBSET_SUMS = (
    (np.arange(8**4)[:, None] >> 3 * np.arange(4) & 7)
    @ (np.arange(16) >> np.arange(4)[:, None] & 1)
).astype(np.uint8)
"""[a quad's weights as octal digits, a bit for each of its samples]"""
_BATCH_QUADS = 64
_BATCH = np.dtype([("cell", "u4"), ("shift", "u2"), ("count", "u1"), ("weight", "u1")])
"""Quads of one leaf and class, in the same half of their bytes, whose weight fits in a byte."""
_PACKED_SAMPLES = 1024
_AHEAD = 256 * _LANES
_QUANTILE_SAMPLES = 256
_QUADS_FOR_A_THREAD = 100_000


class _Level(NamedTuple):
    batches: Array
    """Of the newest leaves."""
    quads: Array
    """uint32 [batch, quad, (the place of its bits, that of its _SUBSET_SUMS)]"""
    totals: Array
    """[leaf, class]: the weight in every leaf."""
    criterion: int
    smoothing: np.float32


class Screen:
    """Serves one table and one set of classes, for a tree at a time."""

    def __init__(
        self, codes: Pixels, positive: Array, random: np.random.Generator, threads: int
    ) -> None:
        self._positive, self._random, self._threads = positive, random, threads
        some = np.sort(codes[:, :: max(codes.shape[1] // _QUANTILE_SAMPLES, 1)], kind="stable")
        cuts = some.take((_QUANTILES * some.shape[1]).astype(int), axis=1)
        # Neighbouring features may be alike. The last bundle is filled up with -1.
        order = np.pad(
            random.permutation(len(codes)), (0, -len(codes) % BUNDLE), constant_values=-1
        )
        self._members = members = order.reshape(-1, BUNDLE)
        size = -(-codes.shape[1] // _PACKED_SAMPLES) * _PACKED_SAMPLES // 8 * _LANES
        self._above = above = aligned_by_numpy(len(members) * size, np.uint8).reshape(-1, size)
        map_runs(lambda run: _pack(codes, cuts, members[run], above[run]), len(above), 16, threads)

    def begin(self, features: int, weights: Array) -> None:
        """Start a tree that may ask of about so many features. The weights add up to 1."""
        self._bundles = self._random.permutation(len(self._members))[: -(-features // BUNDLE)]
        self._total, chances = _MEAN_WEIGHT * len(weights), self._random.random(len(weights), "f4")
        rounded = np.minimum(weights.astype(np.float32) * self._total + chances, _MOST_WEIGHT)
        self._weights = rounded.astype(np.uint8)
        self._sums = np.zeros((len(self._bundles), 0, 2, _LANES), np.int32)

    def ranked(self, leaf: Pixels, criterion: int, smoothing: float) -> Array:
        """The features, with the most promising first. Call it once for each level, in order."""
        older, bundles = self._sums.shape[1], self._bundles
        totals = np.zeros((max(2 * older, 1), 2), np.int64)
        batches, quads = _batch(leaf, self._positive, self._weights, totals)
        level = _Level(batches, quads, totals, criterion, np.float32(smoothing * self._total))
        self._sums = sums = np.pad(self._sums, ((0, 0), (0, len(totals) - older), (0, 0), (0, 0)))
        gains = np.empty((len(bundles), _LANES), np.float32)
        map_runs(
            lambda run: _rate(self._above, bundles[run], level, sums[run], gains[run]),
            len(bundles),
            _QUADS_FOR_A_THREAD * 4 // len(leaf) + 1,
            self._threads,
        )
        order = np.argsort(-gains.reshape(-1, _CUTS).max(axis=1), kind="stable")
        features = self._members[bundles].take(order)
        return np.asarray(features[features >= 0])


@kernel
def _pack(codes: Pixels, cuts: Pixels, members: Array, above: Array) -> None:
    """Fill `above`, which is [bundle, eight samples, member, cut], with a bit for each sample."""
    samples, length = codes.shape[1], _PACKED_SAMPLES // 8
    rows, last = np.zeros(_LANES * length, np.uint8), np.zeros(_PACKED_SAMPLES, np.uint8)
    sixteen = lane_numbers(np.int32, 16)
    for bundle in range(len(members)):
        for first in range(0, samples, _PACKED_SAMPLES):
            for member, feature in enumerate(members[bundle]):
                source = codes[feature][first:]
                if len(source) < _PACKED_SAMPLES:
                    for place in range(len(source)):
                        last[place] = source[place]
                    source = last
                for at in range(0, length, 8):
                    some = load(source, 8 * at, 64)
                    for cut in range(_CUTS):
                        word = splat(bits(some > cuts[feature, cut]), 1)
                        store(rows, (member * _CUTS + cut) * length + at, word)
            out = above[bundle][first // 8 * _LANES :]
            for at in range(0, length, 16):
                for lane in range(0, _LANES, 16):
                    starts, places = (sixteen + lane) * length + at, (sixteen + at) * _LANES + lane
                    copy_transposed(rows, starts, out, places)


@kernel
def _batch(leaf: Pixels, positive: Array, weights: Pixels, totals: Array) -> tuple[Array, Array]:
    """List the quads that have weight in the newest leaves, and fill `totals`."""
    room = len(leaf) // 32 + 2 * totals.size  # A full batch has over 32 samples.
    batches, quads = np.zeros(room, _BATCH), np.empty((room, _BATCH_QUADS, 2), np.uint32)
    filling, count = np.full((totals.size, 2), -1), 0
    tables, sums = np.zeros(totals.size, np.uint32), totals.reshape(-1)
    first_new, cells = len(totals) // 2 * 2, np.empty(4, np.uint64)
    for quad in range((len(leaf) + 3) // 4):
        listed = 0
        for member in range(min(4, len(leaf) - 4 * quad)):
            sample = np.uint64(4 * quad + member)
            cell, weight = np.uint64(2 * leaf[sample] + positive[sample]), weights[sample]
            cells[listed] = cell
            listed += (tables[cell] == 0) & (weight > 0) & (cell >= first_new)
            tables[cell] += np.uint32(weight) << np.uint32(3 * member)
            sums[cell] += weight
        for cell in cells[:listed]:
            table, tables[cell] = tables[cell], 0
            weight, number = _SUBSET_SUMS[table, 15], filling[cell, quad & 1]
            batch = batches[number]
            if number < 0 or batch["count"] == _BATCH_QUADS or batch["weight"] + weight > 255:
                filling[cell, quad & 1] = number = count
                batch, count = batches[number], count + 1
                batch["cell"], batch["shift"] = cell, 4 * (quad & 1)
            quads[number, batch["count"], 0] = quad // 2 * _LANES
            quads[number, batch["count"], 1] = 16 * table
            batch["count"] += 1
            batch["weight"] += weight
    return batches[:count], quads[:count]


@inlined
def _sum_batches(above: Pixels, level: _Level, sums: Array) -> None:
    for number in range(len(level.batches)):
        batch, quads = level.batches[number], level.quads[number]
        total, shift = splat(np.uint8(0), _LANES), batch["shift"] & 4
        for quad in range(batch["count"]):
            place, table = quads[quad, 0], load(_SUBSET_SUMS, quads[quad, 1], 16)
            prefetch(above, place + _AHEAD)
            words = reinterpret(load(above, place, _LANES), np.uint16)
            total += lookup(table, reinterpret(words >> shift, np.uint8) & 15)
        at = batch["cell"] * _LANES
        store(sums, at, load(sums, at, _LANES) + convert(total, np.int32))


@kernel
def _rate(above: Pixels, bundles: Array, level: _Level, sums: Array, gains: Floats) -> None:
    """Bring `sums`, which is [bundle, leaf, class, lane], up to date, and fill `gains`.

    Only the new leaves are counted. What is left in their parents follows.
    """
    _, _, totals, criterion, smoothing = level
    older = len(totals) // 2
    for row, bundle in enumerate(bundles):
        own = sums[row]
        _sum_batches(above[bundle], level, own)
        for at in range(0, older * 2 * _LANES, _LANES):
            store(own, at, load(own, at, _LANES) - load(own, older * 2 * _LANES + at, _LANES))
        gains[row] = 0
        for leaf in range(len(totals)):
            for lane in range(_LANES):
                negative, positive = own[leaf, 0, lane], own[leaf, 1, lane]
                gains[row, lane] += split_gain(
                    negative, positive, totals[leaf, 0], totals[leaf, 1], criterion, smoothing
                )
