"""Searching closely around boxes.

The surroundings of every box are scaled alike and laid side by side on one sheet, so one small
search serves them all, whatever their sizes.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.boxes import share_of_smaller, suppress
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.engine import SIZE_TOLERANCE

# A box's height on the sheet: more than the finest stage of a cascade reads.
HEIGHT = 64
# How far an object may be from where it was expected: in pixels of the sheet, and as a ratio.
MARGIN = 24
SIZE_RATIO = 1.4
TILES_ACROSS = 32
# Boxes that share this much of the smaller one are one object.
SAME_SHARE = 0.5

_NOTHING = Detections.empty()


def look_closely(
    detector: Detector, pixels: Pixels, places: Sequence[Floats], threshold: float
) -> Detections:
    """Detect at about the place and size of each box. The results are in the frame's pixels."""
    if not places:
        return _NOTHING
    boxes = np.array(places)
    width = round(HEIGHT * float((boxes[:, 2] / boxes[:, 3]).max()))
    tile = np.array([width + 2 * MARGIN, HEIGHT + 2 * MARGIN])
    # Each tile's place in the frame, in whole pixels.
    spans = np.ceil(boxes[:, 3:] / HEIGHT * tile).astype(int)
    corners = np.rint(boxes[:, :2] + (boxes[:, 2:] - spans) / 2).astype(int)
    columns, depth = min(len(boxes), TILES_ACROSS), pixels.shape[2:]
    shape = math.ceil(len(boxes) / columns), tile[1], columns, tile[0], *depth
    sheet = np.zeros(shape, np.uint8)
    for index, (corner, span) in enumerate(zip(corners.tolist(), spans.tolist(), strict=True)):
        sheet[index // columns, :, index % columns] = cut_out(pixels, corner, span, tile.tolist())
    found = detector.detect(
        sheet.reshape(-1, columns * tile[0], *depth),
        min_size=HEIGHT / SIZE_RATIO,
        max_size=HEIGHT * SIZE_RATIO,
        threshold=threshold,
    )
    if not found:
        return found
    cells = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) // tile
    starts, sizes = found.boxes[:, :2] - cells * tile, found.boxes[:, 2:]
    owners = (cells @ (1, columns)).astype(int).clip(0, len(boxes) - 1)
    scales, origins = spans[owners] / tile, corners[owners]
    placed = np.concatenate([origins + starts * scales, sizes * scales], 1, dtype=np.float32)
    points = found.landmarks
    if points is not None:
        shifts = origins - cells * tile * scales
        points = (points * scales[:, None] + shifts[:, None]).astype(np.float32)
    centres, heights = placed[:, :2] + placed[:, 2:] / 2, placed[:, 3]
    in_tile = (starts >= 0) & (starts + sizes <= tile)
    wanted = (in_tile & (centres >= 0) & (centres < pixels.shape[1::-1])).all(axis=1)
    wanted &= heights >= detector.min_size / SIZE_TOLERANCE
    wanted &= heights <= (detector.max_size or math.inf) * SIZE_TOLERANCE
    # Neighbouring tiles can hold the same object.
    for label in set(found.labels.tolist()) if len(found) > 1 else ():
        rows = np.flatnonzero(wanted & (found.labels == label))
        wanted[np.delete(rows, suppress(placed[rows], share_of_smaller, SAME_SHARE))] = False
    return Detections(placed, found.scores, points, found.labels)[np.flatnonzero(wanted)]


def cut_out(pixels: Pixels, corner: list[int], span: list[int], size: list[int]) -> Pixels:
    """Scale a rectangle to `size`, repeating the frame's edge where it reaches past."""
    (x, y), (width, height) = corner, span
    left, top = min(max(x, 0), pixels.shape[1] - 1), min(max(y, 0), pixels.shape[0] - 1)
    crop = pixels[top : max(y + height, top + 1), left : max(x + width, left + 1)]
    if crop.shape[:2] != (height, width):
        above, before = min(max(top - y, 0), height - 1), min(max(left - x, 0), width - 1)
        below, after = height - above - crop.shape[0], width - before - crop.shape[1]
        crop = np.asarray(
            cv2.copyMakeBorder(crop, above, below, before, after, cv2.BORDER_REPLICATE)
        )
    # Sixteen samples a pixel stop most aliasing, at a cost that does not grow with the box.
    if height > 2 * size[1]:
        crop = np.asarray(cv2.resize(crop, (2 * size[0], 2 * size[1])))
    return np.asarray(cv2.resize(crop, size))
