"""A classic cascade as flat arrays: the form in which one is read, checked and run."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import ModelError
from haarcade.opencv.model import (
    CODE_WORDS,
    MAX_RECTANGLES,
    MAX_WINDOW,
    MIN_WINDOW,
    ClassicCascade,
    ClassicStage,
    HaarSplit,
    LbpSplit,
    Node,
    Rectangle,
)

LEAF = -1
_LARGEST_FLOAT32 = 3.4028235e38


class FeatureArrays(NamedTuple):
    rectangles: Array
    """N×3×4 int64: x, y, width and height, or zeros. An LBP grid's top-left cell is the first."""
    weights: Array
    """N×3."""
    tilted: Array

    @classmethod
    def zeros(cls, count: int) -> "FeatureArrays":
        shape = count, MAX_RECTANGLES
        return cls(np.zeros((*shape, 4), np.int64), np.zeros(shape), np.zeros(count, bool))


@dataclass(frozen=True, eq=False)
class FlatCascade:
    """A row for each node, tree by tree, parents first. It is checked as it is built."""

    window: tuple[int, int]
    threshold: float
    is_lbp: bool
    stage_thresholds: Array
    stage_starts: Array
    """The first node of each stage, then the number of nodes."""
    children: Array
    """N×2: the node to the left and to the right, or LEAF."""
    leaves: Array
    """N×2: what going left and right adds, which is 0 on the way to another node."""
    features: FeatureArrays
    tests: Array
    """N×1: a Haar feature's threshold. N×8: the words of LBP's set of patterns."""

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ModelError(f"its default threshold, {self.threshold}, is not from 0 to 1")
        if not MIN_WINDOW <= min(self.window) <= max(self.window) <= MAX_WINDOW:
            sides = "×".join(map(str, self.window))
            raise ModelError(
                f"the window is {sides}; each side must be {MIN_WINDOW} to {MAX_WINDOW}"
            )
        if not len(self.stage_thresholds):
            raise ModelError("it has no stages")
        if not (sizes := np.diff(self.stage_starts)).all():
            raise ModelError(f"stage {sizes.argmin()}: it has no trees")
        for numbers in self.stage_thresholds, self.leaves, self.features.weights, self.tests:
            if not (largest := np.abs(numbers).max()) <= _LARGEST_FLOAT32:
                raise ModelError(f"{largest} is not a finite 32-bit number")
        if self.is_lbp and not -(2**31) <= self.tests.min() <= self.tests.max() < 2**32:
            raise ModelError(f"an LBP node needs {CODE_WORDS} words of 32 bits")
        self._check_inside()

    def _check_inside(self) -> None:
        rectangles, _, tilted = self.features
        x, y, w, h = rectangles.T
        cells, lean = 3 if self.is_lbp else 1, tilted * h
        outside = (x | y | w | h | (x - lean)) < 0
        outside |= x + cells * w > self.window[0]
        outside |= y + cells * h + tilted * w > self.window[1]
        if outside.any():
            node, part = np.argwhere(outside.T)[0]
            stage = self.stage_starts.searchsorted(node, "right") - 1
            what = "tilted rectangle" if tilted[node] else "rectangle"
            raise ModelError(
                f"stage {stage}: the {'LBP grid of cell' if self.is_lbp else what} "
                f"{tuple(rectangles[node, part].tolist())} lies outside the "
                f"{self.window[0]}×{self.window[1]} window"
            )


def flatten(cascade: ClassicCascade) -> FlatCascade:
    stages = [[node for tree in stage.trees for node in tree.walk()] for stage in cascade.stages]
    nodes = [node for stage in stages for node in stage]
    features, tests = FeatureArrays.zeros(len(nodes)), []
    children, leaves = np.full((len(nodes), 2), LEAF), np.zeros((len(nodes), 2))
    for row, (split, *sides) in enumerate(nodes):
        if isinstance(split, LbpSplit):
            features.rectangles[row, 0] = split.cell
            tests.append(list(map(float, split.codes)))
        elif isinstance(split, HaarSplit):
            for part, (*box, weight) in enumerate(split.rectangles):
                features.rectangles[row, part], features.weights[row, part] = box, weight
            features.tilted[row] = split.tilted
            tests.append([split.threshold])
        following = row + 1
        for side, child in enumerate(sides):
            if isinstance(child, Node):
                children[row, side] = following
                following += len(list(child.walk()))
            else:
                leaves[row, side] = child
    return FlatCascade(
        cascade.window,
        cascade.threshold,
        any(isinstance(node.split, LbpSplit) for node in nodes),
        np.array([stage.threshold for stage in cascade.stages], float),
        np.cumsum([0, *map(len, stages)]),
        children,
        leaves,
        features,
        np.array(tests, float),
    )


def unflatten(flat: FlatCascade) -> ClassicCascade:
    rectangles, weights, tilted = (column.tolist() for column in flat.features)
    children, leaves, tests = flat.children.tolist(), flat.leaves.tolist(), flat.tests.tolist()

    def split(row: int) -> HaarSplit | LbpSplit:
        if flat.is_lbp:
            return LbpSplit(tuple(rectangles[row][0]), list(map(int, tests[row])))
        parts = zip(rectangles[row], weights[row], strict=True)
        used = [Rectangle._make([*box, weight]) for box, weight in parts if any(box)]
        return HaarSplit(used, tests[row][0], tilted[row])

    def branch(row: int, side: int) -> Node | float:
        child = children[row][side]
        return float(leaves[row][side]) if child == LEAF else tree(child)

    def tree(row: int) -> Node:
        return Node(split(row), branch(row, 0), branch(row, 1))

    inner = set(flat.children.ravel().tolist())
    stages = [
        ClassicStage(float(threshold), [tree(row) for row in range(*rows) if row not in inner])
        for threshold, rows in zip(flat.stage_thresholds, pairwise(flat.stage_starts), strict=True)
    ]
    return ClassicCascade(flat.window, stages, flat.threshold)
