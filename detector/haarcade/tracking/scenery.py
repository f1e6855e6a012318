"""Telling what has long been in the picture from what has come into it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.boxes import iou
from haarcade.tracking.close_ups import cut_out

KEEP_EVERY = 30
OLDEST_SLOT = 1 << 10
# A box is compared at this many cells a side, so noise and a shaking camera average out.
CELLS = 12
# The variance of the difference, as a share of the two pictures' own and a floor for flat ones.
SAME = 0.04
VARIANCE_FLOOR = 100
OCCUPIED_OVERLAP = 0.3


class _Past(NamedTuple):
    frame_index: int
    grey: Pixels
    tracked: Floats
    """The boxes of its confirmed tracks, which are not scenery."""


class Scenery:
    """The first frame, and then a dozen that are from a second to half an hour old."""

    def __init__(self) -> None:
        self._slots: dict[int, _Past] = {}
        self._newest: _Past | None = None
        self._offered = 0

    def offer(self, index: int, grey: Pixels, tracked: Sequence[Floats]) -> None:
        turn, between = divmod(self._offered, KEEP_EVERY)
        self._offered += 1
        if not between:
            past = _Past(index, grey, np.array(tracked).reshape(-1, 4))
            # As backup tapes rotate: each slot is replaced half as often as the one before.
            slot = math.gcd(turn, OLDEST_SLOT)
            # A frame waits a turn, or whatever moves slowly would resemble it.
            self._slots[slot], self._newest = self._newest or past, past

    def holds(self, grey: Pixels, box: Floats, before: float = math.inf) -> bool:
        """Whether the box looks as it did in some kept frame with an index below `before`."""
        frames = [
            past.grey
            for past in self._slots.values()
            if past.frame_index < before
            and not (len(past.tracked) and iou(box[None], past.tracked).max() > OCCUPIED_OVERLAP)
        ]
        return is_unchanged(grey, box, frames)


def is_unchanged(grey: Pixels, box: Floats, others: Sequence[Pixels]) -> bool:
    """Whether the box looks the same in any of the other frames, brightness apart."""
    x, y, width, height = (round(value) for value in box.tolist())

    def cells(frame: Pixels) -> Floats:
        part = cut_out(frame, [x, y], [max(width, 1), max(height, 1)], [4 * CELLS] * 2)
        means = cv2.resize(part, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        return np.asarray(means.ravel() - np.float32(cv2.mean(means)[0]), np.float32)

    now = cells(grey)
    rest = now @ now + VARIANCE_FLOOR * now.size
    return any(
        (now - then) @ (now - then) < SAME * (then @ then + rest) for then in map(cells, others)
    )
