"""Candidate Haar features, and their values on training patches."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import BRIGHTNESS, CHANNELS, FIRST_COLOUR, GREY
from haarcade.native.kernels.trees import DEPTH, LEAVES
from haarcade.native.kernels.window import LANES, Window
from haarcade.native.layout import lay_out_features, lay_out_forests
from haarcade.native.model import FEATURE, NOTHING, Forest
from haarcade.threads import map_runs
from haarcade_training.boosting import Binned, Tree
from haarcade_training.native.kernels import BINS, measure_features
from haarcade_training.native.recipe import Growth

_RANGE_SAMPLES = 256
_KINDS = np.array([(GREY, GREY + 1), (GREY + 1, FIRST_COLOUR), (FIRST_COLOUR, CHANNELS)])
"""The channels of grey, of edges and of colour. A feature keeps to one kind."""


class Measured(NamedTuple):
    features: Array
    grid: Array
    """For each feature, the first bin's upper edge and the bins' width."""
    table: Binned

    def features_of(self, tree: Tree) -> Array:
        """The tree's questions, as a model stores them."""
        chosen = self.features[tree.features]
        first, width = self.grid[:, tree.features]
        chosen["threshold"] = np.minimum(first + tree.thresholds * width, 32767)
        return np.asarray(chosen)


def draw_features(
    window: Window, growth: Growth, proven: Array, random: np.random.Generator
) -> Array:
    """Random features, and offspring of `proven` ones, which earlier trees chose."""
    features = _random_features(window, growth, random)
    if len(proven):
        nudged, transplanted = (
            int(s * len(features)) for s in (growth.nudged, growth.transplanted)
        )
        parents = proven[random.integers(len(proven), size=nudged + transplanted)]
        hosts = proven[random.integers(len(proven), size=transplanted)]
        for place, size in ("x", "columns"), ("y", "rows"):
            steps = random.choice([-1, 0, 1], (len(parents), 3), p=[0.12, 0.76, 0.12])
            # What kind of feature pays, and where, differs with the object and the stage.
            middles = [each[place][:, 0] + each[size] / 2 for each in (hosts, parents[nudged:])]
            steps[nudged:, 2] = np.rint(random.normal(middles[0] - middles[1]))
            parents[place] = parents[place] + steps[:, :2] + steps[:, 2:]
        features[: len(parents)] = parents
    features["x"] = features["x"].clip(0, window.columns - features["columns"][:, None])
    features["y"] = features["y"].clip(0, window.rows - features["rows"][:, None])
    return features


def _random_features(window: Window, growth: Growth, random: np.random.Generator) -> Array:
    count, shares = growth.features, (growth.grey_share, growth.colour_share)
    kinds = random.choice(3, count, p=(shares[0], 1 - sum(shares), shares[1]))
    alone, crossed, by_brightness = (
        random.random(count) < np.take(each, kinds)
        for each in (growth.alone, growth.crossed, growth.by_brightness)
    )
    features = np.zeros(count, FEATURE)
    channels = random.integers(_KINDS[kinds, 0], _KINDS[kinds, 1], (2, count))
    channels[1] = np.where(alone, NOTHING, np.where(crossed, channels[1], channels[0]))
    features["channel"], features["normaliser"] = channels.T, by_brightness * BRIGHTNESS
    sizes = np.minimum(random.choice(growth.sizes, count), window[:2])
    features["columns"], features["rows"] = sizes.T
    first = ((window[:2] - sizes + 1) * random.beta(1.4, 1.4, (count, 2))).astype(int)
    reach = np.where(random.random((count, 1)) < 0.65, sizes + 0.5, window.rows / 3)
    reach *= ~((channels[0] != channels[1]) & (random.random(count) < 0.5))[:, None]
    second = first + random.normal(0, reach).round().astype(int)
    features["x"], features["y"] = np.stack([first, second], axis=2).clip(0, 99).swapaxes(0, 1)
    return features


def rectangle_count(features: Array, window: Window) -> int:
    return len(lay_out_features(features, window)[0])


def snap_to(features: Array, proven: Array) -> None:
    """Move each rectangle onto the nearest of its channel and size that `proven` use, if any."""

    def kinds_and_places(some: Array) -> tuple[Array, Array]:
        sizes = some["columns"].astype(int) << 8 | some["rows"]
        return (sizes[:, None] << 8) + some["channel"], some["x"] + 1j * some["y"]

    (kinds, places), (used_kinds, used) = kinds_and_places(features), kinds_and_places(proven)
    for kind in np.intersect1d(kinds[features["channel"] != NOTHING], used_kinds):
        choices, these = np.unique(used[used_kinds == kind]), kinds == kind
        nearest = choices[np.abs(places[these][:, None] - choices).argmin(axis=1)]
        features["x"][these], features["y"][these] = nearest.real, nearest.imag


def measure(patches: Array, rows: Array, window: Window, features: Array, threads: int) -> Measured:
    """Quantise the features on the patches in `rows`, whose count is a multiple of LANES."""
    rectangles, nodes = lay_out_features(features, window)
    laid_out = lay_out_forests(window, [blank_forest(1)])._replace(
        rectangles=rectangles, nodes=nodes
    )
    spread = rows[np.linspace(0, len(rows) - 1, _RANGE_SAMPLES).astype(int)]
    values = np.empty((len(features), _RANGE_SAMPLES), np.float32)
    measure_features(patches, spread, laid_out, np.zeros((2, 0), np.float32), values.view("u1"), 0)
    values.sort(axis=1)
    low, high = values[:, [5, -6]].T.clip(-32767, 32767).round()
    grid = np.stack([low, np.maximum((high - low) // (BINS - 2), 1)]).astype(np.float32)
    codes = np.empty((len(features), len(rows)), np.uint8)
    map_runs(
        lambda run: measure_features(patches, rows[run], laid_out, grid, codes, run.start),
        len(rows),
        64 * LANES,
        threads,
    )
    return Measured(features, grid, Binned(codes, BINS))


def blank_forest(trees: int) -> Forest:
    """One that scores everything 0."""
    features = np.zeros((trees, DEPTH), FEATURE)
    features["columns"] = features["rows"] = 1
    leaves = np.zeros((trees, 1, LEAVES), np.int16)
    return Forest(features, leaves, np.ones(1, np.float32), np.zeros(1, np.float32))
