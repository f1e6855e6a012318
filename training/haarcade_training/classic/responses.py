"""Features and stages on cut-out windows, with the scanner's arithmetic."""

from collections.abc import Callable
from typing import NamedTuple, cast

import cv2
import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.opencv.model import MAX_RECTANGLES, ClassicStage, HaarSplit, Node
from haarcade.simd.compiler import inlined, kernel
from haarcade.threads import map_runs
from haarcade_training.boosting.binning import Binned
from haarcade_training.classic.features import HaarFeatures

BINS = 128
_TILE = 256
"""Windows whose integral images are made at a time, few enough to stay in the cache."""
_STAGE_SLACK = np.float32(1e-5)


class Ranges(NamedTuple):
    """A feature's code is (value − low)·scale, rounded down and kept within the bins."""

    low: Floats
    scale: Floats

    def value_above(self, feature: int, code: int) -> float:
        return float(self.low[feature] + np.float32(code + 1) / self.scale[feature])


class _Tile(NamedTuple):
    integrals: Array
    """[upright points and then tilted points, windows]."""
    inverse_norms: Floats
    corners: Array
    """[features, rectangles, 4]: rows of `integrals`, to add as first − second − third + fourth."""
    weights: Floats


def inverse_norms(windows: Pixels) -> Floats:
    """What scales each window's features: 0 where it is too flat for OpenCV to look at."""
    inner = windows[:, 1:-1, 1:-1]
    area = inner.shape[1] * inner.shape[2]
    squares = np.einsum("ijk,ijk->i", inner, inner, dtype=np.uint32).astype(np.float64)
    spread = area * squares - inner.sum((1, 2), np.uint32).astype(np.float64) ** 2
    inverse = (1 / np.sqrt(spread.clip(1))).astype(np.float32)
    return np.where(area * inverse.astype(np.float64) < 0.1, inverse, np.float32(0))


def feature_values(features: HaarFeatures, windows: Pixels, threads: int = 1) -> Floats:
    """[features, windows]."""
    values = np.empty((len(features.tilted), len(windows)), np.float32)
    _each_tile(features, windows, lambda tile, first: _fill_values(tile, values, first), threads)
    return values


def feature_codes(features: HaarFeatures, windows: Pixels, threads: int) -> tuple[Binned, Ranges]:
    """Quantise as the values are made, so that only a byte of each is ever stored."""
    probe = feature_values(features, windows[:: len(windows) // _TILE + 1])
    low, high = probe.min(1), probe.max(1)
    ranges = Ranges(low, BINS / np.maximum(high - low, np.float32(1e-4)))
    codes = np.empty((len(low), len(windows)), np.uint8)
    _each_tile(
        features, windows, lambda tile, first: _fill_codes(tile, ranges, codes, first), threads
    )
    return Binned(codes, BINS), ranges


def stage_sums(trees: list[Node], windows: Pixels) -> Array:
    splits = list({id(node.split): node.split for tree in trees for node in tree.walk()}.values())
    values = feature_values(HaarFeatures.of(cast(list[HaarSplit], splits)), windows)
    goes_left = {
        id(split): row < np.float32(cast(HaarSplit, split).threshold)
        for split, row in zip(splits, values, strict=True)
    }

    def leaves(node: Node | float) -> Array:
        if not isinstance(node, Node):
            return np.array(node, np.float32)
        return np.where(goes_left[id(node.split)], leaves(node.left), leaves(node.right))

    return sum((leaves(tree) for tree in trees), np.zeros(len(windows)))


def passes(stage: ClassicStage, windows: Pixels) -> Array:
    return stage_sums(list(stage.trees), windows) >= np.float32(stage.threshold) - _STAGE_SLACK


def _each_tile(
    features: HaarFeatures, windows: Pixels, fill: Callable[[_Tile, int], None], threads: int
) -> None:
    _, height, width = windows.shape
    x, y, w, h, weights = np.moveaxis(features.rectangles, -1, 0)
    tilted = features.tilted[:, None]
    top = (y + tilted * (height + 1)) * (width + 1) + x
    along, down = w * (1 + tilted * (width + 1)), h * (width + 1 - tilted)
    corners = np.stack([top, top + along, top + down, top + along + down], -1).astype(np.uint32)
    weights, any_tilted = np.ascontiguousarray(weights, np.float32), tilted.any()

    def fill_tile(run: slice) -> None:
        part = windows[run]
        # Stacked, the windows share one integral image: a rectangle's sum is the same anywhere.
        stack = part.reshape(-1, width)
        planes = cv2.integral3(stack)[::2] if any_tilted else [cv2.integral(stack)]
        integrals = np.empty((len(planes), height + 1, width + 1, len(part)), np.int32)
        for target, plane in zip(integrals, planes, strict=True):
            target[:-1] = plane[:-1].reshape(len(part), height, -1).transpose(1, 2, 0)
            target[-1] = plane[height::height].T
        tile = _Tile(integrals.reshape(-1, len(part)), inverse_norms(part), corners, weights)
        fill(tile, run.start)

    if len(windows):
        map_runs(fill_tile, len(windows), _TILE, threads)


@inlined
def _respond(tile: _Tile, feature: int, values: Floats) -> None:
    values[:] = 0
    for rectangle in range(MAX_RECTANGLES):
        weight, corners = tile.weights[feature, rectangle], tile.corners[feature, rectangle]
        if weight:
            a, b = tile.integrals[corners[0]], tile.integrals[corners[1]]
            c, d = tile.integrals[corners[2]], tile.integrals[corners[3]]
            for at in range(len(values)):
                values[at] += weight * np.float32(np.int32(a[at] - b[at] - c[at] + d[at]))


@kernel
def _fill_values(tile: _Tile, values: Floats, first: int) -> None:
    for feature in range(len(values)):
        row = values[feature, first : first + len(tile.inverse_norms)]
        _respond(tile, feature, row)
        for at in range(len(row)):
            row[at] *= tile.inverse_norms[at]


@kernel
def _fill_codes(tile: _Tile, ranges: Ranges, codes: Pixels, first: int) -> None:
    values = np.empty_like(tile.inverse_norms)
    for feature in range(len(codes)):
        _respond(tile, feature, values)
        row, low, scale = codes[feature, first:], ranges.low[feature], ranges.scale[feature]
        for at in range(len(values)):
            code = (values[at] * tile.inverse_norms[at] - low) * scale
            row[at] = np.int32(min(max(code, np.float32(0)), np.float32(BINS - 1)))
