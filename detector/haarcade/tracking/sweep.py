"""Looking for new objects: a quarter of the search each frame, where the picture has changed.

A search costs in inverse proportion to the square of the smallest size. So objects of up to
twice that size are three quarters of the work, done as three strips, and all the rest are one.
"""

from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.detector import Detector
from haarcade.engine import PresetName

STRIPS = 3
PERIOD = STRIPS + 1
# The sweep only proposes places for a close look, so it can be quick and lenient.
QUICKER: dict[PresetName, PresetName] = {"thorough": "default", "default": "fast", "fast": "fast"}
# The mean of a cell must move by this many grey levels. Sensor noise averages out well below it.
CHANGE = 6
# Every so many frames a part is searched whether or not it changed, with the detector's own
# preset. Coprime with PERIOD, so that the parts take turns.
REFRESH = 15
# The rim of a known box stays, since a neighbour may overlap it.
BLANK_INSET = 0.15


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    min_size: float
    max_size: float | None


class Sweep:
    """Starts from a frame that was searched whole."""

    def __init__(self, detector: Detector, grey: Pixels) -> None:
        self._detector = detector
        (height, width), min_size = grey.shape, detector.min_size
        self._cell = max(4, int(min_size / 3))
        self._parts = [Region(0, 0, width, height, 2 * min_size, None)]
        # Just under, or the level at twice the size would be searched twice.
        small = 1.99 * min_size
        length = max(width, height)
        # Neighbours share the room of one object, which is thus whole in one of them.
        stride = max(0, length - 2 * min_size) / STRIPS
        for strip in range(STRIPS):
            start, end = (
                int(strip * stride),
                min(length, round((strip + 1) * stride + 2 * min_size)),
            )
            if width >= height:
                self._parts.append(Region(start, 0, end, height, min_size, small))
            else:
                self._parts.append(Region(0, start, width, end, min_size, small))
        self._searched = [self._cells(grey, part) for part in self._parts]
        self._turn = 0

    def propose(self, grey: Pixels, known: Floats, threshold: float) -> Floats:
        """Take this frame's turn, and return boxes that may hold objects besides the known."""
        region = self.next_region(grey)
        if region is None:
            return np.empty((0, 4), np.float32)
        left, top, right, bottom, min_size, max_size = region
        preset = QUICKER[self._detector.preset] if self._turn % REFRESH else None
        crop = grey[top:bottom, left:right].copy()
        # An object goes through every stage, so finding a known one again is the dearest part.
        for x, y, width, height in known.tolist():
            first = round(x - left + BLANK_INSET * width), round(y - top + BLANK_INSET * height)
            last = (
                round(x - left + (1 - BLANK_INSET) * width),
                round(y - top + (1 - BLANK_INSET) * height),
            )
            cv2.rectangle(crop, first, last, (128,), cv2.FILLED)
        found = self._detector.detect(
            crop, preset=preset, min_size=min_size, max_size=max_size, threshold=threshold
        )
        return found.boxes + np.array([left, top, 0, 0], np.float32)

    def next_region(self, grey: Pixels) -> Region | None:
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
