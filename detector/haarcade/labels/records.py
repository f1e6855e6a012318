"""What labels say, whatever their format. Coordinates are pixels in the upright picture."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from haarcade.detections import numbered_points

Points = Mapping[str, Sequence[float]]
NO_POINTS: Points = {}


class Box(NamedTuple):
    """One labelled object."""

    x: float
    y: float
    width: float
    height: float
    label: str = ""
    """The class's name; empty if it has none."""
    score: float | None = None
    track: int | None = None
    points: Points = NO_POINTS
    """The x and y of each landmark, by name."""
    ignored: bool = False
    """Neither an object to learn nor background."""
    ellipse: Sequence[float] = ()
    """As FDDB outlines faces: two radii, angle, centre x and y."""
    rough_points: bool = False
    """The points are model-labelled."""
    where: str = ""
    """The file and line that it was read from."""

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        return self[:4]


@dataclass(slots=True)
class Picture:
    """A photo or a frame of a video, with its boxes."""

    path: str
    size: tuple[int, int] = (0, 0)
    """Width and height; zeros if not known."""
    boxes: list[Box] = field(default_factory=list)
    frame: int | None = None
    """Counted from 0. None for a photo."""
    time: float | None = None
    """Of a frame, in seconds."""

    # Only for writing.
    name: str = ""
    """Its place in the output folder, such as a/1.jpg."""
    stem: str = ""
    """The place of its own label files, without their suffix, such as a/1."""
    error: str | None = None
    """Why the file could not be searched."""

    # Only from reading.
    where: str = ""
    part: str = ""
    """The part of a published set that it belongs to, if any."""
    has_background: bool = True
    """Whether what lies outside the boxes is known to hold no object."""

    def boxes_inside(self) -> Iterator[Box]:
        """Yield the boxes, cut off at the picture's edges."""
        width, height = self.size
        for box in self.boxes:
            left, top = max(box.x, 0), max(box.y, 0)
            right, bottom = min(box.x + box.width, width), min(box.y + box.height, height)
            if left < right and top < bottom:
                yield Box(left, top, round(right - left, 6), round(bottom - top, 6), *box[4:])


class LabelSet(NamedTuple):
    """What a file that covers many pictures is written from."""

    pictures: Callable[[], Iterable[Picture]]
    """Called for each pass over them, so that they need not fit in memory."""
    class_names: Sequence[str]
    """Every box's label is among these."""
    point_names: Sequence[str] = ()

    def photos(self) -> Iterator[Picture]:
        return (each for each in self.pictures() if each.frame is None and each.error is None)


class Sidecar(NamedTuple):
    """A photo's own label file."""

    name: str
    """Its place in the output folder."""
    content: bytes


def named_points(points: Sequence[Sequence[float]], names: Sequence[str] = ()) -> Points:
    """Give points their names or, if those do not fit, the names point1, point2 and so on."""
    if len(set(names)) != len(points):
        names = numbered_points(len(points))
    return dict(zip(names, points, strict=False))
