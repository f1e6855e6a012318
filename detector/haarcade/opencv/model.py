"""A classic cascade, as OpenCV's XML files describe one. It is checked as it is built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from haarcade.errors import ModelError

MIN_WINDOW = 3
MAX_WINDOW = 256
MAX_RECTANGLES = 3
CODE_WORDS = 8
_LARGEST_FLOAT32 = 3.4028235e38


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

    def corners(self) -> list[tuple[int, int]]:
        """Four (x, y) a rectangle, whose sum is first − second − third + fourth."""
        points: list[tuple[int, int]] = []
        for x, y, w, h, _ in self.rectangles:
            if self.tilted:
                points += (x, y), (x - h, y + h), (x + w, y + w), (x + w - h, y + w + h)
            else:
                points += (x, y), (x + w, y), (x, y + h), (x + w, y + h)
        return points


class LbpSplit(NamedTuple):
    """Left where the local binary pattern of a 3×3 grid is in a set."""

    cell: tuple[int, int, int, int]
    """The grid's top-left cell: x, y, width, height."""
    codes: Sequence[int]
    """A bit for each of the 256 patterns, in eight 32-bit words."""

    def corners(self) -> list[tuple[int, int]]:
        """The grid's sixteen (x, y), row by row."""
        x, y, w, h = self.cell
        return [(x + column * w, y + row * h) for row in range(4) for column in range(4)]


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
    threshold: float = 0.5
    """`Detector`'s default. One half is OpenCV's `minNeighbors=3`."""

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ModelError(f"its default threshold, {self.threshold}, is not from 0 to 1")
        width, height = self.window
        if not MIN_WINDOW <= min(self.window) <= max(self.window) <= MAX_WINDOW:
            raise ModelError(
                f"the window is {width}×{height}; each side must be {MIN_WINDOW} to {MAX_WINDOW}"
            )
        if not self.stages:
            raise ModelError("it has no stages")
        for number, stage in enumerate(self.stages):
            try:
                self._check(stage)
            except ModelError as error:
                raise ModelError(f"stage {number}: {error}") from None

    @property
    def is_lbp(self) -> bool:
        return isinstance(self.stages[0].trees[0].split, LbpSplit)

    def _check(self, stage: ClassicStage) -> None:
        if not stage.trees:
            raise ModelError("it has no trees")
        kind = LbpSplit if self.is_lbp else HaarSplit
        numbers = [stage.threshold]
        for tree in stage.trees:
            for split, *children in tree.walk():
                if not isinstance(split, kind):
                    raise ModelError("it mixes Haar and LBP features")
                numbers += [child for child in children if not isinstance(child, Node)]
                if isinstance(split, HaarSplit):
                    self._check_haar(split)
                    numbers += [split.threshold, *(part.weight for part in split.rectangles)]
                elif isinstance(split, LbpSplit):
                    self._check_lbp(split)
        for number in numbers:
            if not abs(number) <= _LARGEST_FLOAT32:
                raise ModelError(f"{number} is not a finite 32-bit number")

    def _check_haar(self, split: HaarSplit) -> None:
        if not 1 <= len(split.rectangles) <= MAX_RECTANGLES:
            raise ModelError(
                f"a feature has {len(split.rectangles)} rectangles, not 1 to {MAX_RECTANGLES}"
            )
        for x, y, w, h, _ in split.rectangles:
            if split.tilted:
                self._check_inside("tilted rectangle", (x, y, w, h), x - h, x + w, y + w + h)
            else:
                self._check_inside("rectangle", (x, y, w, h), x, x + w, y + h)

    def _check_lbp(self, split: LbpSplit) -> None:
        x, y, w, h = split.cell
        self._check_inside("LBP grid of cell", split.cell, x, x + 3 * w, y + 3 * h)
        if len(split.codes) != CODE_WORDS or not all(-(2**31) <= c < 2**32 for c in split.codes):
            raise ModelError(f"an LBP node needs {CODE_WORDS} words of 32 bits")

    def _check_inside(
        self, what: str, box: tuple[int, int, int, int], left: int, right: int, bottom: int
    ) -> None:
        width, height = self.window
        if min(*box, left) < 0 or right > width or bottom > height:
            raise ModelError(f"the {what} {box} lies outside the {width}×{height} window")
