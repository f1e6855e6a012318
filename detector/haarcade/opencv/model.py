"""A classic cascade as trees of nodes: the form in which one is trained and written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MIN_WINDOW = 3
MAX_WINDOW = 256
MAX_RECTANGLES = 3
CODE_WORDS = 8
DEFAULT_THRESHOLD = 0.5
"""The score that OpenCV's `minNeighbors=3` comes to."""


class Rectangle(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    weight: float


class HaarSplit(NamedTuple):
    """Left where the weighted sum of the rectangles, normalised, is below the threshold."""

    rectangles: Sequence[Rectangle]
    threshold: float
    tilted: bool = False


class LbpSplit(NamedTuple):
    """Left where the local binary pattern of a 3×3 grid is in a set."""

    cell: tuple[int, int, int, int]
    """The grid's top-left cell: x, y, width, height."""
    codes: Sequence[int]
    """A bit for each of the 256 patterns, in eight 32-bit words."""


class Node(NamedTuple):
    """A decision tree. Each child is a leaf's value or another tree."""

    split: HaarSplit | LbpSplit
    left: "Node | float"
    right: "Node | float"

    def walk(self) -> Iterator["Node"]:
        """This node and those below it, parents first."""
        yield self
        for child in (self.left, self.right):
            if isinstance(child, Node):
                yield from child.walk()


class ClassicStage(NamedTuple):
    """Rejects a window whose leaves add up to less than float32(threshold) − float32(1e-5)."""

    threshold: float
    trees: Sequence[Node]


@dataclass(frozen=True, eq=False)
class ClassicCascade:
    window: tuple[int, int]
    """Width and height."""
    stages: Sequence[ClassicStage]
    threshold: float = DEFAULT_THRESHOLD
    """`Detector`'s default."""

    @property
    def is_lbp(self) -> bool:
        return isinstance(self.stages[0].trees[0].split, LbpSplit)
