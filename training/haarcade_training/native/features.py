"""Candidate Haar features, and their values on training patches."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import CHANNELS, LANES, MAX_AREA
from haarcade.native.kernels.window import Window
from haarcade.native.layout import packed_nodes
from haarcade.native.model import (
    CHANNEL_A,
    CHANNEL_B,
    COLUMNS,
    FEATURE_SIZE,
    NOTHING,
    ROWS,
    THRESHOLD,
    X_A,
    X_B,
    Y_A,
    Y_B,
)
from haarcade.threads import map_threads
from haarcade_training.boosting import Binned, Tree
from haarcade_training.native.kernels import BINS, measure_features

_PLACES, _SIZES = [X_A, Y_A, X_B, Y_B], [COLUMNS, ROWS]
_RANGE_SAMPLES = 256
_FRONT_SIZES = np.array([(2, 1), (1, 3), (3, 3), (1, 1), (5, 2)])
_FRONT_EDGE_SIZES = 3
"""Every size costs the scan a plane for each channel, so edge channels get only the first few."""


class Measured(NamedTuple):
    features: Array
    grid: Array
    """For each feature, the first bin's upper edge and the bins' width."""
    table: Binned

    def features_of(self, tree: Tree) -> Array:
        """The tree's questions, as a model stores them."""
        chosen = self.features[tree.features]
        first, width = self.grid[:, tree.features]
        chosen[:, THRESHOLD] = np.minimum(first + tree.thresholds * width, 32767)
        return np.asarray(chosen)


def draw_features(
    window: Window, count: int, proven: Array, front: bool, random: np.random.Generator
) -> Array:
    """Random features, and near neighbours of `proven` ones, which earlier trees chose."""
    features = np.zeros((count, FEATURE_SIZE), np.int16)
    features[:, _SIZES] = np.exp(random.uniform(0.2, 2.1, (count, 2)))
    room = window[:2] - features[:, _SIZES] + 1
    features[:, [X_A, Y_A]] = room * random.beta(1.3, 1.3, (count, 2))
    grey = random.random(count) < 0.35
    features[:, CHANNEL_A] = np.where(grey, 0, random.integers(1, CHANNELS, count))
    crossed = ~grey & (random.random(count) < 0.5)
    features[:, CHANNEL_B] = np.where(
        crossed, random.integers(1, CHANNELS, count), features[:, CHANNEL_A]
    )
    reach = np.where(random.random((count, 1)) < 0.7, features[:, _SIZES], window.rows / 3)
    reach = reach * ~(crossed & (random.random(count) < 0.5))[:, None]
    features[:, [X_B, Y_B]] = features[:, [X_A, Y_A]] + random.normal(0, reach).round()
    features[~grey & (random.random(count) < 0.25), CHANNEL_B] = NOTHING

    if len(proven):
        bred = proven[random.integers(len(proven), size=count // 2)]
        steps = random.choice([-1, 0, 1], (len(bred), 8), p=[0.12, 0.76, 0.12]).astype(np.int16)
        bred[:, _PLACES + _SIZES] += steps[:, :6]
        bred[:, _PLACES] += np.tile(steps[:, 6:], 2)
        features[: len(bred)] = bred

    if front:
        wanted = features[:, None, _SIZES].clip(1)
        misfit = np.abs(np.log(wanted / _FRONT_SIZES)).sum(axis=2)
        misfit += random.random(misfit.shape)
        misfit[features[:, CHANNEL_A] > 0, _FRONT_EDGE_SIZES:] = np.inf
        features[:, _SIZES] = _FRONT_SIZES[misfit.argmin(axis=1)]
    sizes = features[:, _SIZES].clip(1, np.minimum(window[:2], MAX_AREA))
    sizes[:, 1] = np.minimum(sizes[:, 1], MAX_AREA // sizes[:, 0])
    features[:, _SIZES] = sizes
    features[:, _PLACES] = features[:, _PLACES].clip(0, np.tile(window[:2] - sizes, 2))
    return features


def measure(patches: Array, rows: Array, window: Window, features: Array, threads: int) -> Measured:
    """Quantise the features on the patches in `rows`, whose count is a multiple of LANES."""
    nodes = packed_nodes(features, window)
    spread = rows[np.linspace(0, len(rows) - 1, _RANGE_SAMPLES).astype(int)]
    values = np.empty((len(features), _RANGE_SAMPLES), np.float32)
    measure_features(
        patches, spread, window, nodes, np.zeros((2, 0), np.float32), values.view(np.uint8), 0
    )
    values.sort(axis=1)
    low, high = values[:, [5, -6]].T.clip(-32767, 32767).round()
    grid = np.stack([low, np.maximum((high - low) // (BINS - 2), 1)]).astype(np.float32)

    codes = np.empty((len(features), len(rows)), np.uint8)
    run = 64 * LANES

    def fill(start: int) -> None:
        measure_features(patches, rows[start : start + run], window, nodes, grid, codes, start)

    map_threads(fill, range(0, len(rows), run), threads)
    return Measured(features, grid, Binned(codes, BINS))
