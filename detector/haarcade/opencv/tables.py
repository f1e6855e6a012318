"""Turning a cascade into the tables that the kernels read."""

import numpy as np

from haarcade.arrays import Array
from haarcade.opencv.flat import LEAF, FlatCascade
from haarcade.opencv.kernels.scan import TILE_HEIGHT, TILE_WIDTH, Packing
from haarcade.opencv.kernels.stage import (
    CORNERS,
    LANES,
    ROOT,
    SHARED_EDGE,
    THREE_RECTANGLES,
    TWO_RECTANGLES,
    NodeTables,
)
from haarcade.opencv.kernels.tile import RUN, SQUARES, TILTED, PlaneLayout
from haarcade.opencv.model import CODE_WORDS, MAX_RECTANGLES

_STAGE_SLACK = np.float32(1e-5)
# Orders of a rectangle's corners that give the same sum, each with another edge first.
_SAME_SUM_ORDERS = (0, 1, 2, 3), (0, 2, 1, 3), (3, 2, 1, 0), (3, 1, 2, 0)
# Measured costs, in units of one Haar node on one block that was left in place.
_COPIED_RUN_COST = 5.0
_COPIED_NODE_COST = 1.4
_LBP_NODE_COST = 2.0
# A copy serves stages worth this many times its cost, and then its survivors are packed afresh.
_WORK_PER_COPY = 1.0
# The share of blocks in which some window outlives a stage, as is typical of the stock models.
_SURVIVING_BLOCKS = 0.7


def build_tables(cascade: FlatCascade) -> tuple[NodeTables, Packing, PlaneLayout]:
    width, height = cascade.window
    kinds = TILTED + 1 if cascade.features.tilted.any() else 1 if cascade.is_lbp else SQUARES + 1
    layout = _layout(cascade.window, kinds)
    # The points of a window's integrals are numbered by kind, then row, then column.
    kind, y, x = np.indices((kinds, height + 1, width + 1), np.int32).reshape(3, -1)
    rows = kind * layout.plane + y * layout.pitch
    distances = np.array([rows + x, rows + x // 2 + x % 2 * layout.odd])
    shapes, corners = _corners(cascade)
    used = np.zeros(len(x), bool)
    used[corners] = True
    in_copy = (used.cumsum(dtype=np.int32) - 1) * LANES

    ways_in, ways_out = _ways(cascade.children)
    thresholds = (cascade.stage_thresholds.astype(np.float32) - _STAGE_SLACK).astype(np.float64)
    leaves = cascade.leaves.astype(np.float32).astype(np.float64)
    codes = cascade.tests if cascade.is_lbp else np.zeros((0, CODE_WORDS))
    weights, is_small = cascade.features.weights, _fits_16_bits(cascade)
    nodes = NodeTables(
        cascade.is_lbp,
        bool((ways_in != ROOT).any()),
        cascade.stage_starts,
        thresholds,
        np.vstack([distances, in_copy]).take(corners, 1).ravel(),
        shapes,
        is_small,
        weights.astype(np.float32, order="C"),
        np.where(is_small[:, None], weights, 0).astype(np.int16, order="C"),
        (np.ones(len(weights)) if cascade.is_lbp else cascade.tests[:, 0]).astype(np.float32),
        codes.astype(np.int64).astype(np.uint32, order="C"),
        leaves,
        *_tallies(cascade, leaves, thresholds, ways_in == ROOT),
        ways_in,
        ways_out,
        int(ways_out.max()) + 2,
    )
    return nodes, _packing(nodes, distances[:, used]), layout


def _ways(children: Array) -> tuple[Array, Array]:
    """Each node's way in, and its first way out."""
    parents, sides = (children != LEAF).nonzero()
    inner, numbers = children[parents, sides], np.arange(len(children))
    roots = numbers.copy()
    roots[inner] = 0
    ways_out = 2 * (numbers - np.maximum.accumulate(roots)) + ROOT + 1
    ways_in = np.full(len(children), ROOT)
    ways_in[inner] = ways_out[parents] + sides
    return ways_in, ways_out


def _fits_16_bits(cascade: FlatCascade) -> Array:
    """LBP compares sums, so each must fit. Haar adds them up, so only the total must."""
    rectangles, weights, tilted = cascade.features
    (x, y, w, h), weights = rectangles.T, weights.T
    if cascade.is_lbp:
        return np.asarray(255 * w[0] * h[0] < 2**16)
    # A tilted rectangle is an upright one along the diagonals, with two pixels to a step.
    x, y, w, h = x + y * tilted, y - x * tilted, w << tilted, h << tilted
    is_inside = (x[1] >= x[0]) & (x[1] + w[1] <= x[0] + w[0])
    is_inside &= (y[1] >= y[0]) & (y[1] + h[1] <= y[0] + h[0])
    most = 255 * (w * h >> tilted)
    terms = weights * most
    cancelled = is_inside * np.minimum(-weights[0], weights[1]).clip(0) * most[1]
    reach = np.maximum(terms.clip(0).sum(axis=0), -terms.clip(max=0).sum(axis=0))
    # Under 2²⁴, OpenCV's float32 rounds nothing.
    is_whole = (weights == weights.clip(-256, 256).round()).all(axis=0) & (reach < 2**24)
    return np.asarray(is_whole & (reach - cancelled < 2**15))


def _corners(cascade: FlatCascade) -> tuple[Array, Array]:
    """Each node's shape and its sixteen points, then those of the window's normalised part."""
    width, height = cascade.window
    rectangles, weights, tilted = cascade.features
    x, y, w, h = rectangles.T
    down = width + 1
    corners = np.zeros((CORNERS, len(tilted) + 1), np.int64)
    inner = down + 1
    corners[:4, -1] = inner + np.add.outer([0, (height - 2) * down], [0, width - 2]).ravel()
    points = corners[:, :-1]
    if cascade.is_lbp:
        row, column = np.divmod(np.arange(CORNERS)[:, None], 4)
        points[:] = (y[0] + row * h[0]) * down + x[0] + column * w[0]
        return np.zeros(len(tilted), np.uint8), corners.T

    # A rectangle's sum is its first corner − second − third + fourth.
    first = (tilted * (TILTED * (height + 1)) + y) * down + x
    along, across = w * (1 + tilted * down), h * (down - tilted)
    for corner, point in enumerate((first, first + along, first + across, first + along + across)):
        points[corner : 4 * MAX_RECTANGLES : 4] = point
    shapes = np.where(weights[:, 2] != 0, THREE_RECTANGLES, TWO_RECTANGLES).astype(np.uint8)
    for a, b, c, d in _SAME_SUM_ORDERS:
        shared = (points[a] == points[a + 4]) & (points[b] == points[b + 4])
        (nodes,) = (shared & (shapes == TWO_RECTANGLES)).nonzero()
        points[:8, nodes] = points[:8, nodes][[a, b, c, d, a, b, c + 4, d + 4]]
        shapes[nodes] = SHARED_EDGE
    return shapes, corners.T


def _tallies(
    cascade: FlatCascade, leaves: Array, thresholds: Array, is_root: Array
) -> tuple[Array, Array]:
    """Scale each stage's leaves to integers: the nodes' gains, and the stages' bounds."""
    rightmost, below = leaves.copy(), cascade.children.copy()
    while (inner := below != LEAF).any():
        rightmost[inner], below[inner] = leaves[below[inner], 1], cascade.children[below[inner], 1]
    steps, starts = rightmost[:, 0] - rightmost[:, 1], rightmost[:, 1] * is_root
    firsts, sizes = cascade.stage_starts[:-1], np.diff(cascade.stage_starts)
    reach = np.add.reduceat(np.abs(steps) + np.abs(starts), firsts) + np.abs(thresholds)
    scales = 2**30 / np.where(reach > 0, reach, 1)
    needed = np.rint((thresholds - np.add.reduceat(starts, firsts)) * scales)
    # Each gain is rounded by at most a half; the rest covers float64's own rounding.
    doubt = sizes // 2 + 3
    bounds = np.column_stack([needed - doubt, needed + doubt])
    return np.rint(steps * scales.repeat(sizes)).astype(np.int32), bounds.astype(np.int32)


def _layout(window: tuple[int, int], planes: int) -> PlaneLayout:
    width, height = window
    columns = -(-(TILE_WIDTH + width) // RUN) * RUN
    # An odd number of cache lines spreads a window's rows over the cache.
    pitch = columns + LANES
    # The spare row takes the dead lanes of the last block.
    return PlaneLayout(
        width, height, pitch, columns // 2, pitch * (TILE_HEIGHT + height + 1), planes
    )


def _packing(nodes: NodeTables, distances: Array) -> Packing:
    """`distances` holds, for each step's layout, the distance to each slot of the copy."""
    slots = distances.shape[1]
    starts, places = [], []
    for form in distances:
        by_distance = np.full(form.max() + LANES, slots, np.int32)  # A spare slot takes the rest.
        by_distance[form] = np.arange(slots)
        runs, end = [], 0
        for distance in np.sort(form).tolist():
            if distance >= end:
                runs.append(distance)
                end = distance + LANES
        starts.append(np.array(runs))
        places.append(by_distance[starts[-1][:, None] + np.arange(LANES)] * LANES)
    first_runs = np.cumsum([0, *map(len, starts)])

    work = np.diff(nodes.stage_starts) * (_LBP_NODE_COST if nodes.is_lbp else 1)
    copy_cost = _COPIED_RUN_COST * first_runs[-1] / 2
    done = np.concatenate([[0], work.cumsum()])
    # The last stage always runs in place, where its sums are kept.
    last_stages = np.searchsorted(done, done[:-1] + _WORK_PER_COPY * copy_cost) - 1
    last_stages = last_stages.clip(max=len(work) - 2)
    costs = np.full(len(work), np.inf)
    for first, last in enumerate(last_stages[:-1].tolist()):
        served = work[first : last + 1].tolist()
        in_place = sum(each * _SURVIVING_BLOCKS**later for later, each in enumerate(served))
        costs[first] = (copy_cost + _COPIED_NODE_COST * sum(served)) / in_place
    return Packing(
        slots + 1, first_runs, np.concatenate(starts), np.vstack(places), last_stages, costs
    )
