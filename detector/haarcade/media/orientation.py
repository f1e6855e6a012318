"""The eight EXIF orientations: how a stored image is turned to stand upright."""

from typing import cast

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels

# Whether to transpose, then whether to mirror left to right, and top to bottom.
_STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def inverse(orientation: int) -> int:
    """Return the orientation that undoes this one."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if _STEPS[orientation][0] else size


def turn_pixels(pixels: Pixels, orientation: int) -> Pixels:
    """Apply an orientation. The array passed in may be overwritten."""
    transpose, across, down = _STEPS[orientation]
    if transpose:
        pixels = cast(Pixels, cv2.transpose(pixels))
    if across or down:
        cv2.flip(pixels, -1 if across and down else int(across), dst=pixels)
    return pixels


def turn_unit_points(points: Array, orientation: int) -> Array:
    """Apply an orientation to x, y pairs that run from 0 to 1 across the image."""
    transpose, *mirrored = _STEPS[orientation]
    points = points[..., ::-1] if transpose else points
    return np.where(mirrored, 1 - points, points)
