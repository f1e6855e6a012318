"""Turning a model into the flat arrays that kernels read, and its rectangles into offsets."""

from collections.abc import Iterator, Sequence
from itertools import starmap

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.block import CORNERS
from haarcade.native.kernels.channels import CHANNELS
from haarcade.native.kernels.forests import EXTENT, Forests, Series
from haarcade.native.kernels.patches import make_grid
from haarcade.native.kernels.scan import Front
from haarcade.native.kernels.stage import GATE, Gates
from haarcade.native.kernels.tile import ADDITION, FIXED_PLANES, PLANE_STRIDE, ZERO_PLANE
from haarcade.native.kernels.trees import LONG_NODE, SHORT_NODE
from haarcade.native.kernels.window import Window
from haarcade.native.model import NOTHING, Cascade, Forest, first_score_column


def _fields(features: Array) -> list[Array]:
    """Channel, x, y, columns and rows, each as [feature, rectangle]."""
    places = (features[name] for name in ("channel", "x", "y"))
    sizes = (features[name][:, None].repeat(2, axis=1) for name in ("columns", "rows"))
    return [field.astype(np.int64) for field in (*places, *sizes)]


def _records(dtype: np.dtype[np.void], *fields: Array) -> Array:
    records = np.empty(len(fields[0]), dtype)
    for name, field in zip(dtype.names or (), fields, strict=True):
        records[name] = field
    return records


def _nodes(kind: np.dtype[np.void], features: Array, sums: Array) -> Array:
    return _records(kind, *sums.T, features["normaliser"], features["threshold"])


def lay_out_features(features: Array, window: Window) -> tuple[Array, Array]:
    """For a block: the CORNERS of each distinct rectangle, top row first, and the nodes."""
    channel, x, y, columns, rows = _fields(features)
    row_step = (window.columns + 1) * CHANNELS
    corner = y * row_step + x * CHANNELS + channel
    # An empty rectangle sums to nothing, so a feature with only one needs no branch.
    keys = np.where(channel == NOTHING, 0, corner << 16 | rows << 8 | columns)
    distinct, numbers = np.unique(keys, return_inverse=True)
    corner, down, right = distinct >> 16, (distinct >> 8 & 255) * row_step, distinct & 255
    right *= CHANNELS
    rectangles = _records(CORNERS, corner, corner + right, corner + down, corner + down + right)
    return rectangles, _nodes(
        SHORT_NODE if len(distinct) <= 2**16 else LONG_NODE, features, numbers
    )


def _extent(forest: Forest) -> tuple[int, int, int]:
    largest = max(int(forest.leaves.max()), -int(forest.leaves.min()), 1)
    return len(forest.features), forest.outputs, max(32767 // largest, 1)


def lay_out_forests(window: Window, forests: Sequence[Forest]) -> Forests:
    return Forests(
        window,
        make_grid(window),
        *lay_out_features(np.concatenate([each.features.ravel() for each in forests]), window),
        np.concatenate([forest.leaves.ravel() for forest in forests]),
        np.array([_extent(forest) for forest in forests], EXTENT),
        np.concatenate([forest.scale for forest in forests]),
        np.concatenate([forest.base for forest in forests]),
    )


def lay_out_series(*stages: tuple[Window, Sequence[Forest]]) -> Series:
    windows, *arrays = zip(*starmap(lay_out_forests, stages), strict=True)
    starts = np.cumsum([[0, *(part.size for part in parts)] for parts in arrays], axis=1)
    joined = (np.concatenate(parts, axis=None) for parts in arrays)
    return Series(np.array(windows), starts.T.copy(), Forests(windows[0], *joined))


def lay_out_gates(cascade: Cascade, thresholds: Array) -> Gates:
    gates = np.zeros(len(cascade.stages), GATE)
    for number, stage in enumerate(cascade.stages):
        column = first_score_column(cascade.stages[:number])
        gates[number] = len(stage.views), column, stage.window.object_width, stage.thinning or 0
    bands, carry = np.array(cascade.band_heights, float), np.float32(cascade.carry)
    return Gates(gates, thresholds.copy(), bands, carry, cascade.least_turn)


def _additions(shapes: list[int], planes: int) -> Iterator[tuple[int, ...]]:
    for plane, shape in enumerate(shapes, FIXED_PLANES):
        channel, columns, rows = shape.to_bytes(3)
        target, zeros = plane * PLANE_STRIDE, [ZERO_PLANE * PLANE_STRIDE] * 2
        total, *cells = (
            (y * planes + channel) * PLANE_STRIDE + x for y in range(rows) for x in range(columns)
        )
        for first in range(0, len(cells), 3):
            yield columns, rows, target, total, *[*cells[first : first + 3], *zeros][:3]
            total = target


def lay_out_front(cascade: Cascade, rejection: Array) -> Front:
    forest = cascade.front.views[0]
    features = forest.features.ravel()
    channel, x, y, columns, rows = _fields(features)
    keys, summed = channel << 16 | columns << 8 | rows, (channel != NOTHING) & (columns * rows > 1)
    (distinct, numbers), planes = np.unique(keys[summed], return_inverse=True), channel.copy()
    planes[summed] = FIXED_PLANES + numbers
    count = FIXED_PLANES + len(distinct)
    offsets = (y * count + planes) * PLANE_STRIDE + x
    return Front(
        cascade.front.window,
        count,
        np.array(list(_additions(distinct.tolist(), count)), ADDITION),
        _nodes(
            LONG_NODE, features, np.where(channel == NOTHING, ZERO_PLANE * PLANE_STRIDE, offsets)
        ),
        forest.leaves.ravel(),
        np.ascontiguousarray(rejection),
        forest.scale[0],
        forest.base[0],
        cascade.aspect,
        cascade.candidate_size,
    )
