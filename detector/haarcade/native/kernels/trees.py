"""Oblivious trees over rectangle sums, for a block of windows at once.

An oblivious tree asks the same question at every node of a level, so all lanes load from the
same offsets and nothing branches.
"""

import numpy as np

from haarcade.arrays import Array, Record
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, convert, load, select, splat
from haarcade.simd.lookup import lookup_at

DEPTH = 5
LEAVES = 2**DEPTH
SHORT_NODE, LONG_NODE = (
    np.dtype([("first", index), ("second", index), ("normaliser", "u2"), ("threshold", "i2")])
    for index in ("u2", "u4")
)
"""A question: which two sums, over which normaliser, against what."""


@inlined
def multiply_high(first: Vector, second: Vector) -> Vector:
    """The product of int16 lanes over 2¹⁶, rounded down."""
    return convert((convert(first, np.int32) * convert(second, np.int32)) >> 16, np.int16)


@inlined
def feature_value(sums: Array, node: Record, step: int, lanes: int) -> Vector:
    """`step` is from one sum to the next."""
    first, second = np.int64(node["first"]) * step, np.int64(node["second"]) * step
    return load(sums, first, lanes) - load(sums, second, lanes)


@inlined
def find_leaves(
    nodes: Array, tree: int, sums: Array, normalisers: Array, step: int, lanes: int
) -> Vector:
    """A level's bit is set where 2¹⁶ × value / normaliser is over the threshold."""
    leaves = splat(np.int16(0), lanes)
    for level in range(DEPTH):
        node = nodes[np.uint64(tree * DEPTH + level)]
        normaliser = load(normalisers, np.int64(node["normaliser"]) * lanes, lanes)
        limit = multiply_high(normaliser, splat(node["threshold"], lanes))
        is_over = feature_value(sums, node, step, lanes) > limit
        leaves = select(is_over, leaves + (1 << level), leaves)
    return leaves


@inlined
def leaf_values(tables: Array, table: int, leaves: Vector) -> Vector:
    return lookup_at(tables, table * LEAVES, LEAVES, leaves)
