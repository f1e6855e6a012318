"""Hiding what was found, under an ellipse that leans with the head."""

import math
from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from haarcade.arrays import Array, ChannelOrder, Pixels
from haarcade.checks import check_choice, check_number
from haarcade.detections import Detections
from haarcade.drawing.canvas import canvas_for
from haarcade.media.images import ImageInput
from haarcade.poses import Pose, ellipse_bounds, poses_of

MARGIN, MAX_MARGIN = 0.15, 5
# Counted across the cover, not in pixels, so a face keeps about 3×3 values at any size.
CELLS = 5
_SAMPLES_A_CELL = 6

Grid = tuple[int, int]


def _averages(area: Pixels, grid: Grid) -> Array:
    samples = cv2.resize(area, (grid[0] * _SAMPLES_A_CELL, grid[1] * _SAMPLES_A_CELL))
    return cv2.resize(samples, grid, interpolation=cv2.INTER_AREA)


def _blur(area: Pixels, grid: Grid) -> Array:
    """Made from the averages alone, so unlike a plain Gaussian it has no detail to recover."""
    smooth = cv2.resize(_averages(area, grid), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(smooth, area.shape[1::-1])


def _pixelate(area: Pixels, grid: Grid) -> Array:
    height, width = area.shape[:2]
    rows = cv2.resize(_averages(area, grid), (width, grid[1]), interpolation=cv2.INTER_NEAREST)
    return np.asarray(rows.take(np.arange(height) * grid[1] // height, axis=0))


def _mask(area: Pixels, grid: Grid) -> Array:
    black = np.zeros_like(area)
    np.atleast_3d(black)[..., 3:] = 255  # Opaque, if there is an alpha channel.
    return black


CoverStyle = Literal["blur", "pixelate", "mask"]
COVERS: dict[str, Callable[[Pixels, Grid], Array]] = {
    "blur": _blur,
    "pixelate": _pixelate,
    "mask": _mask,
}


def redact(
    image: ImageInput,
    found: Detections,
    style: CoverStyle = "blur",
    *,
    margin: float = MARGIN,
    channels: ChannelOrder = "bgr",
    in_place: bool = False,
) -> Pixels:
    """Return a copy of the image with every detection hidden.

    A cover is the least ellipse around the box, grown on each side by `margin` times the box.
    `in_place` changes the array itself, and spares the copy.
    """
    pixels = canvas_for(image, found, channels, in_place)
    redact_in_place(pixels, found, style, margin)
    return pixels


def redact_in_place(pixels: Pixels, found: Detections, style: str, margin: float = MARGIN) -> None:
    check_choice("style", style, COVERS)
    check_number("margin", margin, 0, MAX_MARGIN)
    for head, (_, _, width, height) in zip(poses_of(found), found.boxes.tolist(), strict=True):
        _fill(pixels, _ellipse_around(head, width, height, margin), style)


def _fill(pixels: Pixels, ellipse: Pose, style: str) -> None:
    x, y, width, height, tilt = ellipse
    across, down = ellipse_bounds(width, height, tilt)
    left, top = max(math.floor(x - across / 2), 0), max(math.floor(y - down / 2), 0)
    right, bottom = max(math.ceil(x + across / 2), 0), max(math.ceil(y + down / 2), 0)
    area = pixels[top:bottom, left:right]
    if not area.size:
        return
    inside = np.zeros(area.shape[:2], np.uint8)
    centre = x - left - 0.5, y - top - 0.5
    cv2.ellipse(inside, (centre, (width, height), math.degrees(tilt)), (1,), cv2.FILLED)
    # A cover that the image's edge cuts short has fewer cells, not smaller ones.
    columns, rows = int(CELLS * area.shape[1] / across), int(CELLS * area.shape[0] / down)
    grid = min(max(columns, 1), CELLS), min(max(rows, 1), CELLS)
    cv2.copyTo(COVERS[style](area, grid), inside, area)


def _ellipse_around(head: Pose, width: float, height: float, margin: float) -> Pose:
    """The head's shape, grown until it holds the corners of its upright box, and then some."""
    across, down = max(head.width, 1), max(head.height, 1)
    cos, sin = math.cos(head.tilt), math.sin(head.tilt)
    scale = 2 * margin + max(
        math.hypot((width * cos + y * sin) / across, (y * cos - width * sin) / down)
        for y in (height, -height)
    )
    return Pose(head.x, head.y, scale * across + 2, scale * down + 2, head.tilt)
