"""Non-maximum suppression: merging the candidates that found the same object."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.window import (
    HEIGHT,
    IMAGE,
    MEAN_SCORE,
    RIVALRY,
    SCORE,
    SUPPORT,
    WIDTH,
    X,
    Y,
)
from haarcade.simd.compiler import inlined, kernel

_FAR = 1e9
"""Pixels between images, when they are laid side by side."""
_SUPPRESSED = 2.0
ALIKE_ONLY = 2.0
"""As `nested`: boxes of very different sizes are not compared, which is quicker."""


class Merging(NamedTuple):
    supporting: float
    """Intersection over union above which a candidate is averaged into a better one."""
    suppressing: float
    nested: float
    """A worse candidate is dropped past that overlap, or past this share of the smaller box.
    Short of both it stays, and its rivalry counts against it when it is scored."""
    softness: float
    """A candidate that scores this much less than the best has 1/e of its weight."""


@inlined
def _shared_area(one: Array, two: Array) -> float:
    across = (one[WIDTH] + two[WIDTH]) / 2 - abs(one[X] - two[X])
    down = (one[HEIGHT] + two[HEIGHT]) / 2 - abs(one[Y] - two[Y])
    across, down = min(across, one[WIDTH], two[WIDTH]), min(down, one[HEIGHT], two[HEIGHT])
    return float(across * down) if across > 0 and down > 0 else 0.0


@inlined
def _absorb(
    candidates: Array, leader: int, nearby: Array, merging: Merging, rivalry: Array, merged: Array
) -> None:
    """Raise the `rivalry` of the `nearby` rows, and fill in the `merged` candidate."""
    best = candidates[leader]
    area = best[WIDTH] * best[HEIGHT]
    x = y = width = height = weights = total = support = 0.0
    for column in range(len(best)):
        merged[column] = best[column]
    merged[RIVALRY] = rivalry[leader]
    for row in nearby:
        other = candidates[row]
        shared, other_area = _shared_area(best, other), other[WIDTH] * other[HEIGHT]
        if (shared or row == leader) and rivalry[row] < _SUPPRESSED:
            overlap = 2.0 if row == leader else shared / (area + other_area - shared)
            inside = min(shared / min(area, other_area), 1)
            rivalry[row] = max(rivalry[row], ((overlap + inside) / 2) ** 2)
            if overlap > merging.suppressing or inside > merging.nested:
                rivalry[row] = _SUPPRESSED
            if overlap > merging.supporting:
                weight = np.exp((other[SCORE] - best[SCORE]) / merging.softness)
                x, y = x + weight * other[X], y + weight * other[Y]
                width, height = width + weight * other[WIDTH], height + weight * other[HEIGHT]
                weights, total = weights + weight, total + weight * other[SCORE]
                support += other[SUPPORT]
    merged[X], merged[Y] = x / weights, y / weights
    merged[WIDTH], merged[HEIGHT] = width / weights, height / weights
    merged[MEAN_SCORE], merged[SUPPORT] = total / weights, support


@kernel
def merge_candidates(candidates: Array, merging: Merging) -> Array:
    """Return the best of each group, with its averaged box, mean score, support and rivalry."""
    count, widest = len(candidates), 0.0
    ranks, xs, costs = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for row in range(count):
        xs[row] = candidates[row, IMAGE] * _FAR + candidates[row, X]
        costs[row], widest = -candidates[row, SCORE], max(widest, candidates[row, WIDTH])
    by_x, nearby = np.argsort(xs, kind="mergesort"), np.empty(count, np.int64)
    places, tops, bottoms = np.empty(count), np.empty(count), np.empty(count)
    for rank, row in enumerate(by_x):
        y, half = candidates[row, Y], candidates[row, HEIGHT] / 2
        ranks[row], places[rank], tops[rank], bottoms[rank] = rank, xs[row], y - half, y + half
    rivalry, merged, groups = np.zeros(count), np.empty_like(candidates), 0
    for leader in np.argsort(costs, kind="mergesort"):
        if rivalry[leader] < _SUPPRESSED:
            width, first, last = candidates[leader, WIDTH], ranks[leader], ranks[leader] + 1
            place, reach, least = places[first], (width + widest) / 2, merging.suppressing
            if merging.nested >= ALIKE_ONLY:
                reach = min(reach, width * (1 / min(merging.supporting, least) - 1) / 2)
            while first and places[first - 1] > place - reach:
                first -= 1
            while last < count and places[last] <= place + reach:
                last += 1
            top, bottom, level = tops[ranks[leader]], bottoms[ranks[leader]], 0
            for rank in range(np.uint64(first), np.uint64(last)):  # Most lie far above or below.
                nearby[np.uint64(level)] = by_x[rank]
                level += not ((tops[rank] > bottom) | (bottoms[rank] < top))
            _absorb(candidates, leader, nearby[:level], merging, rivalry, merged[groups])
            groups += 1
    return merged[:groups]
