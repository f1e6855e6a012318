"""Hiding what was found, under an ellipse that leans with the head."""

import math
from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from haarcade.arrays import Array, ChannelOrder, Pixels
from haarcade.checks import check_choice, check_number
from haarcade.detections import Detections
from haarcade.drawing.canvas import copy_for
from haarcade.media.images import ImageInput
from haarcade.poses import Pose, ellipse_bounds, poses_of

MARGIN, MAX_MARGIN = 0.1, 5
# Counted across the cover, not in pixels, so a face keeps about 3×3 values at any size.
CELLS = 5
_SAMPLES_A_CELL = 6


def _cells(area: Pixels) -> Array:
    samples = cv2.resize(area, (CELLS * _SAMPLES_A_CELL,) * 2)
    return cv2.resize(samples, (CELLS, CELLS), interpolation=cv2.INTER_AREA)


def _blur(area: Pixels) -> Array:
    """Made from the cells alone, so unlike a plain Gaussian it has no detail to recover."""
    smooth = cv2.resize(_cells(area), (4 * CELLS,) * 2, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(smooth, area.shape[1::-1])


def _pixelate(area: Pixels) -> Array:
    return cv2.resize(_cells(area), area.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _mask(area: Pixels) -> Array:
    black = np.zeros_like(area)
    np.atleast_3d(black)[..., 3:] = 255  # Opaque, if there is an alpha channel.
    return black


CoverStyle = Literal["blur", "pixelate", "mask"]
COVERS: dict[str, Callable[[Pixels], Array]] = {"blur": _blur, "pixelate": _pixelate, "mask": _mask}


def redact(
    image: ImageInput,
    found: Detections,
    style: CoverStyle = "blur",
    *,
    margin: float = MARGIN,
    channels: ChannelOrder = "bgr",
) -> Pixels:
    """Return a copy of the image with every detection hidden.

    A cover is the least ellipse around the box, grown on each side by `margin` times the box.
    """
    pixels = copy_for(image, found, channels)
    redact_in_place(pixels, found, style, margin)
    return pixels


def redact_in_place(pixels: Pixels, found: Detections, style: str, margin: float = MARGIN) -> None:
    check_choice("style", style, COVERS)
    check_number("margin", margin, 0, MAX_MARGIN)
    for head, (_, _, width, height) in zip(poses_of(found), found.boxes.tolist(), strict=True):
        cover = _ellipse_around(head, width, height, margin)
        across, down = (side / 2 for side in ellipse_bounds(cover.width, cover.height, cover.tilt))
        left, top = max(math.floor(cover.x - across), 0), max(math.floor(cover.y - down), 0)
        right, bottom = max(math.ceil(cover.x + across), 0), max(math.ceil(cover.y + down), 0)
        area = pixels[top:bottom, left:right]
        if area.size:
            inside = np.zeros(area.shape[:2], np.uint8)
            centre = cover.x - left - 0.5, cover.y - top - 0.5
            cv2.ellipse(inside, (centre, cover[2:4], math.degrees(cover.tilt)), (1,), cv2.FILLED)
            cv2.copyTo(COVERS[style](area), inside, area)


def _ellipse_around(head: Pose, width: float, height: float, margin: float) -> Pose:
    """The head's shape, grown until it holds the corners of its upright box, and then some."""
    across, down = max(head.width, 1), max(head.height, 1)
    cos, sin = math.cos(head.tilt), math.sin(head.tilt)
    scale = 2 * margin + max(
        math.hypot((width * cos + y * sin) / across, (y * cos - width * sin) / down)
        for y in (height, -height)
    )
    return Pose(head.x, head.y, scale * across + 2, scale * down + 2, head.tilt)
