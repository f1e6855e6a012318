"""What a detector returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Self, TypedDict, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarcade.arrays import Array, Floats
from haarcade.errors import UsageError

UNNAMED = "object"
"""The class of objects that nobody has named."""

FACE_POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
_ROWS_SHOWN = 50
_BOX_PARTS = "x", "y", "width", "height"
_NO_LABELS = np.zeros(0, str)

Score = TypeVar("Score", float, Floats)


class PlainDetection(TypedDict):
    box: list[float]
    score: float
    label: str
    landmarks: list[list[float]] | None


@dataclass(frozen=True, eq=False)
class Detection:
    """One row of `Detections`. It unpacks as box, score and landmarks."""

    box: Floats
    score: float
    landmarks: Floats | None = None
    label: str = UNNAMED

    def __iter__(self) -> Iterator[Any]:
        return iter((self.box, self.score, self.landmarks))

    @property
    def boxes(self) -> Floats:
        """As in a selection of one row, so that an index serves like a slice."""
        return self.box[None]

    @property
    def scores(self) -> Floats:
        return np.array([self.score], np.float32)


@dataclass(eq=False)
class Detections:
    """Parallel arrays with a row for each object found, best score first."""

    boxes: Floats
    """N×4: x, y, width and height, in pixels from the image's top-left corner."""
    scores: Floats
    """N, from 0 to 1."""
    landmarks: Floats | None = None
    """N×P×2, or None where the model has none."""
    labels: Array = field(default_factory=lambda: _NO_LABELS)
    """N class names."""
    image_size: tuple[int, int] | None = None
    """The width and height of the image that the boxes belong to, where that is known."""
    class_names: tuple[str, ...] = ()
    """Every class that the model knows, found here or not."""
    landmark_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.boxes, self.scores = np.asarray(self.boxes), np.asarray(self.scores)
        self.landmarks = None if self.landmarks is None else np.asarray(self.landmarks)
        self.labels = np.asarray(self.labels)
        if len(self.labels) != len(self.scores):
            self.labels = np.full(len(self.scores), UNNAMED)

    @classmethod
    def empty(cls, landmark_names: tuple[str, ...] = ()) -> Self:
        boxes, scores = np.zeros((0, 4), np.float32), np.zeros(0, np.float32)
        points = np.zeros((0, len(landmark_names), 2), np.float32) if landmark_names else None
        return cls(boxes, scores, points, landmark_names=landmark_names)

    @staticmethod
    def join(parts: "Sequence[Detections]") -> "Detections":
        """The rows of one or more results in one image, in the order given.

        The first part gives the image's size and the names. Landmarks stay if every row has them.
        """
        filled = [part for part in parts if len(part)] or parts[:1]
        points = [part.landmarks for part in filled if part.landmarks is not None]
        return replace(
            parts[0],
            boxes=np.concatenate([part.boxes for part in filled]),
            scores=np.concatenate([part.scores for part in filled]),
            landmarks=np.concatenate(points) if len(points) == len(filled) else None,
            labels=np.concatenate([part.labels for part in filled]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        return map(self._row, range(len(self)))

    @overload
    def __getitem__(self, rows: int | np.integer[Any]) -> Detection: ...
    @overload
    def __getitem__(self, rows: slice | list[int] | Array) -> "Detections": ...
    def __getitem__(self, rows: Any) -> "Detection | Detections":
        """An index gives one detection. A slice, indices or a mask give a copy of those rows."""
        picked = np.arange(len(self))[rows]
        if not picked.ndim:
            return self._row(int(picked))
        points = None if self.landmarks is None else self.landmarks[picked]
        arrays = self.boxes[picked], self.scores[picked], points, self.labels[picked]
        return Detections(*arrays, self.image_size, self.class_names, self.landmark_names)

    def _row(self, row: int) -> Detection:
        points = None if self.landmarks is None else self.landmarks[row]
        return Detection(self.boxes[row], float(self.scores[row]), points, str(self.labels[row]))

    @property
    def pixel_boxes(self) -> NDArray[np.int64]:
        """N×4 integers, cut off at the image's edge: `image[y : y + height, x : x + width]`."""
        corners = self.boxes.reshape(-1, 2, 2).cumsum(axis=1).round().astype(np.int64)
        corners = np.minimum(np.maximum(corners, 0), self.image_size or np.iinfo(np.int64).max)
        corners[:, 1] -= corners[:, 0]
        return corners.reshape(-1, 4)

    def to_list(self) -> list[PlainDetection]:
        """Plain values, ready for JSON. Places are rounded to a hundredth of a pixel."""
        boxes, scores = _rounded(self.boxes, 2), _rounded(self.scores, 7)
        points = [None] * len(self) if self.landmarks is None else _rounded(self.landmarks, 2)
        rows = zip(boxes, scores, self.labels.tolist(), points, strict=True)
        return [
            {"box": box, "score": score, "label": label, "landmarks": landmarks}
            for box, score, label, landmarks in rows
        ]

    def transformed(
        self, matrix: ArrayLike, image_size: tuple[int, int] | None = None
    ) -> "Detections":
        """Carry the rows to another image by a 2×3 affine map.

        Boxes stay upright: each becomes the bounds of the ellipse that it held.
        """
        linear, shift = np.split(np.asarray(matrix, np.float32).T, [2])
        centres = (self.boxes[:, :2] + self.boxes[:, 2:] / 2) @ linear + shift
        sizes = np.sqrt(self.boxes[:, 2:] ** 2 @ linear**2)
        boxes = np.concatenate([centres - sizes / 2, sizes], axis=1)
        points = None if self.landmarks is None else self.landmarks @ linear + shift
        return replace(self, boxes=boxes, landmarks=points, image_size=image_size)

    def resized(self, size: tuple[int, int]) -> "Detections":
        """Carry the rows to the same picture at this width and height."""
        if self.image_size is None:
            raise UsageError("these detections have no image_size to resize from: use transformed")
        across, down = np.divide(size, self.image_size)
        return self.transformed([[across, 0, 0], [0, down, 0]], size)

    def _repr_html_(self) -> str:
        """A table, for notebooks."""
        head = "".join(f"<th>{name}</th>" for name in ("label", "score", *_BOX_PARTS))
        rows = "".join(
            f"<tr><td>{escape(each.label)}</td><td>{each.score:.3f}</td>"
            + "".join(f"<td>{value:.1f}</td>" for value in each.box)
            + "</tr>"
            for each in self[:_ROWS_SHOWN]
        )
        shown = f", the first {_ROWS_SHOWN} shown" if len(self) > _ROWS_SHOWN else ""
        return f"<table><caption>{len(self)} found{shown}</caption><tr>{head}</tr>{rows}</table>"


def numbered_points(count: int) -> tuple[str, ...]:
    """The names of landmarks that nobody has named."""
    return tuple(f"point{number + 1}" for number in range(count))


def scale_odds(score: Score, factor: float) -> Score:
    """The score whose odds are `factor` times as high."""
    scaled: Score = factor * score / (factor * score + (1 - score))
    return scaled


def _rounded(values: Floats, digits: int) -> Any:
    return values.astype(float).round(digits).tolist()
