"""One stage of an OpenCV cascade on blocks of sixteen windows, with each of OpenCV's roundings."""

from typing import Any, NamedTuple

import numpy as np
from numba import literally

from haarcade.arrays import Array
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, bits, convert, load, select, splat, sqrt, store
from haarcade.simd.lookup import lookup
from haarcade.simd.runs import load_runs

LANES = 16
CORNERS = 16
"""Places that a node has in `NodeTables.corners`: LBP uses them all, Haar four a rectangle."""
ROOT = 0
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
    """Whether 16 bits give the node's value exactly, whatever the image."""
    weights: Array
    """N×3 float32."""
    whole_weights: Array
    """The same in int16, for small nodes."""
    thresholds: Array
    """float32: a value below it goes left."""
    codes: Array
    """N×8 uint32: LBP's set of patterns."""
    leaves: Array
    """N×2 float64: what going left and right adds, which is 0 on the way to another node."""
    gains: Array
    """int32: what going left adds to the tally, which starts from every tree's rightmost leaf."""
    tally_bounds: Array
    """S×2 int32: a tally below the first surely fails, and one from the second on surely passes."""
    ways_in: Array
    """ROOT, or its parent's way out to it."""
    ways_out: Array
    """The way to the left, counted within the node's tree. The next leads to the right."""
    way_count: int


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
def _haar_value(
    nodes: NodeTables, node: int, sums: Array, places: Vector, at: int, weights: Array, kind: Any
) -> Vector:
    """`kind` is the type of `weights`."""
    corners, row, shape = nodes.corners, np.uint64(node), _scalar(nodes.shapes, node)
    edge = _edge(sums, places, corners, at)
    value = convert(edge - _edge(sums, places, corners, at + 2), kind) * weights[row, 0]
    if shape != SHARED_EDGE:
        edge = _edge(sums, places, corners, at + 4)
    value += convert(edge - _edge(sums, places, corners, at + 6), kind) * weights[row, 1]
    if shape == THREE_RECTANGLES:
        value += convert(_rectangle(sums, places, corners, at + 8), kind) * weights[row, 2]
    return value


@inlined
def _spans(sums: Array, places: Vector, corners: Array, at: int) -> tuple[Vector, Vector, Vector]:
    """The three differences along one line of an LBP grid."""
    second, third = _corner(sums, places, corners, at + 1), _corner(sums, places, corners, at + 2)
    first, fourth = _corner(sums, places, corners, at), _corner(sums, places, corners, at + 3)
    return second - first, third - second, fourth - third


@inlined
def _lbp_value(nodes: NodeTables, node: int, sums: Array, places: Vector, at: int) -> Vector:
    """0 for a pattern in the node's set, and else 1."""
    a0, a1, a2 = _spans(sums, places, nodes.corners, at)
    b0, b1, b2 = _spans(sums, places, nodes.corners, at + 4)
    c0, c1, c2 = _spans(sums, places, nodes.corners, at + 8)
    d0, d1, d2 = _spans(sums, places, nodes.corners, at + 12)
    centre = c1 - b1
    pattern = centre & 0
    for cell in b0 - a0, b1 - a1, b2 - a2, c2 - b2, d2 - c2, d1 - c1, d0 - c0, c0 - b0:
        pattern = pattern + pattern + select(cell >= centre, 1, centre & 0)
    code = convert(pattern, np.uint32)
    found = (lookup(load(nodes.codes, node * 8, 8), code >> 5) >> (code & 31)) & 1
    return convert(convert(found ^ 1, np.int32), np.float32)


@inlined
def _goes_left(
    nodes: NodeTables, node: int, layout: int, sums: Array, low: Array | None, places: Vector,
    factors: Vector,
) -> Vector:  # fmt: skip
    """The comparison comes after the branches, since without AVX-512 a mask crosses one slowly."""
    at, row = (layout * (len(nodes.ways_in) + 1) + node) * CORNERS, np.uint64(node)
    if nodes.is_lbp:
        if low is not None and nodes.is_small[row]:
            value = _lbp_value(nodes, node, low, places, at)
        else:
            value = _lbp_value(nodes, node, sums, places, at)
    elif low is not None and nodes.is_small[row]:
        whole = _haar_value(nodes, node, low, places, at, nodes.whole_weights, np.int16)
        value = convert(whole, np.float32) * factors
    else:
        value = _haar_value(nodes, node, sums, places, at, nodes.weights, np.float32) * factors
    return value < nodes.thresholds[row]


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
    first, end = _scalar(nodes.stage_starts, stage), _scalar(nodes.stage_starts, stage + 1)
    is_exact = stage == len(nodes.stage_thresholds) - 1
    while True:
        total, tally = splat(0.0, lanes), splat(np.int32(0), lanes)
        if nodes.has_branches or is_exact:
            store(ways, ROOT * lanes, splat(np.int32(-1), lanes))
            for node in range(first, end):
                # Every lane runs every node, which counts only if the lane's way leads there.
                left = _goes_left(nodes, node, layout, sums, low, places, factors)
                row = np.uint64(node)
                here = load(ways, nodes.ways_in[row] * lanes, lanes)
                went = select(left, here, 0)
                store(ways, nodes.ways_out[row] * lanes, went)
                store(ways, (nodes.ways_out[row] + 1) * lanes, here ^ went)
                tally += went & nodes.gains[row]
                if is_exact:
                    leaf = select(went != 0, nodes.leaves[row, 0], nodes.leaves[row, 1])
                    total = select(here != 0, total + leaf, total)
        else:
            for node in range(first, end):
                left = _goes_left(nodes, node, layout, sums, low, places, factors)
                tally = select(left, tally + _scalar(nodes.gains, node), tally)
        if is_exact:
            return alive & signed_bits(total >= nodes.stage_thresholds[stage]), total
        passed = alive & signed_bits(tally >= nodes.tally_bounds[stage, 1])
        if passed == alive & signed_bits(tally >= nodes.tally_bounds[stage, 0]):
            return passed, total
        is_exact = True
