"""Non-maximum suppression: merging the candidates that found the same object."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.window import HEIGHT, IMAGE, MEAN_SCORE, SCORE, SUPPORT, WIDTH, X, Y
from haarcade.simd.compiler import inlined, kernel

_FAR = 1e9
"""Pixels between images, when they are laid side by side."""


class Merging(NamedTuple):
    supporting: float
    """Intersection over union above which a candidate is averaged into a better one."""
    suppressing: float
    nested: float
    """A worse candidate is dropped past that overlap, or past this share of the smaller box."""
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
    candidates: Array, leader: int, nearby: Array, merging: Merging, taken: Array, merged: Array
) -> None:
    """Mark those `nearby` rows that the leader suppresses, and fill in the `merged` candidate."""
    best = candidates[leader]
    area = best[WIDTH] * best[HEIGHT]
    x = y = width = height = weights = total = support = 0.0
    for row in nearby:
        other = candidates[row]
        shared, other_area = _shared_area(best, other), other[WIDTH] * other[HEIGHT]
        if (shared or row == leader) and not taken[row]:
            overlap = 2.0 if row == leader else shared / (area + other_area - shared)
            nested = merging.nested < 1 and shared > merging.nested * min(area, other_area)
            taken[row] = overlap > merging.suppressing or nested
            if overlap > merging.supporting:
                weight = np.exp((other[SCORE] - best[SCORE]) / merging.softness)
                x, y = x + weight * other[X], y + weight * other[Y]
                width, height = width + weight * other[WIDTH], height + weight * other[HEIGHT]
                weights, total = weights + weight, total + weight * other[SCORE]
                support += other[SUPPORT]
    for column in range(len(best)):
        merged[column] = best[column]
    merged[X], merged[Y] = x / weights, y / weights
    merged[WIDTH], merged[HEIGHT] = width / weights, height / weights
    merged[MEAN_SCORE], merged[SUPPORT] = total / weights, support


@kernel
def merge_sorted(candidates: Array, merging: Merging, best_first: Array, by_x: Array) -> Array:
    """Return the best of each group, with the group's averaged box, mean score and support.

    `best_first` are the rows by falling score, and `by_x` by image and then by rising x.
    """
    count, widest = len(candidates), 0.0
    ranks, places = np.empty(count, np.int64), np.empty(count)
    for rank in range(count):
        row = by_x[rank]
        ranks[row], places[rank] = rank, candidates[row, IMAGE] * _FAR + candidates[row, X]
        widest = max(widest, candidates[row, WIDTH])
    taken, merged, groups = np.zeros(count, np.bool_), np.empty_like(candidates), 0
    for leader in best_first:
        if not taken[leader]:
            width, first, last = candidates[leader, WIDTH], ranks[leader], ranks[leader] + 1
            place, reach, least = places[first], (width + widest) / 2, merging.suppressing
            if merging.nested >= 1:  # Only boxes of about its own size matter.
                reach = min(reach, width * (1 / min(merging.supporting, least) - 1) / 2)
            while first and places[first - 1] > place - reach:
                first -= 1
            while last < count and places[last] <= place + reach:
                last += 1
            _absorb(candidates, leader, by_x[first:last], merging, taken, merged[groups])
            groups += 1
    return merged[:groups]


def merge_candidates(candidates: Array, merging: Merging) -> Array:
    best_first = (-candidates[:, SCORE]).argsort(kind="stable")
    by_x = np.lexsort((candidates[:, X], candidates[:, IMAGE]))
    return merge_sorted(candidates, merging, best_first, by_x)
