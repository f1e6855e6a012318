"""Rectangles that lean: how an object lies in an image, and cutting one out upright."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.detections import Detections

# Eyes nearer than this share of the box are seen from the side, and say nothing of its tilt.
_LEAST_EYE_DISTANCE = 0.15


class Pose(NamedTuple):
    """A rectangle about the centre x, y. Its own right points `tilt` radians below the image's."""

    x: float
    y: float
    width: float
    height: float
    tilt: float = 0.0


def poses_of(found: Detections) -> Iterator[Pose]:
    """Each object's pose. It leans with the landmarks named as eyes; with none it is upright."""
    for (x, y, width, height), tilt in zip(found.boxes.tolist(), _tilts(found), strict=True):
        yield Pose(x + width / 2, y + height / 2, *ellipse_bounds(width, height, tilt), tilt)


def ellipse_bounds(width: float, height: float, tilt: float) -> tuple[float, float]:
    """The width and height of the box around an ellipse that has been turned."""
    cos, sin = math.cos(tilt), math.sin(tilt)
    return math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)


def rectangle_bounds(width: float, height: float, tilt: float) -> tuple[float, float]:
    cos, sin = abs(math.cos(tilt)), abs(math.sin(tilt))
    return width * cos + height * sin, width * sin + height * cos


def _tilts(found: Detections) -> Iterator[float]:
    eyes, lower = _face_parts(found.landmark_names)
    if found.landmarks is None or not eyes:
        yield from [0.0] * len(found)
        return
    for box, points in zip(found.boxes.tolist(), found.landmarks.tolist(), strict=True):
        left, right = (complex(*points[eye]) for eye in eyes)
        across = right - left
        if not abs(across) > _LEAST_EYE_DISTANCE * max(box[2:]):
            yield 0.0
            continue
        # Sets differ on whose left is meant, and a mirror swaps them: the mouth says what is down.
        down = complex(*points[lower[-1]]) - left if lower else 1j
        if (down / across).imag < 0:
            across = -across
        yield math.atan2(across.imag, across.real)


@lru_cache
def _face_parts(names: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Which landmarks are the two eyes, and which lie below them."""
    eyes = [names.index(name) for name in ("left_eye", "right_eye") if name in names]
    lower = [number for number, name in enumerate(names) if "nose" in name or "mouth" in name]
    return eyes if len(eyes) == 2 else [], lower


def map_from(pose: Pose, size: tuple[int, int]) -> Array:
    """The 2×3 map to the image from a picture of the pose with this width and height."""
    cos, sin = math.cos(pose.tilt), math.sin(pose.tilt)
    across, down = pose.width / size[0], pose.height / size[1]
    return np.array(
        [
            [across * cos, -down * sin, pose.x - (pose.width * cos - pose.height * sin) / 2],
            [across * sin, down * cos, pose.y - (pose.width * sin + pose.height * cos) / 2],
        ]
    )


def cut_out(image: Pixels, pose: Pose, size: tuple[int, int]) -> Pixels:
    """An upright picture of the pose, which must overlap the image. The edge's pixels repeat."""
    # warpAffine takes no image past 32,767 pixels a side, so give it the neighbourhood only.
    across, down = (side / 2 + 2 for side in rectangle_bounds(pose.width, pose.height, pose.tilt))
    left, top = max(int(pose.x - across), 0), max(int(pose.y - down), 0)
    nearby = image[top : math.ceil(pose.y + down), left : math.ceil(pose.x + across)]
    nearby, shrunk = halved(nearby, pose.height / size[1])
    matrix = map_from(pose._replace(x=pose.x - left, y=pose.y - top), size) / shrunk
    # OpenCV counts from the centre of the first pixel, and boxes from its corner.
    matrix[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cast(Pixels, cv2.warpAffine(nearby, matrix, size, flags=flags, borderMode=border))


def halved(image: Pixels, most: float) -> tuple[Pixels, int]:
    """Halve the image while it stays at most this many times smaller, and say how many it is.

    Halving is the quickest way to average, and linear sampling does the rest without aliasing.
    """
    shrunk = 1
    while 2 * shrunk <= most and min(image.shape[:2]) > 1:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = cast(Pixels, cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        shrunk *= 2
    return image, shrunk
