"""The shape of a cascade and the work spent on it, both chosen from the data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarcade.native.kernels.tile import MAX_FRONT_CELLS
from haarcade.native.kernels.window import Window
from haarcade.native.model import MAX_CELLS
from haarcade_training.datasets.photo import Photo

PATCH_BUDGET = 3_000_000_000
"""Bytes of negative patches held at once. Positives take at most half as much again."""
_FULL_SIZE_SET = 40_000
_WIDEST = 8.0


class StagePlan(NamedTuple):
    name: str
    window: Window
    trees: int
    """For each view."""
    move_trees: int
    point_trees: int
    views: int
    positives: int
    negatives: int


class Plan(NamedTuple):
    aspect: float
    size: float
    """1 for a set of 40,000 objects or more; smaller sets get fewer samples and trees."""
    front: StagePlan
    stages: list[StagePlan]
    landmarks: tuple[StagePlan, StagePlan]
    """The outline, and each point's close-up."""


def make_plan(
    photos: Sequence[Photo], window: tuple[int, int] | None, effort: float, views: int
) -> Plan:
    boxes = np.concatenate([photo.boxes[~photo.ignored] for photo in photos])
    sizes = np.repeat([photo.size for photo in photos], [p.object_count for p in photos], axis=0)
    aspect = window[0] / window[1] if window else float(np.median(boxes[:, 2] / boxes[:, 3]))
    aspect = min(max(aspect, 1 / _WIDEST), _WIDEST)
    # Where most photos end close to the object, as crops do, a window must not look further.
    room = np.hstack([boxes[:, :2], sizes - boxes[:, :2] - boxes[:, 2:]]).mean(axis=1)
    context = max(float(np.quantile(room / np.sqrt(boxes[:, 2] * boxes[:, 3]), 0.6)), 0)
    size = effort * min(max(len(boxes) / _FULL_SIZE_SET, 0.005), 1) ** 0.6
    detail = min(math.sqrt(window[0] * window[1]), 64) if window else 30

    def stage(
        name: str,
        side: float,
        margin: float,
        trees: tuple[int, int, int],
        samples: tuple[int, int],
        views: int = 1,
    ) -> StagePlan:
        shape = _window(
            aspect, side, min(margin, context), MAX_CELLS if any(trees) else MAX_FRONT_CELLS
        )
        most = PATCH_BUDGET // ((2 * shape.columns + 2) * (2 * shape.rows + 2))
        classifier, move, point = (max(round(count * size), 64) if count else 0 for count in trees)
        positives, negatives = (max(round(count * size), 4000) for count in samples)
        return StagePlan(
            name,
            shape,
            classifier,
            move,
            point,
            views,
            min(positives, most // 2),
            min(negatives, most),
        )

    front = stage("front", 17.5, 0.38, (0, 0, 0), (400_000, 700_000))
    front = front._replace(trees=256 if size > 0.25 else 128)
    stages = [
        stage("sieve", 17.5, 0.35, (768, 256, 0), (600_000, 1_300_000)),
        stage("check", 0.8 * detail, 0.38, (2560, 448, 0), (650_000, 1_100_000)),
        stage("review", detail, 0.35, (4096, 320, 0), (550_000, 850_000)),
        stage("verdict", 0.9 * detail, 0.35, (2816, 128, 0), (600_000, 450_000), views),
        stage("appeal", 0.95 * detail, 0.5, (4096, 64, 0), (450_000, 300_000)),
    ]
    outline = stage("points", 1.1 * detail, 0.1, (0, 192, 512), (400_000, 0))
    close_up = stage("close-ups", 1.8 * detail, 0, (0, 0, 384), (300_000, 0))
    close_up = close_up._replace(window=Window(12, 12, close_up.window.object_height, 0, 0))
    return Plan(aspect, size, front, stages, (outline, close_up))


def _window(aspect: float, side: float, margin: float, most_cells: int) -> Window:
    """`side` is the square root of the object's area, and `margin` a share of it."""
    width, height = side * math.sqrt(aspect), side / math.sqrt(aspect)
    shrink = min(2 * most_cells / (max(width, height) + 2 * margin * side), 1)
    width, height, border = width * shrink, height * shrink, margin * side * shrink
    columns, rows = (max(round(length / 2 + border), 3) for length in (width, height))
    inset = min(round(border / 2), (min(columns, rows) - 1) // 2)
    return Window(columns, rows, max(round(height), 4), inset, inset)
