"""Telling from each frame of a video to the next whether the picture moved, or was cut."""

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels

THUMBNAIL = (128, 96)
# Lined-up frames of one shot correlate better than this.
LEAST_CORRELATION = 0.6
# A frame with less contrast than this, in grey levels, is a flash or a fade, and proves no cut.
FLAT = 4
_GRID = (np.mgrid[12:128:21, 12:96:18].reshape(2, -1).T[:, None]).astype(np.float32)


def thumbnail(pixels: Pixels) -> Pixels:
    """A small grey picture, from grey or BGR."""
    sampled = cv2.resize(pixels, (4 * THUMBNAIL[0], 4 * THUMBNAIL[1]))
    small = cv2.resize(sampled, THUMBNAIL, interpolation=cv2.INTER_AREA)
    return np.asarray(small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_BGR2GRAY))


class Shots:
    """Give `add` each frame's thumbnail in turn."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.cuts: list[int] = []
        self.motion: list[list[float]] = []
        self._scale = np.divide(size, THUMBNAIL)
        self._previous: Pixels | None = None

    def add(self, small: Pixels) -> None:
        shift: Array | None = np.zeros(2)
        if small.std() >= FLAT:
            if self._previous is not None:
                shift = _shift_between(self._previous, small)
            self._previous = small
        if shift is None:
            self.cuts.append(len(self.motion))
        self.motion.append([0, 0] if shift is None else (shift * self._scale).round(1).tolist())


def _shift_between(before: Pixels, after: Pixels) -> Array | None:
    """The median motion of a grid of points, or None if no motion explains the change."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, _GRID, _GRID.copy(), winSize=(13, 13))
    flow = (moved - _GRID)[found.astype(bool)]
    for shift in np.median(flow, axis=0) if len(flow) else np.zeros(2), np.zeros(2):
        if _correlation(before, after, shift) >= LEAST_CORRELATION:
            return np.asarray(shift)
    return None


def _correlation(before: Pixels, after: Pixels, shift: Array) -> float:
    limit = np.array(THUMBNAIL) // 2
    x, y = np.rint(shift).clip(-limit, limit).astype(int).tolist()
    width, height = THUMBNAIL
    first = before[max(-y, 0) : height - max(y, 0), max(-x, 0) : width - max(x, 0)]
    second = after[max(y, 0) : height - max(-y, 0), max(x, 0) : width - max(-x, 0)]
    return float(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED)[0, 0])
