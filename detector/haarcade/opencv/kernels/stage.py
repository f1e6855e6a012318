"""One stage of an OpenCV cascade on blocks of sixteen windows, with each of OpenCV's roundings."""

from typing import Any, NamedTuple

import numpy as np
from numba import literally

from haarcade.arrays import Array
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, bits, convert, load, mask_of, select, splat, sqrt
from haarcade.simd.lookup import lookup
from haarcade.simd.runs import load_runs

LANES = 16
CORNERS = 16
"""Places that a node has in `NodeTables.corners`: LBP uses them all, Haar four a rectangle."""
ROOT = -1
SHARED_EDGE, TWO_RECTANGLES, THREE_RECTANGLES = range(3)
"""A Haar node's shape. With a shared edge, its two rectangles start with the same two corners."""


class NodeTables(NamedTuple):
    """The nodes of all trees, stage by stage, parents first."""

    is_lbp: bool
    has_branches: bool
    stage_starts: Array
    """The first node of each stage, then the number of nodes."""
    stage_thresholds: Array
    corners: Array
    """int32: for each layout and node, the distances from a window's place to its corners."""
    shapes: Array
    is_small: Array
    """Whether each of the node's rectangles sums to under 2¹⁶, whatever the image."""
    haar: Array
    """N×4 float32: three weights and the threshold."""
    codes: Array
    """N×8 uint32: LBP's set of patterns."""
    leaves: Array
    """N×2 float64: what going left and right adds, which is 0 on the way to another node."""
    gains: Array
    """int32: what going left adds to the tally, which starts from every tree's rightmost leaf."""
    tally_bounds: Array
    """S×2 int32: a tally below the first surely fails, and one from the second on surely passes."""
    ways_in: Array
    """ROOT, or twice the parent's index, plus 1 for a right child."""


@inlined
def signed_bits(mask: Vector) -> Any:
    """Signed, because Numba turns a mix of signed and unsigned integers into floats."""
    return np.int64(bits(mask))


@inlined
def _scalar(array: Array, index: int) -> Any:
    """An unsigned index spares Numba's test for a negative one."""
    return array[np.uint64(index)]


@inlined
def _corner(sums: Array, places: Vector, corners: Array, index: int) -> Vector:
    return load_runs(sums, places, _scalar(corners, index), LANES)


@inlined
def _edge(sums: Array, places: Vector, corners: Array, at: int) -> Vector:
    return _corner(sums, places, corners, at) - _corner(sums, places, corners, at + 1)


@inlined
def _rectangle(sums: Array, places: Vector, corners: Array, at: int) -> Vector:
    return _edge(sums, places, corners, at) - _edge(sums, places, corners, at + 2)


@inlined
def normalise(
    planes: Array, places: Vector, squares: int, corners: Array, at: int, area: float
) -> tuple[Vector, int]:
    """Each window's factor for its features, and the bits of those with enough contrast."""
    total = convert(_rectangle(planes, places, corners, at), np.float64)
    energy = convert(
        convert(_rectangle(planes, places + squares, corners, at), np.uint32), np.float64
    )
    spread = energy * area - total * total
    factors = convert(1.0 / sqrt(spread), np.float32)
    # With no spread the factor is infinite or NaN, and the comparison fails.
    return factors, signed_bits(convert(factors, np.float64) * area < 0.1)


@inlined
def _haar_goes_left(
    nodes: NodeTables, node: int, sums: Array, places: Vector, at: int, factors: Vector
) -> Vector:
    corners, row, shape = nodes.corners, np.uint64(node), _scalar(nodes.shapes, node)
    edge = _edge(sums, places, corners, at)
    value = convert(edge - _edge(sums, places, corners, at + 2), np.float32) * nodes.haar[row, 0]
    if shape != SHARED_EDGE:
        edge = _edge(sums, places, corners, at + 4)
    value += convert(edge - _edge(sums, places, corners, at + 6), np.float32) * nodes.haar[row, 1]
    if shape == THREE_RECTANGLES:
        value += convert(_rectangle(sums, places, corners, at + 8), np.float32) * nodes.haar[row, 2]
    return value * factors < nodes.haar[row, 3]


@inlined
def _spans(sums: Array, places: Vector, corners: Array, at: int) -> tuple[Vector, Vector, Vector]:
    """The three differences along one line of an LBP grid."""
    second, third = _corner(sums, places, corners, at + 1), _corner(sums, places, corners, at + 2)
    first, fourth = _corner(sums, places, corners, at), _corner(sums, places, corners, at + 3)
    return second - first, third - second, fourth - third


@inlined
def _lbp_goes_left(nodes: NodeTables, node: int, sums: Array, places: Vector, at: int) -> Vector:
    a0, a1, a2 = _spans(sums, places, nodes.corners, at)
    b0, b1, b2 = _spans(sums, places, nodes.corners, at + 4)
    c0, c1, c2 = _spans(sums, places, nodes.corners, at + 8)
    d0, d1, d2 = _spans(sums, places, nodes.corners, at + 12)
    centre = c1 - b1
    zero = convert(centre, np.uint32) & 0
    word = select(b0 - a0 >= centre, 4, zero)
    word = select(b1 - a1 >= centre, word | 2, word)
    word = select(b2 - a2 >= centre, word | 1, word)
    bit = select(c2 - b2 >= centre, 16, zero)
    bit = select(d2 - c2 >= centre, bit | 8, bit)
    bit = select(d1 - c1 >= centre, bit | 4, bit)
    bit = select(d0 - c0 >= centre, bit | 2, bit)
    bit = select(c0 - b0 >= centre, bit | 1, bit)
    return (lookup(load(nodes.codes, node * 8, 8), word) >> bit) & 1 != 0


@inlined
def _goes_left(
    nodes: NodeTables, node: int, sums: Array, places: Vector, at: int, factors: Vector
) -> Vector:
    if nodes.is_lbp:
        return _lbp_goes_left(nodes, node, sums, places, at)
    return _haar_goes_left(nodes, node, sums, places, at, factors)


@inlined
def run_stage(
    nodes: NodeTables,
    stage: int,
    layout: int,
    sums: Array,
    low: Array | None,
    places: Vector,
    factors: Vector,
    alive: int,
    ways: Array,
    lanes: int,
) -> tuple[int, Vector]:
    """Return the bits of the live windows that pass and, for the last stage, the sums of leaves.

    `places` has the place of each block, and `lanes` is the constant number of their windows.
    `low` has the low halves of `sums`. Loads set the pace, and those are half as long.
    An integer tally is cheaper than OpenCV's float64 sum, and settles all but the closest calls.
    `ways` is scratch: the lanes that reach a root, then those that leave each node on each side.
    """
    literally(lanes)
    first_corner = layout * (len(nodes.ways_in) + 1) * CORNERS
    first, end = _scalar(nodes.stage_starts, stage), _scalar(nodes.stage_starts, stage + 1)
    is_exact = stage == len(nodes.stage_thresholds) - 1
    while True:
        total, tally = splat(0.0, lanes), splat(np.int32(0), lanes)
        for node in range(first, end):
            at, row = first_corner + node * CORNERS, np.uint64(node)
            if low is not None and nodes.is_small[row]:
                left = _goes_left(nodes, node, low, places, at, factors)
            else:
                left = _goes_left(nodes, node, sums, places, at, factors)
            if nodes.has_branches or is_exact:
                # Every lane runs every node, which counts only if the lane's way leads there.
                here = mask_of(np.int64(_scalar(ways, nodes.ways_in[row] + 1)), lanes)
                left &= here
                ways[np.uint64(2 * node + 1)] = bits(left)
                ways[np.uint64(2 * node + 2)] = bits(here ^ left)
                if is_exact:
                    leaf = select(left, nodes.leaves[row, 0], nodes.leaves[row, 1])
                    total = select(here, total + leaf, total)
            tally = select(left, tally + nodes.gains[row], tally)
        if is_exact:
            return alive & signed_bits(total >= nodes.stage_thresholds[stage]), total
        passed = alive & signed_bits(tally >= nodes.tally_bounds[stage, 1])
        if passed == alive & signed_bits(tally >= nodes.tally_bounds[stage, 0]):
            return passed, total
        is_exact = True
