"""What a detector returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats

UNNAMED = "object"
"""The class of objects that nobody has named."""


class Detection(NamedTuple):
    box: Floats
    score: float
    landmarks: Floats | None


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays with a row for each object found, best score first."""

    boxes: Floats
    """N×4: x, y, width and height, in pixels from the image's top-left corner."""
    scores: Floats
    """N, from 0 to 1."""
    landmarks: Floats | None = None
    """N×P×2, or None where the model has none. Faces: the eyes, the nose, the mouth's corners."""
    labels: Array = field(default_factory=lambda: np.zeros(0, str))
    """N class names."""

    def __post_init__(self) -> None:
        if len(self.labels) != len(self):
            object.__setattr__(self, "labels", np.full(len(self), UNNAMED))

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        for row, (box, score) in enumerate(zip(self.boxes, self.scores, strict=True)):
            points = None if self.landmarks is None else self.landmarks[row]
            yield Detection(box, float(score), points)

    def __getitem__(self, rows: int | slice | list[int] | Array) -> "Detections":
        """Select by index, slice, indices or mask. The arrays keep their dimensions."""
        picked = np.atleast_1d(np.arange(len(self))[rows])
        points = None if self.landmarks is None else self.landmarks[picked]
        return Detections(self.boxes[picked], self.scores[picked], points, self.labels[picked])
