"""Measuring how far the picture inside a box moved between two frames.

Moving a box by this, and only then nudging it towards the new detection, smooths out the
detector's noise without the lag of a filter that sees nothing but boxes.
"""

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels

# The surroundings are shrunk to a square of this side, with the box a third of its height.
PATCH = 48
_CENTRE = np.full((1, 1, 2), (PATCH - 1) / 2, np.float32)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
# In grey levels a pixel. Past this, what was found is not what was there.
WORST_MATCH = 25


def shift(before: Pixels, after: Pixels, box: Floats) -> tuple[float, float] | None:
    """By Lucas and Kanade's method. None where it cannot be told."""
    x, y, width, height = box.tolist()
    scale = 3 * height / PATCH
    left, top = x + width / 2 - 1.5 * height, y + height / 2 - 1.5 * height
    sampling = np.array([[scale, 0, left], [0, scale, top]])
    first, second = (
        cv2.warpAffine(
            grey,
            sampling,
            (PATCH, PATCH),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for grey in (before, after)
    )
    moved, found, error = cv2.calcOpticalFlowPyrLK(
        first, second, _CENTRE, _CENTRE.copy(), winSize=(11, 11), maxLevel=2, criteria=_STOP
    )
    if not found[0, 0] or error[0, 0] > WORST_MATCH:
        return None
    across, down = ((moved - _CENTRE)[0, 0] * scale).tolist()
    return across, down
