"""Covering a face in the frames of a video where the detector missed it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.detections import Detection, Detections
from haarcade.tracking.matching import Matcher, Track

LONGEST_GAP = 2.0
"""Seconds."""
LEAD = 1.0
"""Seconds covered before a track's first sighting and after its last."""
# A track of fewer sightings is likely a false alarm, and gets a shorter lead.
FEW_SIGHTINGS, SHORT_LEAD = 3, 0.25
# The longer a face goes unseen, the less sure its place: its cover grows by this much a second.
GROWTH = 0.5
SIGHTINGS_FOR_SPEED = 5


class Sighting(NamedTuple):
    frame: int
    detection: Detection


def follow(frames: Sequence[Detections], rate: float, threshold: float) -> list[list[Sighting]]:
    """Join candidates into tracks, and keep those that reach the threshold at least once."""
    matcher = Matcher(patience=round(LONGEST_GAP * rate))
    tracks: dict[Track, list[Sighting]] = defaultdict(list)
    for frame, candidates in enumerate(frames):
        for track, detection in zip(matcher.update(candidates), candidates, strict=True):
            tracks[track].append(Sighting(frame, detection))
    return [
        sightings
        for sightings in tracks.values()
        if any(np.float32(detection.score) >= threshold for _, detection in sightings)
    ]


def bridge(tracks: Sequence[Sequence[Sighting]], times: Sequence[float]) -> list[Detections]:
    """Return the boxes to hide in each frame."""
    clock = np.array(times)
    covers: list[list[Array]] = [[] for _ in times]
    for sightings in tracks:
        seen = clock[[frame for frame, _ in sightings]]
        boxes = np.array([detection.box for _, detection in sightings])
        lead = LEAD if len(seen) >= FEW_SIGHTINGS else SHORT_LEAD
        first = int(np.searchsorted(clock, seen[0] - lead))
        span = clock[first : np.searchsorted(clock, seen[-1] + lead, "right")]
        between = np.column_stack([np.interp(span, seen, column) for column in boxes.T])
        following = np.searchsorted(seen, span).clip(max=len(seen) - 1)
        unseen = np.minimum(abs(seen[following] - span), abs(span - seen[(following - 1).clip(0)]))
        margins = between[:, 2:] * GROWTH * unseen[:, None]
        between += np.hstack([-margins / 2, margins])
        # Beyond its ends, a face may have stood still or kept moving. Cover both.
        drift = np.outer((span - seen[0]).clip(max=0), _speed(seen, boxes))
        drift += np.outer((span - seen[-1]).clip(min=0), _speed(seen[::-1], boxes[::-1]))
        for frame, (box, shift) in enumerate(zip(between, drift, strict=True), first):
            covers[frame].append(box)
            if shift.any():
                covers[frame].append(box + np.r_[shift, 0, 0])
    return [
        Detections(np.array(boxes, np.float32).reshape(-1, 4), np.ones(len(boxes), np.float32))
        for boxes in covers
    ]


def _speed(times: Array, boxes: Array) -> Array:
    """Pixels a second at the start of a track."""
    last = min(SIGHTINGS_FOR_SPEED, len(times) - 1)
    if times[last] == times[0]:
        return np.zeros(2)
    moved = boxes[last] - boxes[0]
    speed: Array = (moved[:2] + moved[2:] / 2) / (times[last] - times[0])
    return speed
