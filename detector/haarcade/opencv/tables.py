"""Flattening a cascade into the tables that the kernels read."""

import numpy as np

from haarcade.arrays import Array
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
from haarcade.opencv.kernels.tile import RUN, SQUARES, SUMS, TILTED, PlaneLayout
from haarcade.opencv.model import ClassicCascade, HaarSplit, LbpSplit, Node, Rectangle

_STAGE_SLACK = np.float32(1e-5)
# Orders of a rectangle's corners that give the same sum, each with another edge first.
_SAME_SUM_ORDERS = (0, 1, 2, 3), (0, 2, 1, 3), (3, 2, 1, 0), (3, 1, 2, 0)
# Measured costs, in units of one Haar node on one block that was left in place.
_COPIED_RUN_COST = 3.5
_COPIED_NODE_COST = 0.7
_LBP_NODE_COST = 2.0
# A copy serves stages worth this many times its cost, and then its survivors are packed afresh.
_WORK_PER_COPY = 1.5
# The share of blocks in which some window outlives a stage, as is typical of the stock models.
_SURVIVING_BLOCKS = 0.7


def build_tables(cascade: ClassicCascade) -> tuple[NodeTables, Packing, PlaneLayout]:
    flat, ways_in, stage_starts = _flatten(cascade)
    width, height = cascade.window
    # One more row, after the nodes: the rectangle over which windows are normalised.
    inner = HaarSplit([Rectangle(1, 1, width - 2, height - 2, 1)], 0)
    splits = [*(node.split for node in flat), inner]
    kinds = np.array([TILTED if getattr(split, "tilted", False) else SUMS for split in splits])
    layout = _layout(cascade, 1 + int(max(kinds.max(), SUMS if cascade.is_lbp else SQUARES)))

    shapes, points = zip(*map(_shape, splits), strict=True)
    x, y = np.array([value for row in points for point in row for value in point]).reshape(-1, 2).T
    rows = np.repeat(kinds, CORNERS) * layout.plane + y * layout.pitch
    tiled = np.array([rows + x, rows + x // 2 + x % 2 * layout.odd])
    _, firsts, slots = np.unique(tiled[0], return_index=True, return_inverse=True)

    haar, codes = np.zeros((len(flat), 4), np.float32), np.zeros((len(flat), 8), np.uint32)
    for index, (split, _, _) in enumerate(flat):
        if isinstance(split, LbpSplit):
            codes[index] = [word & 0xFFFFFFFF for word in split.codes]
        else:
            haar[index] = *[*(r.weight for r in split.rectangles), 0, 0][:3], split.threshold
    leaves = [[0 if isinstance(child, Node) else child for child in node[1:]] for node in flat]
    thresholds = np.array([stage.threshold for stage in cascade.stages], np.float32) - _STAGE_SLACK
    nodes = NodeTables(
        cascade.is_lbp,
        max(ways_in) != ROOT,
        np.array(stage_starts),
        thresholds.astype(np.float64),
        np.concatenate([*tiled, slots * LANES]).astype(np.int32),
        np.array(shapes, np.uint8),
        haar,
        codes,
        np.array(leaves, np.float32).astype(np.float64),
        *_tallies(cascade, thresholds),
        np.array(ways_in),
    )
    return nodes, _packing(nodes, tiled[:, firsts]), layout


def _flatten(cascade: ClassicCascade) -> tuple[list[Node], list[int], list[int]]:
    flat: list[Node] = []
    ways_in: list[int] = []
    stage_starts = [0]

    def add(node: Node, way_in: int) -> None:
        index = len(flat)
        flat.append(node)
        ways_in.append(way_in)
        for side, child in enumerate((node.left, node.right)):
            if isinstance(child, Node):
                add(child, 2 * index + side)

    for stage in cascade.stages:
        for tree in stage.trees:
            add(tree, ROOT)
        stage_starts.append(len(flat))
    return flat, ways_in, stage_starts


def _rightmost(child: Node | float) -> float:
    return _rightmost(child.right) if isinstance(child, Node) else float(np.float32(child))


def _tallies(cascade: ClassicCascade, thresholds: Array) -> tuple[Array, Array]:
    """Scale each stage's leaves to integers: the nodes' gains, and the stages' bounds."""
    gains, bounds = [], []
    for stage, threshold in zip(cascade.stages, thresholds.tolist(), strict=True):
        nodes = [node for tree in stage.trees for node in tree.walk()]
        steps = np.array([_rightmost(node.left) - _rightmost(node.right) for node in nodes])
        starts = np.array([_rightmost(tree) for tree in stage.trees])
        scale = 2**30 / (np.abs(steps).sum() + np.abs(starts).sum() + abs(threshold) or 1)
        # Each gain is rounded by at most a half; the rest covers float64's own rounding.
        needed, doubt = round((threshold - starts.sum()) * scale), len(nodes) // 2 + 3
        gains.append(np.rint(steps * scale))
        bounds.append((needed - doubt, needed + doubt))
    return np.concatenate(gains).astype(np.int32), np.array(bounds, np.int32)


def _shape(split: HaarSplit | LbpSplit) -> tuple[int, list[tuple[int, int]]]:
    """Return the node's shape and its sixteen corners, repeated where it has fewer."""
    corners = split.corners()
    shape = THREE_RECTANGLES if len(corners) > 8 else TWO_RECTANGLES
    for a, b, c, d in _SAME_SUM_ORDERS if len(corners) == 8 else ():
        if corners[a] == corners[a + 4] and corners[b] == corners[b + 4]:
            return SHARED_EDGE, [corners[i] for i in (a, b, c, d, a, b, c + 4, d + 4)] * 2
    return shape, (corners * 4)[:CORNERS]


def _layout(cascade: ClassicCascade, planes: int) -> PlaneLayout:
    width, height = cascade.window
    columns = -(-(TILE_WIDTH + width) // RUN) * RUN
    # An odd number of cache lines spreads a window's rows over the cache.
    pitch = columns + LANES
    # The spare row takes the dead lanes of the last block.
    return PlaneLayout(
        width, height, pitch, columns // 2, pitch * (TILE_HEIGHT + height + 1), planes
    )


def _packing(nodes: NodeTables, cells: Array) -> Packing:
    """`cells` holds, for each step's layout, the distance to each slot of the copy."""
    first_runs = [0]
    starts: list[int] = []
    places: list[list[int]] = []
    unused = cells.shape[1] * LANES
    for distances in cells:
        end = -1
        for distance, slot in sorted(zip(distances.tolist(), range(len(distances)), strict=True)):
            if distance >= end:
                starts.append(distance)
                places.append([unused] * LANES)
                end = distance + LANES
            places[-1][distance - starts[-1]] = slot * LANES
        first_runs.append(len(starts))

    work = np.diff(nodes.stage_starts) * (_LBP_NODE_COST if nodes.is_lbp else 1)
    copy_cost = _COPIED_RUN_COST * len(starts) / 2
    done = np.concatenate([[0], work.cumsum()])
    # The last stage always runs in place, where its sums are kept.
    last_stages = np.searchsorted(done, done[:-1] + _WORK_PER_COPY * copy_cost) - 1
    last_stages = last_stages.clip(max=len(work) - 2)
    costs = np.full(len(work), np.inf)
    for first, last in enumerate(last_stages[:-1]):
        served = work[first : last + 1]
        in_place = served @ _SURVIVING_BLOCKS ** np.arange(len(served))
        costs[first] = (copy_cost + _COPIED_NODE_COST * served.sum()) / in_place
    return Packing(
        np.array(first_runs), np.array(starts), np.array(places, np.int32), last_stages, costs
    )
