"""The image that `draw`, `redact` and `crop` are given, checked against its detections."""

from typing import cast

import cv2
import numpy as np

from haarcade.arrays import ChannelOrder, Pixels
from haarcade.checks import check_flag, require
from haarcade.detections import Detections
from haarcade.errors import UsageError
from haarcade.media.images import ImageInput, to_pixels

MAX_COORDINATE = 1_000_000


def pixels_for(image: ImageInput, found: Detections, channels: ChannelOrder) -> Pixels:
    """An array as it is, and anything else decoded to colours in the order of `channels`."""
    rule = "the result of detect, or a selection such as found[:1]"
    require("found", type(found).__name__, isinstance(found, Detections), rule)
    if isinstance(image, np.ndarray):
        to_pixels(np.atleast_1d(image)[:1], colour=False, channels=channels)  # For its checks.
        pixels = image
    else:
        pixels = to_pixels(image, colour=True, channels=channels)
        if pixels.ndim == 2:
            pixels = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
        elif channels == "rgb":
            pixels = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
    size = pixels.shape[1], pixels.shape[0]
    if found.image_size not in (None, size):
        # Covers would land beside their faces.
        raise UsageError(
            f"these boxes were found in an image of size {found.image_size}, not {size}: "
            f"if it is the same picture, pass found.resized({size})"
        )
    for places in found.boxes, found.landmarks:
        if places is not None and not np.abs(places).max(initial=0) < MAX_COORDINATE:
            raise UsageError(f"boxes and landmarks must be finite, and under {MAX_COORDINATE:,}")
    return pixels


def canvas_for(
    image: ImageInput, found: Detections, channels: ChannelOrder, in_place: bool
) -> Pixels:
    """Pixels to draw on: a copy, unless `in_place`."""
    check_flag("in_place", in_place)
    pixels = pixels_for(image, found, channels)
    if not in_place:
        return pixels.copy() if pixels is image else pixels
    if not (pixels is image and pixels.flags.writeable and pixels.flags.c_contiguous):
        raise UsageError("in_place needs an array that is writable and contiguous")
    return pixels
