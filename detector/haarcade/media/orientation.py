"""The eight EXIF orientations: how a stored image is turned to stand upright."""

from functools import reduce
from typing import cast

import cv2
import numpy as np
from PIL import ExifTags, Image

from haarcade.arrays import Array, Pixels
from haarcade.media.heif import primary_turns
from haarcade.media.metadata import read_exif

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


def stored_orientation(image: Image.Image) -> int:
    """Return the orientation that turns the file's stored pixels into the shown ones.

    XMP regions are given in the stored ones. Ask before decoding, which clears a TIFF's.
    """
    if image.format == "HEIF":  # Viewers obey its container, whatever its EXIF says.
        file = getattr(image, "fp", None)
        return reduce(_combined, primary_turns(file) if file else [], 1)
    value = read_exif(image).get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def pending_orientation(image: Image.Image) -> int:
    """Return the orientation left for us to apply: the TIFF and HEIF decoders apply their own."""
    return 1 if image.format in ("TIFF", "HEIF") else stored_orientation(image)


def upright_size(image: Image.Image) -> tuple[int, int]:
    return turned_size(image.size, pending_orientation(image))


def _combined(first: int, second: int) -> int:
    point = np.array([0.125, 0.25])
    target = turn_unit_points(turn_unit_points(point, first), second)
    return next(both for both in _STEPS if (turn_unit_points(point, both) == target).all())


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
