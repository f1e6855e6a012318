"""Deciding which detection in this frame continues which object of the last one."""

from dataclasses import dataclass

import numpy as np

from haarcade.arrays import Floats
from haarcade.detections import Detection, Detections

# Distances are in object heights; see `distances`.
FARTHEST_MATCH = 1.0
# A detection this near its track differs by the detector's noise, and moves the box by little.
NOISE = 0.15
STEADY_GAIN = 0.2  # After one frame. A box drifts further the longer it goes unseen.
# One this far away is believed outright.
JUMP = 0.6


@dataclass(eq=False)
class Track:
    """One object over time. Tracks hash by identity."""

    box: Floats
    """Smoothed x, y, width and height."""
    latest: Detection
    """The last detection, as it came."""
    label: str
    """The class, which never changes."""
    hits: int = 1
    misses: int = 0
    """Frames since the last detection."""

    def absorb(self, detection: Detection, distance: float) -> None:
        self.hits += 1
        # A young track is the plain mean of its detections.
        gains = STEADY_GAIN * self.misses**0.5, 1 / self.hits, (distance - NOISE) / (JUMP - NOISE)
        gain = min(1.0, max(gains))
        self.box = self.box + np.float32(gain) * (detection.box - self.box)
        self.latest, self.misses = detection, 0


class Matcher:
    """Call `update` once a frame. A track ends after more than `patience` misses in a row."""

    def __init__(self, patience: int = 15) -> None:
        self.patience = patience
        self.tracks: list[Track] = []

    def update(self, found: Detections) -> list[Track]:
        """Return the track of each detection, new or continued."""
        detections = list(found) if found else []
        matched: dict[int, Track] = {}
        for track in self.tracks:
            track.misses += 1
        if self.tracks and detections:
            apart = distances(np.array([track.box for track in self.tracks]), found.boxes)
            pairs = np.argwhere(apart < FARTHEST_MATCH).tolist()
            for old, new in sorted(pairs, key=lambda pair: apart[pair[0], pair[1]]):
                track = self.tracks[old]
                if track.misses and new not in matched and track.label == detections[new].label:
                    track.absorb(detections[new], float(apart[old, new]))
                    matched[new] = track
        self.tracks = [track for track in self.tracks if track.misses <= self.patience]
        for row, detection in enumerate(detections):
            if row not in matched:
                matched[row] = Track(detection.box.copy(), detection, detection.label)
                self.tracks.append(matched[row])
        return [matched[row] for row in range(len(detections))]


def distances(first: Floats, second: Floats) -> Floats:
    """N×M: how far apart centres are, in heights, joined with the log of the heights' ratio.

    Unlike overlap, this still ranks boxes that a fast move has carried clear of each other.
    """
    a, b = first[:, None], second[None]
    offset = a[..., :2] - b[..., :2] + (a[..., 2:] - b[..., 2:]) / 2
    moved = np.hypot(offset[..., 0], offset[..., 1]) / np.sqrt(a[..., 3] * b[..., 3])
    apart: Floats = np.hypot(moved, np.log(a[..., 3] / b[..., 3]))
    return apart
