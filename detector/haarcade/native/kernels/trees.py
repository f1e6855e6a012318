"""Haar features and oblivious trees, for a block of windows at once.

An oblivious tree asks the same question at every node of a level, so all lanes load from the
same offsets and nothing branches. A node is a row of int32: the offsets to load from, then its
int16 threshold twice over, which a processor spreads across lanes faster than a single one.
"""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import LANES
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, convert, load, reinterpret, select, splat
from haarcade.simd.lookup import lookup

DEPTH = 5
LEAVES = 2**DEPTH
_WORDS = LANES // 2


@inlined
def _rectangle(integral: Array, node: Array, first: int) -> Vector:
    return (
        load(integral, node[first], LANES)
        - load(integral, node[first + 1], LANES)
        - load(integral, node[first + 2], LANES)
        + load(integral, node[first + 3], LANES)
    )


@inlined
def feature(integral: Array, node: Array) -> Vector:
    """The difference of the two rectangles whose corners are the node's eight offsets."""
    return _rectangle(integral, node, 0) - _rectangle(integral, node, 4)


@inlined
def descend(leaf: Vector, level: int, value: Vector, contrast: Vector, threshold: int) -> Vector:
    """Set the level's bit of `leaf` where 2¹⁶ × value / contrast is over the threshold."""
    spread = convert(reinterpret(splat(threshold, _WORDS), np.int16), np.int32)
    limit = convert((convert(contrast, np.int32) * spread) >> 16, np.int16)
    return select(value > limit, leaf + (1 << level), leaf)


@inlined
def leaf_values(leaves: Array, table: int, leaf: Vector) -> Vector:
    return lookup(load(leaves, table * LEAVES, LEAVES), leaf)
