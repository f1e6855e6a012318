"""Detecting and tracking together, so that each frame needs only a small search."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.media.images import to_grey
from haarcade.tracking import motion
from haarcade.tracking.close_ups import look_closely, nothing
from haarcade.tracking.matching import Matcher, Track, distances
from haarcade.tracking.sweep import Sweep

# A detection that reaches this share of the threshold cannot confirm a track, but can carry one.
FAINT = 0.6
# One that reaches this share in the sweep earns a close look, unless a track is this near.
HINT = 0.05
ALREADY_WATCHED = 0.3
# Motion alone carries a confirmed track through the frames between.
LOOK_EVERY = 2
# In frames.
FRESH_WHILE_MISSED = 3
FRESH_WHILE_FAINT = 10
NUMBER_KEPT = 30


class Followed(NamedTuple):
    detections: Detections
    ids: Array
    to_hide: Detections


@dataclass
class _Standing:
    number: int = 0
    """Zero until the track is confirmed."""
    doubt: int = 0
    """Frames since it reached the threshold, or began."""
    reached: bool = False


class Follower:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.threshold = detector.threshold
        self.frames = 0
        self.numbers_given = 0
        self._matcher = Matcher(patience=NUMBER_KEPT)
        self._standings: dict[Track, _Standing] = {}
        self._previous: Pixels | None = None
        self._sweep: Sweep | None = None

    def follow(
        self, image: Pixels, full_scan: bool = False, following: Pixels | None = None
    ) -> Followed:
        """Take the next BGR frame. With no frame before it, `following` can confirm its objects."""
        grey, previous = to_grey(image), self._previous
        if previous is not None and previous.shape != grey.shape:
            self._matcher.tracks, previous, self._sweep = [], None, None
        carried = set() if previous is None else self._carry(previous, grey)
        if full_scan or self._sweep is None:
            found = self.detector.detect(grey, threshold=FAINT * self.threshold)
            self._sweep = None if full_scan else Sweep(self.detector, grey)
        else:
            found = self._search_sparingly(grey, self._sweep, carried)
        self._matcher.update(found)
        self._judge(grey, previous if following is None else to_grey(following))
        self._previous = grey
        self.frames += 1
        return self._report()

    def _carry(self, previous: Pixels, grey: Pixels) -> set[Track]:
        """Move the boxes with the picture. Return the confirmed tracks for which that worked."""
        carried = set()
        for track in self._matcher.tracks:
            standing = self._standings[track]
            if standing.reached and (moved := motion.shift(previous, grey, track.box)):
                track.box[:2] += moved
                if standing.number:
                    carried.add(track)
        return carried

    def _search_sparingly(self, grey: Pixels, sweep: Sweep, carried: set[Track]) -> Detections:
        tracks = self._matcher.tracks
        boxes = np.array([track.box for track in tracks], np.float32).reshape(-1, 4)
        known = [row for row, track in enumerate(tracks) if track.misses < LOOK_EVERY]
        hints = sweep.propose(grey, boxes[known], HINT * self.threshold)
        if len(hints):
            hints = hints[(distances(hints, boxes) > ALREADY_WATCHED).all(axis=1)]
        if self.frames % LOOK_EVERY:
            boxes = boxes[[row for row, track in enumerate(tracks) if track not in carried]]
        places = np.concatenate([boxes, hints])
        return look_closely(self.detector, grey, places, FAINT * self.threshold)

    def _judge(self, grey: Pixels, neighbour: Pixels | None) -> None:
        """Confirm the tracks that reached the threshold in two frames, and end stale ones."""
        standings = {}
        for track in self._matcher.tracks:
            standing = self._standings.get(track) or _Standing()
            standing.doubt += 1
            if track.misses == 0 and track.latest.score >= self.threshold:
                if not standing.number and (
                    standing.reached
                    or (track.hits == 1 and self._was_there(track, grey, neighbour))
                ):
                    self.numbers_given += 1
                    standing.number = self.numbers_given
                standing.doubt, standing.reached = 0, True
            if _is_fresh(track, standing) or (standing.number and standing.doubt <= NUMBER_KEPT):
                standings[track] = standing
        self._standings, self._matcher.tracks = standings, list(standings)

    def _was_there(self, track: Track, grey: Pixels, neighbour: Pixels | None) -> bool:
        """The sweep may have come late to this object. If so, it need not wait another frame."""
        if neighbour is None:
            return False
        box = track.box.copy()
        box[:2] += motion.shift(grey, neighbour, box) or 0
        return len(look_closely(self.detector, neighbour, box[None], self.threshold)) > 0

    def _report(self) -> Followed:
        shown, hidden = [], []
        for track, standing in self._standings.items():
            if standing.reached:
                hidden.append(track)
            if standing.number and _is_fresh(track, standing):
                shown.append(track)
        shown.sort(key=lambda track: -track.latest.score)
        hidden.sort(key=lambda track: -track.latest.score)
        return Followed(
            self._detections(shown, [track.box.copy() for track in shown]),
            np.array([self._standings[track].number for track in shown], np.int64),
            self._detections(hidden, [_cover(track) for track in hidden]),
        )

    def _detections(self, tracks: list[Track], boxes: list[Floats]) -> Detections:
        if not tracks:
            return nothing(self.detector)
        # The points keep their places in the box that they were found in.
        points = [
            box[:2] + (latest.landmarks - latest.box[:2]) * (box[2:] / latest.box[2:])
            for latest, box in ((track.latest, track.box) for track in tracks)
            if latest.landmarks is not None
        ]
        scores = np.array([track.latest.score for track in tracks], np.float32)
        return Detections(np.array(boxes), scores, np.array(points) if points else None)


def _is_fresh(track: Track, standing: _Standing) -> bool:
    """A stale track is not drawn, and unless it has a number to keep, it ends."""
    return track.misses <= FRESH_WHILE_MISSED and standing.doubt <= FRESH_WHILE_FAINT


def _cover(track: Track) -> Floats:
    """The smoothed box, grown to take in this frame's detection."""
    if track.misses:
        return track.box
    smooth, raw = track.box, track.latest.box
    start = np.minimum(smooth[:2], raw[:2])
    return np.concatenate([start, np.maximum(smooth[:2] + smooth[2:], raw[:2] + raw[2:]) - start])
