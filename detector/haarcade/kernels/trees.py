"""Haar features and oblivious trees, for a block of windows at once.

An oblivious tree asks the same question at every node of a level, so all lanes load from the
same offsets and nothing branches. A node is a row of int32: the offsets of two rectangles'
corners in the integral image, then the columns named here.
"""

import numpy as np

from haarcade.arrays import Array
from haarcade.kernels.channels import LANES
from haarcade.kernels.compiler import inlined, kernel
from haarcade.kernels.lanes import Vector, convert, load, lookup, minimum, select, splat

RELATIVE_MASK, CONTRAST_SHIFT, THRESHOLD = 8, 9, 10
NODE_SIZE = 11
MAX_DEPTH = 5
LEAVES = 2**MAX_DEPTH


@inlined
def _rectangle(integral: Array, origin: int, node: Array, first: int) -> Vector:
    return (
        load(integral, origin + node[first], LANES)
        - load(integral, origin + node[first + 1], LANES)
        - load(integral, origin + node[first + 2], LANES)
        + load(integral, origin + node[first + 3], LANES)
    )


@inlined
def feature(integral: Array, origin: int, contrast: Vector, node: Array) -> tuple[Vector, Vector]:
    """A feature's value as a fraction: the difference of two rectangles, and its divisor.

    The divisor is the window's contrast or, for a relative feature, mostly the rectangles' sum.
    """
    first, second = _rectangle(integral, origin, node, 0), _rectangle(integral, origin, node, 4)
    both = convert(minimum(convert(first + second, np.uint16), 16000), np.int16)
    divisor = ((both + both) & node[RELATIVE_MASK]) + (contrast >> node[CONTRAST_SHIFT])
    return first - second, divisor


@inlined
def leaf_index(integral: Array, origin: int, contrast: Vector, tree: Array) -> Vector:
    """The leaf that each lane reaches: bit n is set where feature n, times 2¹⁶, is over."""
    index = splat(np.int16(0), LANES)
    for level in range(len(tree)):
        node = tree[level]
        difference, divisor = feature(integral, origin, contrast, node)
        limit = convert((convert(divisor, np.int32) * np.int16(node[THRESHOLD])) >> 16, np.int16)
        index = select(difference > limit, index + (1 << level), index)
    return index


@inlined
def leaf_values(leaves: Array, table: int, index: Vector) -> Vector:
    return convert(lookup(load(leaves, table * LEAVES, LEAVES), index), np.int32)


@kernel
def aligned_zeros(count: int) -> Array:
    """int16 zeros that start on a cache line, so that no aligned load straddles two."""
    spare = np.zeros(count + 32, np.int16)
    start = (-np.int64(spare.ctypes.data) & 63) // 2
    return spare[start : start + count]
