"""Turning any of Pillow's modes into the 8-bit BGR or grey that a viewer shows over white."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLEFORMAT

from haarcade.arrays import Array, Pixels

_STRIP_PIXELS = 1 << 16
# Modes I and F do not say which value is white. These are the usual ones, each with the least
# that the brightest pixel must reach for that scale to be likely.
_USUAL_WHITES = {1: 0, 255: 16, 65535: 16384}
_OVERSHOOT = 0.25  # Resizing and sharpening leave values a little outside the scale.


def is_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("1", "L", "I", "F")) and image.mode != "LAB"


def flatten(image: Image.Image, *, colour: bool) -> Pixels:
    """Return a loaded image's pixels in BGR or grey."""
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    width, height = image.size
    pixels = np.empty((height, width, 3) if colour else (height, width), np.uint8)
    # In strips that stay in the processor's cache: twice as fast, and no whole copies are made.
    rows = max(_STRIP_PIXELS // max(width, 1), 1)
    for top in range(0, height if width else 0, rows):
        strip = image if rows >= height else image.crop((0, top, width, min(top + rows, height)))
        shown = np.asarray(_to_l_or_rgb(strip))
        if shown.ndim == 3:
            code = cv2.COLOR_RGB2BGR if colour else cv2.COLOR_RGB2GRAY
            cv2.cvtColor(shown, code, dst=pixels[top : top + rows])
        elif colour:
            cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR, dst=pixels[top : top + rows])
        else:
            pixels[top : top + rows] = shown
    return pixels


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale the values, where Pillow would clip them to 255."""
    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(SAMPLEFORMAT, (1,))[0] == 1:
        values = values.view(np.uint32)  # Pillow reads unsigned samples as signed.
    black, white = 0.0, 65535.0
    if tags.get(BITSPERSAMPLE) == (12,):
        white = 4095
    elif image.mode == "F" or (image.mode == "I" and image.format not in ("PNG", "PPM")):
        black, white = _likely_scale(values)
    scaled = values.astype(np.float32)
    scaled -= black
    scaled /= (white - black) / 255
    scaled[values == image.info.get("transparency", np.nan)] = 255
    np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled)
    return Image.fromarray(np.rint(scaled, out=scaled).astype(np.uint8))


def _likely_scale(values: Array) -> tuple[float, float]:
    """Return the values of black and white: a usual scale if they fit one, or their own range."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    for white, least in _USUAL_WHITES.items():
        # Signed whole numbers, as a scanner's are, have a zero that is not black.
        floor = -_OVERSHOOT * min(white, 255)
        if floor <= low and least <= high <= (1 + _OVERSHOOT) * white:
            return 0, white
    return low, high if high > low else low + 1


def _to_l_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "La":  # It converts to nothing else.
        image = image.convert("LA")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (transform := _inks_to_screen(image.info.get("icc_profile"))):
        return transform.apply(image)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


@lru_cache(maxsize=2)
def _inks_to_screen(profile: bytes | None) -> ImageCms.ImageCmsTransform | None:
    try:
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile or b""), screen, "CMYK", "RGB")
    except ImageCms.PyCMSError:
        return None  # Viewers ignore a damaged profile too.
