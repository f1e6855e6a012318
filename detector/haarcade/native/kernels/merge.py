"""Merging the candidates that found the same object."""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.window import HEIGHT, IMAGE, WIDTH, X, Y
from haarcade.simd.compiler import inlined, kernel

SAME_OBJECT = 0.5
"""Overlap (intersection over union) above which a candidate supports a better one."""
TOO_CLOSE = 0.3
NESTED = 0.7
"""A worse candidate is dropped past that overlap, or past this share of the smaller box."""


@inlined
def _shared_area(one: Array, two: Array) -> float:
    across = (one[WIDTH] + two[WIDTH]) / 2 - abs(one[X] - two[X])
    down = (one[HEIGHT] + two[HEIGHT]) / 2 - abs(one[Y] - two[Y])
    across, down = min(across, one[WIDTH], two[WIDTH]), min(down, one[HEIGHT], two[HEIGHT])
    return float(across * down) if across > 0 and down > 0 else 0.0


@kernel
def merge(poses: Array, scores: Array, best_first: Array, by_x: Array) -> tuple[Array, ...]:
    """Return each group's best row, its averaged pose, and its mean score and log size.

    `best_first` and `by_x` are the rows in order of falling score and rising x.
    """
    count = len(poses)
    place = np.empty(count, np.int64)
    widest = 0.0
    for rank in range(count):
        place[by_x[rank]] = rank
        widest = max(widest, poses[rank, WIDTH])
    taken = np.zeros(count, np.bool_)
    leaders, merged = np.empty(count, np.int64), poses.copy()
    support = np.empty((count, 2), np.float32)
    box, groups = np.empty(4), 0
    for leader in best_first:
        if taken[leader]:
            continue
        pose = poses[leader]
        area, reach = pose[WIDTH] * pose[HEIGHT], (pose[WIDTH] + widest) / 2
        rank = place[leader]
        while rank and poses[by_x[rank - 1], X] > pose[X] - reach:
            rank -= 1
        box[:] = 0
        weights, total, members = 0.0, 0.0, 0
        while rank < count and poses[by_x[rank], X] <= pose[X] + reach:
            row, rank = by_x[rank], rank + 1
            other = poses[row]
            if taken[row] or other[IMAGE] != pose[IMAGE]:
                continue
            shared, other_area = _shared_area(pose, other), other[WIDTH] * other[HEIGHT]
            overlap = 1.0 if row == leader else shared / (area + other_area - shared)
            taken[row] = overlap > TOO_CLOSE or shared > NESTED * min(area, other_area)
            if overlap > SAME_OBJECT:
                weight = np.exp((scores[row] - scores[leader]) / 4)
                for column in range(4):
                    box[column] += weight * other[column]
                weights, total, members = (
                    weights + weight,
                    total + weight * scores[row],
                    members + 1,
                )
        for column in range(poses.shape[1]):
            merged[groups, column] = box[column] / weights if column < 4 else pose[column]
        leaders[groups] = leader
        support[groups, 0], support[groups, 1] = total / weights, np.log(members)
        groups += 1
    return leaders[:groups], merged[:groups], support[:groups]
