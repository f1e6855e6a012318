"""Looking for new objects: a quarter of the search each frame, where the picture has changed.

A search costs in inverse proportion to the square of the smallest size. So objects of up to
twice that size are three quarters of the work, done as three strips, and all the rest are one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.detector import Detector
from haarcade.engine import PresetName, Query

STRIPS = 3
PERIOD = STRIPS + 1
# The sweep only proposes places for a close look, so it can be quick and lenient.
QUICKER: dict[PresetName, PresetName] = {"thorough": "default", "default": "fast", "fast": "fast"}
# The mean of a cell must move by this many grey levels. Sensor noise averages out well below it.
CHANGE = 6
CELLS_AN_OBJECT = 3
# Every so many frames a part is searched whether or not it changed, with the detector's own
# preset. Coprime with PERIOD, so that the parts take turns.
REFRESH = 15
# Corners, in a box's own widths and heights. Its rim stays, since a neighbour may overlap it.
INSIDE = (0.15, 0.15), (0.85, 0.85)
# Where a known person's own movements are. What keeps changing there is searched half as often.
BODY = (-1.5, -0.4), (2.5, 6.0)

_BLOCK, _AROUND = np.ones((2, 2), np.uint8), np.ones((5, 5), np.uint8)
_NO_BOXES = np.empty((0, 4), np.float32)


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
        (height, width), least, most = grey.shape, detector.min_size, detector.max_size or math.inf
        # Just under, or the level at twice the size would be searched twice.
        small = min(1.99 * least, most)
        # Neighbours share the height of one object, which is thus whole in one of them.
        stride = max(0, height - small) / STRIPS
        self._parts = [
            Region(0, int(top), width, min(height, math.ceil(top + stride + small)), least, small)
            for top in (strip * stride for strip in range(STRIPS))
        ]
        if most >= 2 * least:
            self._parts.insert(0, Region(0, 0, width, height, 2 * least, detector.max_size))
        self._searched = [_cells(grey, part) for part in self._parts]
        self._busy = [np.zeros_like(cells) for cells in self._searched]
        self._turn = 0

    def propose(
        self, pixels: Pixels, grey: Pixels, known: Sequence[Floats], threshold: float
    ) -> Floats:
        """Take this frame's turn, and return boxes that may hold objects besides the known."""
        region = self.next_region(grey, known)
        if region is None:
            return _NO_BOXES
        left, top, right, bottom, min_size, max_size = region
        detector = self._detector
        preset = QUICKER[detector.preset] if self._turn % REFRESH else detector.preset
        crop = pixels[top:bottom, left:right].copy()
        # An object goes through every stage, so finding a known one again is the dearest part.
        _fill(crop, known, INSIDE, (left, top), (1, 1), 128)
        query = Query(preset, min_size, max_size, threshold, detector.threads, wants_points=False)
        (found,) = detector.engine.find([(crop, query)])
        return found.boxes + np.array([left, top, 0, 0], np.float32) if found else _NO_BOXES

    def next_region(self, grey: Pixels, known: Sequence[Floats] = ()) -> Region | None:
        self._turn += 1
        index = self._turn % PERIOD
        if index == len(self._parts):
            return None
        part, searched = self._parts[index], self._searched[index]
        cells = _cells(grey, part)
        if self._turn % REFRESH == 0:
            searched[:] = cells
            return part
        across = (part.right - part.left) / cells.shape[1]
        down = (part.bottom - part.top) / cells.shape[0]
        changed = (cv2.absdiff(cells, searched) > CHANGE).view(np.uint8)
        grid = (part.left, part.top), (across, down)
        _fill(changed, known, INSIDE, *grid, 0)
        if self._turn // PERIOD % 2:
            changed &= ~self._busy[index]
        else:
            bodies = np.zeros_like(changed)
            _fill(bodies, known, BODY, *grid, 1)
            self._busy[index] = np.asarray(cv2.dilate(changed, _AROUND), np.uint8) & bodies
        # Specks and thin edges are no object.
        x, y, columns, rows = cv2.boundingRect(cv2.erode(changed, _BLOCK))
        if not columns:
            return None
        # Elsewhere the old cells stay, so that a slow change adds up until it counts.
        area = np.s_[max(y - 1, 0) : y + rows, max(x - 1, 0) : x + columns]
        searched[area] = cells[area]
        # An object that came into view may reach past what changed.
        extent = max(columns * across, rows * down)
        margin = min(max(1.5 * part.min_size, extent / 2), part.max_size or math.inf)
        return part._replace(
            left=max(part.left, round(part.left + x * across - margin)),
            top=max(part.top, round(part.top + y * down - margin)),
            right=min(part.right, round(part.left + (x + columns) * across + margin)),
            bottom=min(part.bottom, round(part.top + (y + rows) * down + margin)),
        )


def _cells(grey: Pixels, part: Region) -> Pixels:
    """The part's mean brightness in small squares, each estimated from 16 pixels."""
    crop = grey[part.top : part.bottom, part.left : part.right]
    cell = max(4, int(part.min_size / CELLS_AN_OBJECT))
    rows, columns = (max(1, side // cell) for side in crop.shape)
    sampled = cv2.resize(crop, (2 * columns, 2 * rows))
    return np.asarray(cv2.resize(sampled, (columns, rows)), np.uint8)


def _fill(
    image: Pixels,
    boxes: Sequence[Floats],
    corners: Sequence[tuple[float, float]],
    origin: tuple[int, int],
    step: tuple[float, float],
    value: int,
) -> None:
    """Paint a part of each box on an image whose pixels are `step` apart from `origin`."""
    for x, y, width, height in (box.tolist() for box in boxes):
        first, last = (
            (
                round((x - origin[0] + across * width) / step[0]),
                round((y - origin[1] + down * height) / step[1]),
            )
            for across, down in corners
        )
        cv2.rectangle(image, first, last, (value,) * 3, cv2.FILLED)
