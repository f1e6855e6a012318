"""Detecting and tracking together, so that each frame needs only a small search."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from time import monotonic

import numpy as np

from haarcade.arrays import Array, ChannelOrder, Floats, Pixels
from haarcade.checks import check_number, require
from haarcade.detections import Detections, scale_odds
from haarcade.detector import Detector
from haarcade.media.images import to_pixels
from haarcade.tracking import motion, odds
from haarcade.tracking.close_ups import look_closely
from haarcade.tracking.matching import FARTHEST_MATCH, Matcher, Track, distances
from haarcade.tracking.scenery import Scenery, is_unchanged
from haarcade.tracking.sweep import Sweep

# In frames. Between looks, motion alone carries a track.
LOOK_EVERY = 4
LOOK_AT_SURE_EVERY = 8
DRAWN_WHILE_MISSED = 3
# Sightings that confirm a track. One of scenery sets the count back to its negative.
SIGHTINGS = 2
# In seconds. The second is for an object that the flow still follows, such as a turned head.
LEAVE_AFTER = 1.5
LONGEST_UNSEEN = 8.0
USUAL_FRAME_SECONDS = 1 / 30
# In heights; see `distances`.
ALREADY_WATCHED = 0.3
REJOIN_DISTANCE = 1.5
REJOIN_SPEED = 3.0


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """Counts the frames delivered, from 0."""
    time: float
    """In seconds: from the first frame, or as given to `Tracker.update`."""
    image: Pixels
    """Not mirrored and not drawn on: BGR from `watch`, or the array given to `Tracker.update`."""
    detections: Detections
    """The confirmed tracks, smoothed."""
    ids: Array
    """The track number of each detection."""
    to_hide: Detections
    """What redaction must cover: also tracks that are not confirmed, or lately lost."""
    present: frozenset[int]
    """The numbers of the tracks that have not left: `ids`, and those lately lost."""


@dataclass
class _Standing:
    """What is known of a track besides its place."""

    first_picture: Pixels
    first_frame: int
    last_frame: int
    seen_at: float
    there_at: float
    """When it was last seen, or at least followed."""
    number: int = 0
    """Zero until it is confirmed, and after it has passed its number on."""
    sightings: int = 0
    reached: bool = False
    """Whether it ever reached the threshold."""
    missed_since: float = math.inf
    """The frame of the first look that has failed since it was seen."""
    followed: bool = True
    """Whether the flow has held it ever since it was seen."""

    @property
    def confirmed(self) -> bool:
        return self.sightings >= SIGHTINGS


class Tracker:
    """Follows objects through the frames of one camera or video.

    A track leaves after `leave_after` seconds unseen. Objects whose centre is in one of the
    `ignore` zones (x, y, width, height) are not tracked, though they are still to be hidden.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        *,
        leave_after: float = LEAVE_AFTER,
        ignore: Iterable[Sequence[float]] = (),
    ) -> None:
        detector = Detector() if detector is None else detector
        require("detector", detector, isinstance(detector, Detector), "a Detector")
        check_number("leave_after", leave_after, 0, 3600)
        self.detector, self.threshold = detector, detector.threshold
        self.frame_count = self.track_count = 0
        self._leave_after = leave_after
        self._zones = [_checked_zone(zone) for zone in ignore]
        self._matcher = Matcher(patience=sys.maxsize)
        self._standings: dict[Track, _Standing] = {}
        self._scenery = Scenery()
        self._sweep: Sweep | None = None
        self._previous: Pixels | None = None
        self._origin = self._time = self._clock = 0.0

    def update(
        self,
        image: Pixels,
        time: float | None = None,
        *,
        channels: ChannelOrder = "bgr",
        full_scan: bool = False,
        following: Pixels | None = None,
    ) -> Frame:
        """Take the next frame. Nothing of `image` is needed later, so its buffer may be reused.

        `time` is in seconds, and by default measured. `full_scan` searches the whole frame, so
        that no new object waits for the sweep. `following` is the frame after, if it is at hand:
        it can confirm the objects of a first frame.
        """
        require("image", type(image), isinstance(image, np.ndarray), "an array")
        colour = self.detector.uses_colour
        pixels = to_pixels(image, colour=colour, channels=channels)
        grey = to_pixels(pixels, colour=False) if colour else pixels
        if np.may_share_memory(grey, image):
            grey = grey.copy()
        self._advance_clock(time)
        if self._previous is not None and self._previous.shape != grey.shape:
            self._refit(self._previous, grey)
        due = self._carry(grey)
        if full_scan or self._sweep is None:
            due = set(self._standings)
            found = self.detector.detect(pixels, threshold=self._level(odds.FAINT))
            self._sweep = None if full_scan else Sweep(self.detector, grey)
        else:
            found = self._search_sparingly(pixels, grey, self._sweep, due)
        neighbour = self._previous
        if following is not None and np.shape(following) == image.shape:
            neighbour = to_pixels(following, colour=False, channels=channels)
        self._matcher.update(found)
        self._judge(grey, neighbour, due)
        frame = self._report(image)
        tracked = [track.box for track, standing in self._standings.items() if standing.number]
        self._scenery.offer(self.frame_count, grey, tracked)
        self._previous, self.frame_count = grey, self.frame_count + 1
        return frame

    def _level(self, factor: float) -> float:
        return scale_odds(self.threshold, factor)

    def _advance_clock(self, time: float | None) -> None:
        least_step = 0.0
        if time is None:
            self._origin = self._origin or monotonic()
            time = monotonic() - self._origin if self.frame_count else 0.0
            least_step = USUAL_FRAME_SECONDS  # A file's frames come faster than they were taken.
        else:
            check_number("time", time, -1e12, 1e12)
        self._clock += max(time - self._time, least_step) if self.frame_count else 0
        self._time = float(time)

    def _refit(self, previous: Pixels, grey: Pixels) -> None:
        """After a change of size, expect each object where a player would now show it."""
        old, new = np.array(previous.shape[::-1]), np.array(grey.shape[::-1])
        scale = (new / old).min()
        for track, standing in self._standings.items():
            standing.first_picture = grey
            track.box *= scale
            track.box[:2] += (new - scale * old) / 2
        self._previous, self._sweep, self._scenery = None, None, Scenery()

    def _carry(self, grey: Pixels) -> set[Track]:
        """Move the boxes with the picture. Return the tracks that need a look in this frame."""
        due = set()
        for track, standing in self._standings.items():
            moved = None
            if self._previous is not None and standing.followed and standing.sightings > 0:
                moved = motion.shift(self._previous, grey, track.box)
            if moved:
                track.box[:2] += moved
            standing.followed = moved is not None
            if self._needs_a_look(track, standing):
                due.add(track)
        return due

    def _needs_a_look(self, track: Track, standing: _Standing) -> bool:
        if standing.number:
            adrift = not standing.followed and self._is_fresh(standing)
            sure = self._is_fresh(standing) and self._is_sure(track)
            return adrift or self.frame_count % (LOOK_AT_SURE_EVERY if sure else LOOK_EVERY) == 0
        # Scenery, and whatever stays faint, are left to the sweep.
        promising = track.latest.score >= self.threshold or track.hits <= SIGHTINGS
        return promising and track.misses == 0 and standing.sightings > -SIGHTINGS

    def _search_sparingly(
        self, pixels: Pixels, grey: Pixels, sweep: Sweep, due: set[Track]
    ) -> Detections:
        steady = [
            track
            for track, standing in self._standings.items()
            if standing.number and standing.missed_since == math.inf
        ]
        known = [track.box for track in steady]
        places = [track.box for track in self._standings if track in due]
        hints = sweep.propose(pixels, grey, known, self._level(odds.HINT))
        if len(hints) and (watched := known + places):
            hints = hints[distances(hints, np.array(watched)).min(axis=1) > ALREADY_WATCHED]
        places += list(hints)
        # A track that is not looked for would take its neighbour's detection for its own.
        if places and (idle := [track for track in steady if track not in due]):
            apart = distances(np.array([track.box for track in idle]), np.array(places)).min(axis=1)
            neighbours = list(compress(idle, apart < FARTHEST_MATCH + ALREADY_WATCHED))
            due.update(neighbours)
            places += [track.box for track in neighbours]
        return look_closely(self.detector, pixels, places, self._level(odds.FAINT), known)

    def _judge(self, grey: Pixels, neighbour: Pixels | None, looked_for: set[Track]) -> None:
        """Count this frame's sightings and misses, confirm tracks, and end stale ones."""
        index, now = self.frame_count, self._clock
        sighted = []
        for track in self._matcher.tracks:
            if track not in self._standings:
                self._standings[track] = _Standing(grey, index, index, now, now)
            standing = self._standings[track]
            standing.reached |= track.latest.score >= self.threshold
            if track.misses == 0 and self._counts(track, standing, grey):
                standing.seen_at = standing.there_at = now
                standing.last_frame, standing.missed_since = index, math.inf
                standing.followed = True
                sighted.append(track)
            elif track.misses == 0 or track in looked_for:
                standing.missed_since = min(standing.missed_since, index)
                if standing.number and self._is_held(track, standing, grey):
                    standing.there_at = now
        for track in sighted:
            if not self._standings[track].number and track.latest.score >= self.threshold:
                self._try_to_confirm(track, grey, neighbour)
        for track in [t for t, standing in self._standings.items() if not self._lasts(t, standing)]:
            if track.misses:
                del self._standings[track]
            else:  # In view, though it no longer counts: it must still be hidden.
                self._standings[track].number = self._standings[track].sightings = 0
        self._matcher.tracks = list(self._standings)

    def _lasts(self, track: Track, standing: _Standing) -> bool:
        unseen = self._clock - standing.there_at
        if standing.confirmed:
            return self._is_fresh(standing) or unseen <= self._leave_after
        if standing.sightings < 0:
            return unseen <= LONGEST_UNSEEN
        return track.misses <= DRAWN_WHILE_MISSED

    def _counts(self, track: Track, standing: _Standing, grey: Pixels) -> bool:
        """An unsure detection of what was there before the object came is not the object."""
        return not self._is_ignored(track) and not (
            standing.number
            and not self._is_sure(track)
            and self._scenery.holds(grey, track.box, standing.first_frame)
        )

    def _is_held(self, track: Track, standing: _Standing, grey: Pixels) -> bool:
        """Whether an object that the detector misses is still there, as a turned head is."""
        return (
            standing.followed
            and self._clock - standing.seen_at < LONGEST_UNSEEN
            and _is_in(track.box, (0, 0, *grey.shape[::-1]))
            and not self._is_ignored(track)
            and not self._scenery.holds(grey, track.box, standing.first_frame)
        )

    def _is_sure(self, track: Track) -> bool:
        return track.latest.score >= self._level(odds.SURE)

    def _is_ignored(self, track: Track) -> bool:
        return any(_is_in(track.box, zone) for zone in self._zones)

    def _is_fresh(self, standing: _Standing) -> bool:
        return self.frame_count - standing.missed_since < DRAWN_WHILE_MISSED

    def _try_to_confirm(self, track: Track, grey: Pixels, neighbour: Pixels | None) -> None:
        standing = self._standings[track]
        if self._is_sure(track):
            standing.sightings += 1
            if track.hits == 1 and neighbour is not None:
                # The sweep may have come late to this object. If so, it need not wait a frame.
                box = track.box.copy()
                box[:2] += motion.shift(grey, neighbour, box) or 0
                seen = look_closely(self.detector, neighbour, [box], self.threshold)
                standing.sightings += track.label in seen.labels
        elif self._scenery.holds(grey, track.latest.box):
            standing.sightings = -SIGHTINGS
        elif not is_unchanged(grey, track.latest.box, [standing.first_picture]):
            standing.sightings += 1
        if not standing.confirmed:
            return
        if lost := self._lost_near(track):
            # The lost track stays, to be hidden: this may be a neighbour after all.
            earlier = self._standings[lost]
            standing.number, standing.first_frame = earlier.number, earlier.first_frame
            earlier.number = 0
        else:
            standing.number = self.track_count = self.track_count + 1

    def _lost_near(self, track: Track) -> Track | None:
        """The lost track that this new one most likely continues, having moved while unseen."""
        nearness = {
            lost: float(distances(lost.box[None], track.box[None])[0, 0])
            / (REJOIN_DISTANCE + REJOIN_SPEED * (self._clock - standing.there_at))
            for lost, standing in self._standings.items()
            if standing.number
            and standing.missed_since <= self.frame_count
            and standing.last_frame < self._standings[track].first_frame
            and lost.label == track.label
        }
        near = [lost for lost in nearness if nearness[lost] < 1]
        return min(near, key=nearness.__getitem__, default=None)

    def _report(self, image: Pixels) -> Frame:
        standings = self._standings
        hidden = [
            track
            for track, standing in standings.items()
            if standing.confirmed or (standing.reached and track.misses <= DRAWN_WHILE_MISSED)
        ]
        hidden.sort(key=lambda track: -track.latest.score)
        numbers = [standings[t].number if self._is_fresh(standings[t]) else 0 for t in hidden]
        shown = np.flatnonzero(numbers)
        to_hide = self._smoothed(hidden, (image.shape[1], image.shape[0]))
        detections = to_hide[shown]
        for box, track in zip(to_hide.boxes, hidden, strict=True):
            if track.misses == 0:
                _take_in(box, track.latest.box)
        ids = np.array(numbers, np.int64)[shown]
        present = frozenset(standing.number for standing in standings.values() if standing.number)
        return Frame(self.frame_count, self._time, image, detections, ids, to_hide, present)

    def _smoothed(self, tracks: list[Track], size: tuple[int, int]) -> Detections:
        boxes = np.array([track.box for track in tracks], np.float32).reshape(-1, 4)
        scores = np.array([track.latest.score for track in tracks], np.float32)
        labels = np.array([track.label for track in tracks], str)
        names, points = self.detector.landmark_names, None
        if names:
            # The points keep their places in the box that they were found in.
            raw = np.array([track.latest.box for track in tracks], np.float32).reshape(-1, 1, 4)
            points = np.array([track.latest.landmarks for track in tracks], np.float32)
            shares = (points.reshape(-1, len(names), 2) - raw[..., :2]) / raw[..., 2:]
            points = (boxes[:, None, :2] + shares * boxes[:, None, 2:]).astype(np.float32)
        return Detections(boxes, scores, points, labels, size, self.detector.class_names, names)


def _checked_zone(zone: Sequence[float]) -> Sequence[float]:
    values = np.asarray(zone)
    is_box = values.shape == (4,) and values.dtype.kind in "iuf" and np.isfinite(values).all()
    rule = "x, y, and a width and height above 0"
    require("a zone to ignore", zone, bool(is_box and min(values[2:]) > 0), rule)
    return tuple(values.tolist())


def _is_in(box: Floats, zone: Sequence[float]) -> bool:
    (x, y, width, height), (left, top, across, down) = box.tolist(), zone
    return bool(0 <= x + width / 2 - left < across and 0 <= y + height / 2 - top < down)


def _take_in(box: Floats, other: Floats) -> None:
    """Grow a box until it holds another."""
    end = np.maximum(box[:2] + box[2:], other[:2] + other[2:])
    box[:2] = np.minimum(box[:2], other[:2])
    box[2:] = end - box[:2]
