"""Rating many features roughly, so that only the best need a histogram.

Each feature is cut at four quantiles and kept as bits, and each weight is rounded at random to
three bits. A sum of weights is then a count of ones, for hundreds of samples at a time.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import Vector, bits, count_ones, load, splat, store
from haarcade.simd.runs import load_runs
from haarcade.simd.storage import aligned_zeros
from haarcade.threads import map_runs
from haarcade_training.boosting.histograms import split_gain

_QUANTILES = np.array([0.15, 0.38, 0.62, 0.85])
_CUTS, _PLANES = len(_QUANTILES), 3
_WORDS = 8
"""Of 64 samples each, in a block."""
_LANES = _CUTS * _WORDS
_MEAN_WEIGHT = 1.6
"""The heaviest samples are then clipped, and the lightest often left out."""
_QUANTILE_SAMPLES = 256
_BLOCKS_FOR_A_THREAD = 10_000


class _Level(NamedTuple):
    masks: Array
    """uint64 [leaf, class, plane, word]: the weights' bits, in the newest leaves."""
    spans: Array
    """[class, (first, end)]: the blocks that hold it. Sorted samples halve the work."""
    totals: Array
    """[leaf, class]: the weight in every leaf."""
    criterion: int
    smoothing: np.float32


class Screen:
    """Serves one table and one set of classes, for a tree at a time."""

    def __init__(self, codes: Pixels, positive: Array, threads: int) -> None:
        self._blocks, self._threads = -(-codes.shape[1] // (64 * _WORDS)), threads
        some = np.sort(codes[:, :: max(codes.shape[1] // _QUANTILE_SAMPLES, 1)], kind="stable")
        cuts = some.take((_QUANTILES * some.shape[1]).astype(int), axis=1)
        above = aligned_zeros(len(codes) * self._blocks * _LANES, np.uint64)
        self._above = above = above.reshape(len(codes), self._blocks, _CUTS, _WORDS)
        map_runs(lambda run: _pack(codes[run], cuts[run], above[run]), len(codes), 256, threads)
        self._classes = np.array([self._as_bits(~positive), self._as_bits(positive)])
        words = [np.flatnonzero(each)[[0, -1]] for each in self._classes]
        self._spans = np.array(words) // _WORDS + (0, 1)

    def begin(self, features: Array, weights: Array, random: np.random.Generator) -> None:
        """Start a tree that may ask of these features. The weights add up to 1."""
        self._features, self._total = features, _MEAN_WEIGHT * len(weights)
        rounded = weights.astype(np.float32) * self._total + random.random(len(weights), np.float32)
        rounded = np.minimum(rounded, 2**_PLANES - 1).astype(np.uint8)
        planes = np.array([self._as_bits(rounded & 1 << plane) for plane in range(_PLANES)])
        self._masks = self._newest = (self._classes[:, None] & planes)[None]
        self._sums = np.zeros((len(features), 0, 2, _CUTS), np.int32)

    def split(self, is_above: Array) -> None:
        """Follow the question that the tree has chosen."""
        self._newest = self._masks & self._as_bits(is_above)
        self._masks = np.concatenate([self._masks ^ self._newest, self._newest])

    def ranked(self, criterion: int, smoothing: float) -> Array:
        """The features, with the most promising for the next level first."""
        masks = aligned_zeros(self._newest.size, np.uint64).reshape(self._newest.shape)
        masks[:] = self._newest
        totals = np.bitwise_count(self._masks).sum(axis=3, dtype=int) @ (1 << np.arange(_PLANES))
        level = _Level(masks, self._spans, totals, criterion, np.float32(smoothing * self._total))
        features, room = self._features, (len(self._features), len(masks), 2, _CUTS)
        self._sums = sums = np.concatenate([self._sums, np.empty(room, np.int32)], axis=1)
        gains = np.empty(len(features), np.float32)
        parts = min(self._threads, len(features) * self._blocks // _BLOCKS_FOR_A_THREAD + 1)
        map_runs(
            lambda run: _rate(self._above, features[run], level, sums[run], gains[run]),
            len(features),
            -(-len(features) // parts),
            self._threads,
        )
        return np.asarray(features[np.argsort(-gains, kind="stable")])

    def _as_bits(self, flags: Array) -> Array:
        packed = np.zeros(self._blocks * _WORDS * 8, np.uint8)
        packed[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
        return packed.view(np.uint64)


@kernel
def _pack(codes: Pixels, cuts: Pixels, above: Array) -> None:
    samples = codes.shape[1]
    last = np.zeros(64, np.uint8)
    for feature in range(len(codes)):
        row = codes[feature]
        for place in range(samples % 64):
            last[place] = row[samples // 64 * 64 + place]
        for word in range((samples + 63) // 64):
            some = load(row, 64 * word, 64) if word < samples // 64 else load(last, 0, 64)
            for cut in range(_CUTS):
                above[feature, word // _WORDS, cut, word % _WORDS] = bits(some > cuts[feature, cut])


@inlined
def _weights_above(above: Array, planes: Array, first: int, end: int) -> Vector:
    """For each cut, _WORDS parts of the weight that lies above it."""
    ones = twos = fours = splat(np.uint64(0), _LANES)
    for_each_cut, words = splat(np.int64(0), _CUTS), planes.shape[1]
    for block in range(first, end):
        cuts, at = load(above, block * _LANES, _LANES), block * _WORDS
        ones += count_ones(cuts & load_runs(planes, for_each_cut, at, _WORDS))
        twos += count_ones(cuts & load_runs(planes, for_each_cut, at + words, _WORDS))
        fours += count_ones(cuts & load_runs(planes, for_each_cut, at + 2 * words, _WORDS))
    return ones + (twos << 1) + (fours << 2)


@kernel
def _rate(above: Array, features: Array, level: _Level, sums: Array, gains: Floats) -> None:
    """Bring `sums`, which is [feature, leaf, class, cut], up to date, and fill `gains`.

    Only the new leaves are counted. What is left in their parents follows.
    """
    masks, spans, totals, criterion, smoothing = level
    parts, older = np.empty((_CUTS, _WORDS), np.int64), len(totals) - len(masks)
    for row, feature in enumerate(features):
        for side in range(2):
            for leaf in range(len(masks)):
                first, end = spans[side, 0], spans[side, 1]
                store(parts, 0, _weights_above(above[feature], masks[leaf, side], first, end))
                for cut in range(_CUTS):
                    weight = 0
                    for word in range(_WORDS):
                        weight += parts[cut, word]
                    sums[row, older + leaf, side, cut] = weight
                    if older:
                        sums[row, leaf, side, cut] -= weight
        gains[row] = -np.inf
        for cut in range(_CUTS):
            gain = np.float32(0)
            for leaf in range(len(totals)):
                negative, positive = sums[row, leaf, 0, cut], sums[row, leaf, 1, cut]
                gain += split_gain(
                    negative, positive, totals[leaf, 0], totals[leaf, 1], criterion, smoothing
                )
            gains[row] = max(gains[row], gain)
