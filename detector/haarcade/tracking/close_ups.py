"""Searching closely around boxes, each scaled to the same height."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.boxes import share_of_smaller, suppress
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.engine import SIZE_TOLERANCE, Query, find_in_batches

# A box's height in its tile: more than the finest stage of a cascade reads.
HEIGHT = 64
# How far an object may be from where it was expected: in pixels of the tile, and as a ratio.
MARGIN = 24
SIZE_RATIO = 1.4
# Heights within this ratio are alike.
LIKE_SIZE = 1.5
# Boxes that share this much of the smaller one are one object.
SAME_SHARE = 0.5

_NOTHING = Detections.empty()


def look_closely(
    detector: Detector,
    pixels: Pixels,
    places: Sequence[Floats],
    threshold: float,
    known: Sequence[Floats] = (),
) -> Detections:
    """Detect at about the place and size of each box. The results are in the frame's pixels.

    They score about as in a search of the whole frame, where the `known` objects are company.
    """
    if not places:
        return _NOTHING
    boxes = np.array(places)
    width = round(HEIGHT * float((boxes[:, 2] / boxes[:, 3]).max()))
    tile = np.array([width + 2 * MARGIN, HEIGHT + 2 * MARGIN])
    # Each tile's place in the frame, in whole pixels.
    spans = np.ceil(boxes[:, 3:] / HEIGHT * tile).astype(int)
    corners = np.rint(boxes[:, :2] + (boxes[:, 2:] - spans) / 2).astype(int)
    limits, searches = (HEIGHT / SIZE_RATIO, HEIGHT * SIZE_RATIO), []
    others = [float(box[3]) for box in known]
    for corner, span, box in zip(corners.tolist(), spans.tolist(), places, strict=True):
        own = float(box[3])
        company = sum(own / LIKE_SIZE < height < own * LIKE_SIZE for height in others)
        area = pixels.shape[0] * pixels.shape[1] * (HEIGHT / own) ** 2 / (1 + company)
        query = Query(detector.preset, *limits, threshold, detector.threads, area)
        searches.append((cut_out(pixels, corner, span, tile.tolist()), query))
    parts = find_in_batches(detector.engine, searches)
    if not any(parts):
        return _NOTHING
    found, owners = Detections.join(parts), np.arange(len(parts)).repeat(list(map(len, parts)))
    starts, sizes = found.boxes[:, :2], found.boxes[:, 2:]
    scales, origins = spans[owners] / tile, corners[owners]
    placed = np.concatenate([origins + starts * scales, sizes * scales], 1, dtype=np.float32)
    points = found.landmarks
    if points is not None:
        points = (points * scales[:, None] + origins[:, None]).astype(np.float32)
    centres, heights = placed[:, :2] + placed[:, 2:] / 2, placed[:, 3]
    in_tile = (starts >= 0) & (starts + sizes <= tile)
    wanted = (in_tile & (centres >= 0) & (centres < pixels.shape[1::-1])).all(axis=1)
    wanted &= heights >= detector.min_size / SIZE_TOLERANCE
    wanted &= heights <= (detector.max_size or math.inf) * SIZE_TOLERANCE
    # Neighbouring tiles can hold the same object.
    order = np.argsort(-found.scores, kind="stable")
    for label in set(found.labels.tolist()) if len(found) > 1 else ():
        rows = order[(wanted & (found.labels == label))[order]]
        wanted[np.delete(rows, suppress(placed[rows], share_of_smaller, SAME_SHARE))] = False
    return Detections(placed, found.scores, points, found.labels)[order[wanted[order]]]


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
