"""The one form that every kind of labelled input is read into."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from haarcade.arrays import Floats, Pixels


@dataclass(frozen=True, eq=False)
class Photo:
    """An image and its objects. A crop has one box that fills it; a background has none."""

    name: str
    load: Callable[[], Pixels]
    """Read the image in grey. Nothing is kept, so a set may be larger than memory."""
    size: tuple[int, int]
    """Width and height."""
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """N×4: x, y, width, height."""
    ignored: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """N: neither a positive nor background."""
    points: Floats | None = None
    """N×P×2, NaN where an object has none."""
    has_background: bool = True
    """Whether the parts outside the boxes are known to hold no object."""
    ellipses: NDArray[np.float64] | None = None
    """N×5, where a set outlines its objects as FDDB does: two radii, angle, centre x and y."""
    path: str | None = None
    """The image's file, if it has one of its own."""
    rough_points: NDArray[np.bool_] | None = None
    """N: the points are model-labelled, and so count for less than those placed by people."""
    load_colour: Callable[[], Pixels] | None = None
    """Read the image in BGR. None where it is known to have no colour."""
    labels: NDArray[np.str_] | None = None
    """N: each box's class. None where the set names no classes."""
    point_names: tuple[str, ...] = ()
    """P, where the set names its points."""

    source: str | None = None
    """Photos that share a source look alike, and so are never parted by a split."""
    weight: float = 1
    """Multiplies how many varied copies of its objects the native trainer learns from."""

    def pixels(self, colour: bool = True) -> Pixels:
        """The image in BGR if that is wanted and it has colour, else in grey."""
        return self.load_colour() if colour and self.load_colour else self.load()

    @property
    def object_count(self) -> int:
        return int(np.count_nonzero(~self.ignored))

    @property
    def is_crop(self) -> bool:
        return not self.has_background and self.boxes.tolist() == [[0, 0, *self.size]]


def count_classes(photos: Iterable[Photo]) -> Counter[str]:
    """Count the objects of each class that has a name. Ignored boxes do not count."""
    named = (photo.labels[~photo.ignored] for photo in photos if photo.labels is not None)
    return Counter(name for labels in named for name in labels.tolist())


def as_crop(photo: Photo) -> Photo:
    box = np.array([[0, 0, *photo.size]], np.float32)
    return replace(
        photo,
        boxes=box,
        ignored=np.zeros(1, bool),
        points=None,
        rough_points=None,
        labels=None,
        point_names=(),
        has_background=False,
    )
