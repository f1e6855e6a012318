"""Growing one oblivious tree, a level at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.errors import UsageError
from haarcade.simd.storage import aligned_zeros
from haarcade.threads import map_threads, thread_count
from haarcade_training.boosting import histograms
from haarcade_training.boosting.binning import Binned, Features, quantise
from haarcade_training.boosting.histograms import LANES, ClassSamples, TargetSamples
from haarcade_training.boosting.screening import Screen
from haarcade_training.boosting.tree import MAX_DEPTH

_TOTAL_WEIGHT = 2**30
_LEAST_SMOOTHING = 1e-9
"""As a share of the total weight. It keeps the gain of an empty leaf finite."""
_WORK_FOR_A_THREAD = 200_000
"""Sample-features below which handing work to another thread costs more than it saves."""

Splits = tuple[Array, Array, Pixels]
"""A feature and a threshold for each level, and the leaf of each sample."""


@dataclass(kw_only=True, eq=False)
class TreeSettings:
    """What both kinds of boosting are told about their trees."""

    rounds: int = 100
    depth: int = 1
    shrinkage: float = 1.0
    features_per_level: int | None = None
    """How many features, drawn at random, each level tries. None tries them all."""
    smoothing: float = 1.0
    """Pulls thin leaves towards 0, with the weight of this many average samples."""
    seed: int = 0
    threads: int | None = None

    def check(self) -> None:
        if self.rounds < 1:
            raise UsageError(f"rounds must be at least 1, not {self.rounds}")
        if not 1 <= self.depth <= MAX_DEPTH:
            raise UsageError(f"depth must be from 1 to {MAX_DEPTH}, not {self.depth}")
        if not 0 < self.shrinkage <= 1:
            raise UsageError(f"shrinkage must be above 0 and at most 1, not {self.shrinkage}")
        if self.features_per_level is not None and self.features_per_level < 1:
            raise UsageError(f"features_per_level must be positive, not {self.features_per_level}")
        if not 0 <= self.smoothing < np.inf:
            raise UsageError(f"smoothing must be 0 or more, not {self.smoothing}")


class Grower:
    """Finds the splits of one tree after another on the same features. Weights add up to 1."""

    def __init__(self, X: Features, settings: TreeSettings) -> None:
        self._settings = settings
        self._threads = thread_count(settings.threads)
        self._random = np.random.default_rng(settings.seed)
        self._edges: Array | None
        self._binned, self._edges = (
            (X, None) if isinstance(X, Binned) else quantise(X, self._threads)
        )
        self._screen: Screen | None = None
        self.smoothing = max(settings.smoothing / len(X), _LEAST_SMOOTHING)

    def split_classes(
        self, positive: Array, weights: Array, criterion: int, screened: int = 0
    ) -> Splits:
        """`positive` must be the same for every tree."""
        if screened:
            codes = self._binned.codes
            self._screen = self._screen or Screen(codes, positive, self._random, self._threads)
            self._screen.begin(screened, weights)
        whole_weights = np.rint(weights * _TOTAL_WEIGHT).astype(np.uint32)
        rows = np.flatnonzero(whole_weights).astype(np.uint32)
        whole_weights, classes = whole_weights.take(rows), positive.take(rows)

        def samples_at(level: int, leaf: Pixels) -> ClassSamples:
            cells = (leaf.take(rows) * np.uint32(2) + classes) * np.uint32(histograms.CELL)
            # The error is blind to a split that only helps the next level, so it judges the last.
            too_early = criterion == histograms.ERROR and level < self._settings.depth - 1
            judge = histograms.SQUARES if too_early else criterion
            smoothing = self.smoothing * _TOTAL_WEIGHT
            return ClassSamples(rows, cells, whole_weights, 1 << level, judge, smoothing)

        return self._split(histograms.rate_class_splits, samples_at)

    def split_targets(self, targets: Array, weights: Array) -> Splits:
        rows = np.flatnonzero(weights).astype(np.uint32)
        firsts = range(0, targets.shape[1], LANES - 1)
        tables = aligned_zeros(len(firsts) * len(targets) * LANES, np.float32)
        tables = tables.reshape(len(firsts), -1, LANES)
        tables[:, :, 0] = weights
        # In any units, the squares of sums must neither overflow nor vanish in float32.
        scale = weights / (max(targets.max(), -targets.min()) or 1.0)
        for table, first in zip(tables, firsts, strict=True):
            block = targets[:, first : first + LANES - 1]
            np.multiply(block, scale[:, None], out=table[:, 1 : block.shape[1] + 1])

        def samples_at(level: int, leaf: Pixels) -> TargetSamples:
            leaf = leaf.take(rows)
            starts = np.r_[0, np.bincount(leaf, minlength=1 << level).cumsum()]
            by_leaf = rows.take(np.argsort(leaf, kind="stable"))
            return TargetSamples(by_leaf, starts, tables, self.smoothing)

        return self._split(histograms.rate_target_splits, samples_at)

    def _split(self, rate: Callable[..., None], samples_at: Callable[[int, Pixels], Any]) -> Splits:
        codes = self._binned.codes
        features = np.empty(self._settings.depth, np.int64)
        thresholds = np.empty(self._settings.depth, np.uint8)
        leaf = np.zeros(len(self._binned), np.uint8)
        for level in range(self._settings.depth):
            samples = samples_at(level, leaf)
            features[level], thresholds[level] = self._best_split(rate, samples, leaf)
            is_above = codes[features[level]] > thresholds[level]
            leaf |= is_above * np.uint8(1 << level)
        if self._edges is not None:
            return features, self._edges[features, thresholds], leaf
        return features, thresholds, leaf

    def _draw_features(self, wanted: int | None) -> Array:
        count = len(self._binned.codes)
        if wanted is None or wanted >= count:
            return np.arange(count)
        return np.sort(self._random.choice(count, wanted, replace=False))

    def _best_split(self, rate: Callable[..., None], samples: Any, leaf: Pixels) -> tuple[int, int]:
        codes, wanted = self._binned.codes, self._settings.features_per_level
        if self._screen:
            tried = np.sort(self._screen.ranked(leaf, samples.criterion, self.smoothing)[:wanted])
        else:
            tried = self._draw_features(wanted)
        gains = np.zeros((len(tried), self._binned.bins), np.float32)
        parts = min(self._threads, len(tried) * len(samples.rows) // _WORK_FOR_A_THREAD + 1)
        size = -(-len(tried) // (parts * histograms.GROUP)) * histograms.GROUP
        jobs = [slice(start, start + size) for start in range(0, len(tried), size)]
        map_threads(lambda job: rate(codes, tried[job], samples, gains[job]), jobs, self._threads)
        # Nothing lies above the last code, so it is no threshold.
        gains[:, -1] = -np.inf
        best, threshold = divmod(int(gains.argmax()), self._binned.bins)
        # Across empty bins the gain stays the same. The middle leaves a margin on both sides.
        tied = int((gains[best, threshold:] != gains[best, threshold]).argmax())
        return tried[best], threshold + (tied - 1) // 2
