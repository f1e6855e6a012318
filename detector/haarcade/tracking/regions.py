"""Searching one part of a frame for one range of sizes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.detection.detections import Detections
from haarcade.detection.detector import Detector

# How far an object may be from where it was expected: in heights, and as a ratio of heights.
CLOSE_UP_MARGIN = 0.45
CLOSE_UP_RATIO = 1.35
# Boxes that share this much of the smaller one are one object.
SAME_OBJECT = 0.5


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    min_size: float
    max_size: float | None


def close_up(box: Floats, min_size: float) -> Region:
    x, y, width, height = box.tolist()
    margin = CLOSE_UP_MARGIN * height
    smallest = max(min_size, int(height / CLOSE_UP_RATIO))
    return Region(
        round(x - margin),
        round(y - margin),
        round(x + width + margin),
        round(y + height + margin),
        smallest,
        max(round(height * CLOSE_UP_RATIO), round(smallest * CLOSE_UP_RATIO)),
    )


def search(detector: Detector, grey: Pixels, region: Region, threshold: float) -> Detections:
    """Detect within a region, which may reach past the frame. Boxes are in the frame's pixels."""
    left, top = max(region.left, 0), max(region.top, 0)
    crop = grey[top : max(region.bottom, 0), left : max(region.right, 0)]
    if crop.size == 0:
        return nothing(detector)
    found = detector.detect(
        crop, min_size=region.min_size, max_size=region.max_size, threshold=threshold
    )
    if not found:
        return found
    corner = np.array([left, top, 0, 0], np.float32)
    boxes = found.boxes + corner
    points = None if found.landmarks is None else found.landmarks + corner[:2]
    # The detector takes the crop's edge for the picture's, and guesses at what it cuts.
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    cut_first = (starts < (left, top)) & (left > 0, top > 0)
    inner = region.right < grey.shape[1], region.bottom < grey.shape[0]
    cut_last = (ends > (region.right, region.bottom)) & inner
    return Detections(boxes, found.scores, points)[~(cut_first | cut_last).any(axis=1)]


def nothing(detector: Detector) -> Detections:
    points = np.empty((0, 5, 2), np.float32) if detector.has_landmarks else None
    return Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), points)


def overlaps(first: Floats, second: Floats) -> Floats:
    """N×M: the share of the smaller box that lies within the other."""
    a, b = first[:, None], second[None]
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    common = np.maximum(ends - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=2)
    shares: Floats = common / np.minimum(a[..., 2] * a[..., 3], b[..., 2] * b[..., 3])
    return shares


def merge(parts: Sequence[Detections]) -> Detections:
    """Join the results of one or more searches. Of an object found twice, keep the better box."""
    filled = [part for part in parts if part]
    if len(filled) < 2:
        return filled[0] if filled else parts[0]
    points = [part.landmarks for part in filled if part.landmarks is not None]
    found = Detections(
        np.concatenate([part.boxes for part in filled]),
        np.concatenate([part.scores for part in filled]),
        np.concatenate(points) if points else None,
    )
    same = overlaps(found.boxes, found.boxes) > SAME_OBJECT
    kept: list[int] = []
    for row in np.argsort(-found.scores, kind="stable").tolist():
        if not same[row, kept].any():
            kept.append(row)
    return found[kept]
