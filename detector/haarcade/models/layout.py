"""Turning a model's rectangles into the offsets that kernels load from."""

from collections.abc import Sequence

import numpy as np

from haarcade.arrays import Array
from haarcade.kernels.channels import LANES
from haarcade.kernels.patches import CELL_STEP
from haarcade.kernels.scan import ROW_STEP, STRIDE, Front
from haarcade.kernels.stage import Forests
from haarcade.kernels.trees import CONTRAST_SHIFT, LEAVES, NODE_SIZE, RELATIVE_MASK, THRESHOLD
from haarcade.kernels.window import Window
from haarcade.models.cascade import (
    CHANNEL_A,
    CHANNEL_B,
    COLUMNS,
    KIND,
    LIMIT,
    RELATIVE,
    ROWS,
    SINGLE,
    Forest,
    Stage,
)


def _nodes(features: Array, steps: tuple[int, int, int]) -> Array:
    """`steps` lead to the next channel, column and row of the integral."""
    wide = features.astype(np.int32)
    nodes = np.empty((*features.shape[:-1], NODE_SIZE), np.int32)
    right, down = wide[..., COLUMNS] * steps[1], wide[..., ROWS] * steps[2]
    for first, channel in (0, CHANNEL_A), (4, CHANNEL_B):
        corner = sum(wide[..., channel + axis] * step for axis, step in enumerate(steps))
        for number, shift in enumerate((0, right, down, right + down)):
            nodes[..., first + number] = corner + shift
    # Four equal corners sum to nothing, so a single rectangle needs no branch.
    nodes[wide[..., KIND] == SINGLE, 4:8] = 0
    relative = wide[..., KIND] == RELATIVE
    nodes[..., RELATIVE_MASK] = np.where(relative, -1, 0)
    nodes[..., CONTRAST_SHIFT] = np.where(relative, 7, 0)
    nodes[..., THRESHOLD] = wide[..., LIMIT]
    return nodes


def _tables(forest: Forest) -> Array:
    tables = forest.leaves.reshape(-1, forest.leaves.shape[2])
    return np.ascontiguousarray(np.pad(tables, ((0, 0), (0, LEAVES - tables.shape[1]))))


def packed_nodes(features: Array, window: Window) -> Array:
    return _nodes(features, (LANES, CELL_STEP, (window.columns + 1) * CELL_STEP))


def lay_out_front(front: Stage, rejection: Array) -> Front:
    forest = front.views[0]
    nodes = _nodes(forest.features, (STRIDE, 1, ROW_STEP))
    return Front(front.window, nodes, _tables(forest), rejection)


def lay_out_forests(window: Window, forests: Sequence[Forest]) -> Forests:
    counts = [forest.outputs for forest in forests]
    spans = np.stack([np.cumsum([0, *counts[:-1]]), counts], axis=1).astype(np.int32)
    return Forests(
        window,
        packed_nodes(np.concatenate([forest.features for forest in forests]), window),
        np.concatenate([_tables(forest) for forest in forests]),
        spans.repeat([len(forest.features) for forest in forests], axis=0),
        np.concatenate([forest.scale for forest in forests]),
        np.concatenate([forest.base for forest in forests]),
    )
