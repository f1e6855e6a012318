"""The pairwise tests of `groupRectangles`, made only between boxes that lie close together.

Boxes come sorted by `place_keys`: by band of rows, then by x.
"""

import numpy as np

from haarcade.arrays import Array
from haarcade.simd.compiler import inlined, kernel

_BAND_BITS = 4
_X_BITS = 32
_X_BIAS = 1 << 31


def place_keys(boxes: Array) -> Array:
    keys: Array = (boxes[:, 1] >> _BAND_BITS << _X_BITS) + boxes[:, 0] + _X_BIAS
    return keys


@inlined
def _next_near(keys: Array, index: int, left: int, right: int, top: int, bottom: int) -> int:
    """The first box from `index` on whose corner may lie in the region, or len(keys)."""
    while index < len(keys):
        band = keys[index] >> _X_BITS
        x = keys[index] - (band << _X_BITS) - _X_BIAS
        if band > bottom >> _BAND_BITS:
            break
        if band >= top >> _BAND_BITS and left <= x <= right:
            return index
        band = max(band + (x > right), top >> _BAND_BITS)
        wanted, end = (band << _X_BITS) + max(left + _X_BIAS, 0), len(keys)
        index += 1
        while index < end:
            middle = (index + end) >> 1
            if keys[middle] < wanted:
                index = middle + 1
            else:
                end = middle
    return len(keys)


@inlined
def _root(parents: Array, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def link_similar(boxes: Array, keys: Array, eps: float, parents: Array) -> None:
    """Give the boxes of each connected cluster one value in `parents`, which starts as 0, 1, ..."""
    for one in range(len(boxes)):
        x, y, width, height = boxes[one, 0], boxes[one, 1], boxes[one, 2], boxes[one, 3]
        reach = int(eps * (width + height) * 0.5)
        other = one
        while True:
            other = _next_near(keys, other + 1, x - reach, x + reach, y - reach, y + reach)
            if other == len(boxes):
                break
            dx, dy = boxes[other, 0] - x, boxes[other, 1] - y
            other_width, other_height = boxes[other, 2], boxes[other, 3]
            near = max(abs(dx), abs(dy))
            far = max(abs(dx + other_width - width), abs(dy + other_height - height))
            if max(near, far) <= eps * (min(width, other_width) + min(height, other_height)) * 0.5:
                parents[_root(parents, other)] = _root(parents, one)
    for one in range(len(boxes)):
        parents[one] = _root(parents, one)


@kernel
def mark_enclosed(boxes: Array, keys: Array, eps: float, counts: Array, enclosed: Array) -> None:
    """Mark the clusters that lie inside another and are too weak beside it."""
    for outer in range(len(boxes)):
        width, height = boxes[outer, 2], boxes[outer, 3]
        dx, dy = int(np.rint(width * eps)), int(np.rint(height * eps))
        left, top = boxes[outer, 0] - dx, boxes[outer, 1] - dy
        right, bottom = left + width + 2 * dx, top + height + 2 * dy
        inner = -1
        while True:
            inner = _next_near(keys, inner + 1, left, right, top, bottom)
            if inner == len(boxes):
                break
            if (
                inner != outer
                and boxes[inner, 1] >= top
                and boxes[inner, 0] + boxes[inner, 2] <= right
                and boxes[inner, 1] + boxes[inner, 3] <= bottom
                and (counts[inner] < 3 or counts[outer] > counts[inner])
            ):
                enclosed[inner] = True
