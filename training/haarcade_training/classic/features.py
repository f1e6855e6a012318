"""Haar features: their shapes, and random draws from all that fit a window."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.opencv.model import MAX_RECTANGLES, HaarSplit, Rectangle


class Pattern(NamedTuple):
    """A grid of equal cells. It counts −1 all over, and its `parts` bring the mean to zero."""

    columns: int
    rows: int
    parts: tuple[Rectangle, ...]
    tilted: bool = False


_EDGES_AND_LINES = (
    Pattern(2, 1, (Rectangle(1, 0, 1, 1, 2),)),
    Pattern(1, 2, (Rectangle(0, 1, 1, 1, 2),)),
    Pattern(3, 1, (Rectangle(1, 0, 1, 1, 3),)),
    Pattern(1, 3, (Rectangle(0, 1, 1, 1, 3),)),
)
_CHEQUER = Pattern(2, 2, (Rectangle(0, 0, 1, 1, 2), Rectangle(1, 1, 1, 1, 2)))
_WIDE_LINES = (
    Pattern(4, 1, (Rectangle(1, 0, 2, 1, 2),)),
    Pattern(1, 4, (Rectangle(0, 1, 1, 2, 2),)),
)
_SPOT = Pattern(3, 3, (Rectangle(1, 1, 1, 1, 9),))
_TILTED = tuple(shape._replace(tilted=True) for shape in (*_EDGES_AND_LINES, *_WIDE_LINES))

FEATURE_SETS = {
    "basic": (*_EDGES_AND_LINES, _CHEQUER),
    "core": (*_EDGES_AND_LINES, _CHEQUER, *_WIDE_LINES, _SPOT),
    "all": (*_EDGES_AND_LINES, _CHEQUER, *_WIDE_LINES, _SPOT, *_TILTED),
}
"""Viola and Jones's features; then Lienhart and Maydt's upright ones; then their tilted ones."""


class HaarFeatures(NamedTuple):
    rectangles: Array
    """[features, MAX_RECTANGLES, 5]: x, y, width, height, weight. Unused ones are all zero."""
    tilted: Array

    @classmethod
    def of(cls, splits: list[HaarSplit]) -> "HaarFeatures":
        rectangles = np.zeros((len(splits), MAX_RECTANGLES, 5), np.int32)
        for row, split in zip(rectangles, splits, strict=True):
            row[: len(split.rectangles)] = split.rectangles
        return cls(rectangles, np.array([split.tilted for split in splits]))

    def split(self, feature: int, threshold: float) -> HaarSplit:
        used = [Rectangle(*row) for row in self.rectangles[feature].tolist() if row[-1]]
        return HaarSplit(used, threshold, bool(self.tilted[feature]))


def draw_features(
    window: tuple[int, int], feature_set: str, count: int, random: np.random.Generator
) -> HaarFeatures:
    """Draw with replacement. Every size and place of every shape is equally likely."""
    shapes = FEATURE_SETS[feature_set]
    columns, rows, tilts = np.array([(s.columns, s.rows, s.tilted) for s in shapes]).T
    sizes = np.indices((len(shapes), max(window), max(window))).reshape(3, -1)
    sizes[1:] += 1
    kind, width, height = sizes
    across, down, tilted = columns[kind] * width, rows[kind] * height, tilts[kind]
    places_x = (window[0] + 1 - across - tilted * down).clip(0)
    places_y = (window[1] + 1 - down - tilted * across).clip(0)
    places = places_x * places_y
    drawn = random.choice(len(places), count, p=places / places.sum())
    kind, width, height = sizes[:, drawn, None]
    tilted = tilts[kind]
    # A tilted rectangle hangs from its top corner, and reaches left of it by its height.
    x = random.integers(places_x[drawn, None]) + tilted * down[drawn, None]
    y = random.integers(places_y[drawn, None])

    cells = np.zeros((len(shapes), MAX_RECTANGLES, 5), np.int64)
    for row, shape in zip(cells, shapes, strict=True):
        row[: 1 + len(shape.parts)] = Rectangle(0, 0, shape.columns, shape.rows, -1), *shape.parts
    column, row, wide, high, weight = np.moveaxis(cells[kind[:, 0]], -1, 0)
    right, below = column * width, row * height
    parts = x + right - tilted * below, y + below + tilted * right, wide * width, high * height
    rectangles = np.stack([*parts, weight], -1) * (weight != 0)[..., None]
    return HaarFeatures(rectangles.astype(np.int32), tilted[:, 0] != 0)
