"""Oblivious trees over rectangle sums, for a block of windows at once.

An oblivious tree asks the same question at every node of a level, so all lanes load from the
same offsets and nothing branches.
"""

import numpy as np

from haarcade.arrays import Array, Record
from haarcade.native.kernels.window import LANES
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, convert, load, reinterpret, select, splat
from haarcade.simd.lookup import lookup

DEPTH = 5
LEAVES = 2**DEPTH
NODE = np.dtype([("first", "u4"), ("second", "u4"), ("normaliser", "u4"), ("thresholds", "i4")])
"""Three offsets, and the int16 threshold twice over, which spreads across lanes faster than one."""
_WORDS = LANES // 2


@inlined
def multiply_high(first: Vector, second: Vector) -> Vector:
    """The product of int16 lanes over 2¹⁶, rounded down."""
    return convert((convert(first, np.int32) * convert(second, np.int32)) >> 16, np.int16)


@inlined
def feature_value(sums: Array, node: Record) -> Vector:
    return load(sums, node["first"], LANES) - load(sums, node["second"], LANES)


@inlined
def find_leaves(nodes: Array, tree: int, sums: Array, normalisers: Array) -> Vector:
    """A level's bit is set where 2¹⁶ × value / normaliser is over the threshold."""
    leaves = splat(np.int16(0), LANES)
    for level in range(DEPTH):
        node = nodes[np.uint64(tree * DEPTH + level)]
        threshold = reinterpret(splat(node["thresholds"], _WORDS), np.int16)
        limit = multiply_high(load(normalisers, node["normaliser"], LANES), threshold)
        leaves = select(feature_value(sums, node) > limit, leaves + (1 << level), leaves)
    return leaves


@inlined
def leaf_values(tables: Array, table: int, leaves: Vector) -> Vector:
    return lookup(load(tables, table * LEAVES, LEAVES), leaves)
