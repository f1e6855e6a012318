"""The sizes at which OpenCV scans an image, with its roundings and its blind spots."""

import math
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError

MAX_LEVELS = 100_000
Size = tuple[int, int]


class ScaleLevels(NamedTuple):
    """Parallel arrays. A level is the image resized with `cv2.INTER_LINEAR_EXACT`."""

    scale: Array
    """Image pixels to a level's pixel, in float32."""
    width: Array
    height: Array
    step: Array
    """Distance between windows, in the level's pixels."""
    rows: Array
    """Windows start above this row."""


def _rounded(values: Array) -> Array:
    rounded: Array = np.rint(values).astype(np.int64)
    return rounded


def _scales(image: Size, window: Size, scale_factor: float) -> Array:
    if not scale_factor > 1:
        raise UsageError(f"scaleFactor must be above 1, not {scale_factor}")
    (width, height), factor, factors = window, 1.0, []
    # The first test keeps round() away from infinity.
    while (
        factor < 2**31 and round(width * factor) <= image[0] and round(height * factor) <= image[1]
    ):
        factors.append(factor)
        factor *= scale_factor
        if len(factors) > MAX_LEVELS:
            raise UsageError(f"scaleFactor {scale_factor} gives over {MAX_LEVELS:,} sizes to scan")
    return np.array(factors, np.float32)


def plan_levels(
    image: Size,
    window: Size,
    scale_factor: float = 1.1,
    min_size: Size = (0, 0),
    max_size: Size = (0, 0),
) -> ScaleLevels:
    """Every size is (width, height). A zero in `max_size` means the image."""
    scales = _scales(image, window, scale_factor)
    if len(scales):
        sizes = _rounded(scales[:, None] * np.array(window, np.float32))
        allowed = ((sizes >= min_size) & (sizes <= (max_size if all(max_size) else image))).all(1)
        nearest = np.square(sizes - np.array(min_size, float)).sum(1).argmin()
        scales = scales[allowed] if allowed.any() else scales[nearest : nearest + 1]
    width, height = _rounded(np.array(image, np.float32)[:, None] / scales)
    step = np.where(scales < 2, 2, 1)
    across, down = width + 1 - window[0], height + 1 - window[1]
    # OpenCV deals rows out to stripes, and its arithmetic can leave the last row to none of them.
    stripes = max(math.ceil(across[0] / 32), 1) if len(scales) else 1
    covered = np.maximum((down // step + stripes - 1) // stripes, 1) * step * stripes
    return ScaleLevels(
        scales, width, height, step, np.where(across > 0, np.minimum(down, covered), 0)
    )
