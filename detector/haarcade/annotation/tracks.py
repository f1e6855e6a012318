"""Joining a video's boxes into tracks, and covering each through the frames where it was missed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from haarcade.annotation.findings import (
    Annotation,
    Findings,
    by_frame,
    by_track,
    places_of,
    to_detections,
)
from haarcade.arrays import Array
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
# Guesses at a face's place that differ by less than this share of its height are one.
SAME_GUESS = 0.1


def number_tracks(
    boxes: Iterable[Annotation],
    times: Sequence[float],
    cuts: Sequence[int] = (),
    motion: Sequence[Sequence[float]] = (),
) -> list[Annotation]:
    """Return the boxes with track numbers, from 1 in order of appearance. No track spans a cut."""
    rate = (len(times) - 1) / (times[-1] - times[0]) if times[-1] > times[0] else 1
    matcher = Matcher(patience=round(LONGEST_GAP * rate))
    frames, starts, numbered = by_frame(boxes), set(cuts), []
    numbers: dict[Track, int] = {}
    for frame in range(len(times)):
        if frame in starts:
            matcher.tracks = []
        for track in matcher.tracks if motion else ():
            if track.misses:
                track.box[:2] += motion[frame]
        here = frames.get(frame, [])
        for track, box in zip(matcher.update(to_detections(here)), here, strict=True):
            numbered.append(box._replace(track=numbers.setdefault(track, len(numbers) + 1)))
    return numbered


def confirm(
    candidates: Iterable[Annotation], threshold: float
) -> tuple[list[Annotation], list[Annotation]]:
    """Return the boxes of tracks that reach the threshold once, and the best of each other one."""
    boxes, near_misses, number = [], [], 0
    for sightings in by_track(candidates).values():
        best = max(sightings, key=lambda box: box.score)
        if best.score >= threshold:
            number += 1
            boxes += [box._replace(track=number, faint=box.score < threshold) for box in sightings]
        elif len(sightings) >= FEW_SIGHTINGS:
            near_misses.append(best._replace(track=0))
    return sorted(boxes, key=lambda box: (box.frame, -box.score)), near_misses


def shot_around(frame: int, findings: Findings) -> range:
    shot = bisect_right(findings.cuts, frame)
    end = findings.cuts[shot] if shot < len(findings.cuts) else findings.frames
    return range(findings.cuts[shot - 1] if shot else 0, end)


def stretches(boxes: Iterable[Annotation], findings: Findings) -> Iterator[list[Annotation]]:
    """Yield each track's boxes, broken at cuts and at gaps too long to bridge."""
    for sightings in by_track(boxes).values():
        stretch = sightings[:1]
        for before, box in pairwise(sightings):
            gap = findings.times[box.frame] - findings.times[before.frame]
            if gap > 1.5 * LONGEST_GAP or before.frame not in shot_around(box.frame, findings):
                yield stretch
                stretch = []
            stretch.append(box)
        yield stretch


def covers(boxes: Iterable[Annotation], findings: Findings) -> defaultdict[int, list[Annotation]]:
    """Return the boxes to hide in each frame."""
    clock = np.array(findings.times)
    travel = np.cumsum(findings.motion or np.zeros((len(clock), 2)), axis=0)
    hidden = [box for box in boxes if not box.visible]
    guesses = (
        guess
        for stretch in stretches(hidden, findings)
        for guess in _guesses(stretch, shot_around(stretch[0].frame, findings), clock, travel)
    )
    return by_frame([*hidden, *guesses])


def _guesses(
    stretch: list[Annotation], shot: range, clock: Array, travel: Array
) -> Iterator[Annotation]:
    """An unseen face may have moved with the picture, or stayed as the camera followed it.

    Beyond the ends of its track it may also have kept its own speed. Each guess is covered.
    """
    seen = np.array([box.frame for box in stretch])
    times, places = clock[seen], places_of(stretch).astype(float)
    lead = LEAD if len(seen) >= FEW_SIGHTINGS else SHORT_LEAD
    first = max(int(np.searchsorted(clock, times[0] - lead)), shot.start)
    end = min(int(np.searchsorted(clock, times[-1] + lead, "right")), shot.stop)
    frames = np.setdiff1d(np.arange(first, end), seen)
    span = clock[frames]

    def between(values: Array) -> Array:
        return np.column_stack([np.interp(span, times, column) for column in values.T])

    following = np.searchsorted(times, span).clip(max=len(times) - 1)
    unseen = np.minimum(abs(times[following] - span), abs(span - times[(following - 1).clip(0)]))
    still = between(places)
    margins = still[:, 2:] * GROWTH * unseen[:, None]
    still += np.hstack([-margins / 2, margins])
    with_picture = travel[frames] - between(travel[seen])
    centres = places[:, :2] + places[:, 2:] / 2 - travel[seen]
    own = np.outer((span - times[0]).clip(max=0), _speed(times, centres))
    own += np.outer((span - times[-1]).clip(min=0), _speed(times[::-1], centres[::-1]))
    shifts = np.stack([0 * own, with_picture, with_picture + own], axis=1).tolist()
    for frame, (x, y, width, height), options in zip(
        frames.tolist(), still.tolist(), shifts, strict=True
    ):
        taken: list[complex] = []
        for shift in (complex(*option) for option in options):
            if all(abs(shift - other) > SAME_GUESS * height for other in taken):
                taken.append(shift)
                yield Annotation(x + shift.real, y + shift.imag, width, height, frame=frame)


def _speed(times: Array, centres: Array) -> Array:
    """Pixels a second at the start of a track."""
    last = min(SIGHTINGS_FOR_SPEED, len(times) - 1)
    if times[last] == times[0]:
        return np.zeros(2)
    return np.asarray((centres[last] - centres[0]) / (times[last] - times[0]))
