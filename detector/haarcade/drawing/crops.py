"""Cutting what was found out of a photo."""

import math

from haarcade.arrays import ChannelOrder, Pixels
from haarcade.boxes import areas
from haarcade.checks import check_flag, check_number, check_size, require
from haarcade.detections import Detections
from haarcade.drawing.canvas import pixels_for
from haarcade.media.images import ImageInput
from haarcade.poses import Pose, cut_out, poses_of, rectangle_bounds

SHARE, LEAST_SHARE = 0.625, 0.01
MAX_SIDE, MAX_ASPECT = 8192, 100
# Near an edge, a leaning crop shrinks by these steps before it gives up leaning.
_SHRINKS = 1, 0.85, 0.7


def crop(
    image: ImageInput,
    found: Detections,
    size: tuple[int, int] | None = None,
    *,
    aspect: float | None = None,
    share: float = SHARE,
    largest: bool = False,
    level: bool = True,
    channels: ChannelOrder = "bgr",
) -> list[Pixels]:
    """Return a picture of each detection, or of the `largest` alone.

    `size` is the width and height of each. Without it they keep the photo's own scale, and are
    `aspect` times as wide as high; square by default. `share` is how much of the picture's height
    the box takes, or of its width if that is more. `level` turns the eyes level, where the model
    names them. At the photo's edge a crop moves or shrinks, so that it shows only the photo.
    """
    check_crop(size, aspect, share)
    check_flag("largest", largest)
    check_flag("level", level)
    pixels = pixels_for(image, found, channels)
    if largest and len(found) > 1:
        found = found[[int(areas(found.boxes).argmax())]]
    if not level:
        found = Detections(found.boxes, found.scores)
    aspect = size[0] / size[1] if size else aspect or 1
    frames = (_frame(face, aspect, share, pixels) for face in poses_of(found))
    return [_cut(pixels, frame, size) for frame in frames]


def check_crop(size: object = None, aspect: object = None, share: object = SHARE) -> None:
    if size is not None:
        check_size("size", size, 1, MAX_SIDE)
        require("aspect", aspect, aspect is None, "left out when a size is given")
    if aspect is not None:
        check_number("aspect", aspect, 1 / MAX_ASPECT, MAX_ASPECT)
    check_number("share", share, LEAST_SHARE, 1)


def _frame(face: Pose, aspect: float, share: float, pixels: Pixels) -> Pose:
    height = max(face.height, face.width / aspect, 1) / share
    for shrink in _SHRINKS if face.tilt else ():
        wanted = face._replace(width=shrink * aspect * height, height=shrink * height)
        if _holds(frame := _moved_inside(wanted, pixels), face):
            return frame
    # Only a crop that is square to the photo can reach its edge.
    quarter_turn = round(face.tilt / (math.pi / 2)) * math.pi / 2
    return _moved_inside(Pose(face.x, face.y, aspect * height, height, quarter_turn), pixels)


def _moved_inside(frame: Pose, pixels: Pixels) -> Pose:
    height, width = pixels.shape[:2]
    across, down = rectangle_bounds(frame.width, frame.height, frame.tilt)
    shrink = min(width / across, height / down, 1)
    across, down = shrink * across / 2, shrink * down / 2
    x, y = min(max(frame.x, across), width - across), min(max(frame.y, down), height - down)
    return Pose(x, y, shrink * frame.width, shrink * frame.height, frame.tilt)


def _holds(frame: Pose, face: Pose) -> bool:
    """Whether the face lies within a frame that leans as it does."""
    cos, sin, x, y = math.cos(face.tilt), math.sin(face.tilt), face.x - frame.x, face.y - frame.y
    spare_width, spare_height = frame.width - face.width + 1, frame.height - face.height + 1
    return 2 * abs(x * cos + y * sin) <= spare_width and 2 * abs(y * cos - x * sin) <= spare_height


def _cut(pixels: Pixels, frame: Pose, size: tuple[int, int] | None) -> Pixels:
    width, height = size or (max(round(frame.width), 1), max(round(frame.height), 1))
    if size or frame.tilt:
        return cut_out(pixels, frame, (width, height))
    left = min(max(round(frame.x - width / 2), 0), pixels.shape[1] - width)
    top = min(max(round(frame.y - height / 2), 0), pixels.shape[0] - height)
    return pixels[top : top + height, left : left + width].copy()
