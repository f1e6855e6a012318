"""Looking for new objects: a quarter of the search each frame, where the picture has changed.

A search costs in inverse proportion to the square of the smallest size. So objects of up to
twice that size are three quarters of the work, done as three strips, and all the rest are one.
"""

import cv2
import numpy as np

from haarcade.arrays import Pixels
from haarcade.tracking.regions import Region

STRIPS = 3
PERIOD = STRIPS + 1
# In units of the smallest size. The ranges overlap, so that no object falls between them.
SMALL_UP_TO = 2.4
LARGE_FROM = 2.0
# The mean of a cell must move by this many grey levels. Sensor noise averages out well below it.
CHANGE = 6
# Every so many frames a part is searched whether or not it changed. Coprime with PERIOD, so
# that the parts take turns.
REFRESH = 15


class Sweep:
    """Starts from a frame that was searched whole."""

    def __init__(self, grey: Pixels, min_size: float) -> None:
        height, width = grey.shape
        small = round(SMALL_UP_TO * min_size)
        self._cell = max(4, int(min_size / 3))
        self._parts = [Region(0, 0, width, height, round(LARGE_FROM * min_size), None)]
        length = max(width, height)
        # Neighbours share the room of one object, which is thus whole in one of them.
        stride = max(0, length - small) / STRIPS
        for strip in range(STRIPS):
            start, end = round(strip * stride), min(length, round((strip + 1) * stride) + small)
            if width >= height:
                self._parts.append(Region(start, 0, end, height, min_size, small))
            else:
                self._parts.append(Region(0, start, width, end, min_size, small))
        self._searched = [self._cells(grey, part) for part in self._parts]
        self._turn = 0

    def next(self, grey: Pixels) -> Region | None:
        """What to search in this frame, if anything."""
        self._turn += 1
        index = self._turn % PERIOD
        part, searched = self._parts[index], self._searched[index]
        cells = self._cells(grey, part)
        if self._turn % REFRESH == 0:
            searched[:] = cells
            return part
        changed = cv2.absdiff(cells, searched) > CHANGE
        x, y, columns, rows = cv2.boundingRect(changed.view(np.uint8))
        if not columns:
            return None
        # Elsewhere the old cells stay, so that a slow change adds up until it counts.
        searched[y : y + rows, x : x + columns] = cells[y : y + rows, x : x + columns]
        across = (part.right - part.left) / cells.shape[1]
        down = (part.bottom - part.top) / cells.shape[0]
        # An object that came into view may reach past what changed.
        margin = part.max_size or max(part.min_size, 0.5 * max(columns * across, rows * down))
        return part._replace(
            left=max(part.left, round(part.left + x * across - margin)),
            top=max(part.top, round(part.top + y * down - margin)),
            right=min(part.right, round(part.left + (x + columns) * across + margin)),
            bottom=min(part.bottom, round(part.top + (y + rows) * down + margin)),
        )

    def _cells(self, grey: Pixels, part: Region) -> Pixels:
        """The part's mean brightness in small squares, each estimated from 16 pixels."""
        crop = grey[part.top : part.bottom, part.left : part.right]
        rows, columns = (max(1, side // self._cell) for side in crop.shape)
        sampled = cv2.resize(crop, (2 * columns, 2 * rows))
        return np.asarray(cv2.resize(sampled, (columns, rows)), np.uint8)
