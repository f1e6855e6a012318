"""Turning a model's rectangles into the offsets that kernels load from."""

from collections.abc import Sequence

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import LANES
from haarcade.native.kernels.patches import CELL_STEP
from haarcade.native.kernels.scan import Front
from haarcade.native.kernels.stage import Forests
from haarcade.native.kernels.tile import PLANE_STRIDE
from haarcade.native.kernels.window import Window
from haarcade.native.model import (
    CHANNEL_A,
    CHANNEL_B,
    COLUMNS,
    NOTHING,
    ROWS,
    THRESHOLD,
    X_A,
    X_B,
    Y_A,
    Y_B,
    Forest,
    Stage,
    plane_shapes,
)


def _doubled_thresholds(features: Array) -> Array:
    return features[..., [THRESHOLD]].repeat(2, axis=-1).view(np.int32)


def packed_nodes(features: Array, window: Window) -> Array:
    """Nodes for the integral of a block of patches."""
    wide, row_step = features.astype(np.int32), (window.columns + 1) * CELL_STEP
    nodes = np.empty((*features.shape[:-1], 9), np.int32)
    right, down = wide[..., COLUMNS] * CELL_STEP, wide[..., ROWS] * row_step
    for first, channel, x, y in (0, CHANNEL_A, X_A, Y_A), (4, CHANNEL_B, X_B, Y_B):
        corner = wide[..., channel] * LANES + wide[..., x] * CELL_STEP + wide[..., y] * row_step
        for number, shift in enumerate((0, right, down, right + down)):
            nodes[..., first + number] = corner + shift
    # Four equal corners sum to nothing, so a single rectangle needs no branch.
    nodes[wide[..., CHANNEL_B] == NOTHING, 4:8] = 0
    nodes[..., 8:] = _doubled_thresholds(features)
    return nodes


def lay_out_front(front: Stage, rejection: Array) -> Front:
    forest = front.views[0]
    shapes, planes = plane_shapes(forest)
    x, y = (forest.features[..., columns].astype(np.int32) for columns in ([X_A, X_B], [Y_A, Y_B]))
    offsets = np.where(planes > 0, (y * (len(shapes) + 1) + planes) * PLANE_STRIDE + x, 0)
    nodes = np.concatenate([offsets, _doubled_thresholds(forest.features)], axis=-1)
    leaves = forest.leaves.ravel()
    return Front(front.window, shapes, nodes.astype(np.int32).ravel(), leaves, rejection)


def lay_out_forests(window: Window, forests: Sequence[Forest]) -> Forests:
    counts = [forest.outputs for forest in forests]
    spans = np.stack([np.cumsum([0, *counts[:-1]]), counts], axis=1).astype(np.int32)
    return Forests(
        window,
        packed_nodes(np.concatenate([forest.features for forest in forests]), window),
        np.concatenate([forest.leaves.ravel() for forest in forests]),
        spans.repeat([len(forest.features) for forest in forests], axis=0),
        np.concatenate([forest.scale for forest in forests]),
        np.concatenate([forest.base for forest in forests]),
    )
