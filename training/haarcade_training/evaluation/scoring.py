"""From matched detections to a curve and its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.detections import Detections
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.matching import (
    FALSE_ALARM,
    HIT,
    IGNORED,
    LEAST_OVERLAP,
    Matches,
    fit_convention,
    match,
)


class Finding(NamedTuple):
    photo: Photo
    found: Detections
    matches: Matches


class Case(NamedTuple):
    """An object or a false alarm, to look at."""

    photo: Photo
    box: Array
    score: float
    """For an object that nothing matched, minus infinity."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How one model did on one set. The arrays have a row for each distinct score, best first."""

    model: str
    default_threshold: float
    objects: int
    images: int
    """How many were searched for false alarms: all but the crops."""
    thresholds: Array = field(repr=False)
    recall: Array = field(repr=False)
    false_alarms: Array = field(repr=False)
    findings: list[Finding] = field(repr=False)

    def recall_at(self, false_alarms: float) -> float:
        """Return the best recall with at most this many false alarms in the whole set."""
        return float(self.recall[self.false_alarms <= false_alarms].max(initial=0))

    def at_threshold(self, threshold: float) -> tuple[float, int]:
        """Return the recall and the number of false alarms."""
        kept = self.thresholds >= threshold
        return float(self.recall[kept].max(initial=0)), int(self.false_alarms[kept].max(initial=0))

    @property
    def average_precision(self) -> float:
        """The area under precision against recall, interpolated as in Pascal VOC since 2010."""
        hits = self.recall * self.objects
        best_later = np.maximum.accumulate((hits / (hits + self.false_alarms))[::-1])[::-1]
        return float(np.diff(self.recall, prepend=0) @ best_later)

    @property
    def suggested_threshold(self) -> float:
        """The shortest number that gives the best F1, the harmonic mean of precision and recall."""
        if not self.recall.any():
            return self.default_threshold
        hits = self.recall * self.objects
        row = (hits / (hits + self.false_alarms + self.objects)).argmax()
        kept, dropped = map(float, np.append(self.thresholds, 0)[row : row + 2])
        roundings = (round((kept + dropped) / 2, digits) for digits in range(2, 12))
        return next((value for value in roundings if dropped < np.float32(value) <= kept), kept)

    def weakest_objects(self) -> list[Case]:
        """Return every object, those never found first, then by rising score."""
        cases = []
        for photo, found, matches in self.findings:
            scores = dict(zip(matches.objects.tolist(), found.scores.tolist(), strict=True))
            rows = np.flatnonzero(~photo.ignored).tolist()
            cases += [Case(photo, photo.boxes[row], scores.get(row, -np.inf)) for row in rows]
        return sorted(cases, key=lambda case: case.score)

    def strongest_false_alarms(self) -> list[Case]:
        """Return every false alarm, by falling score."""
        cases = [
            Case(photo, box, score)
            for photo, found, matches in self.findings
            for box, score, _ in found[matches.outcomes == FALSE_ALARM]
        ]
        return sorted(cases, key=lambda case: -case.score)


def score(
    model: str,
    default_threshold: float,
    results: Sequence[tuple[Photo, Detections]],
    least_overlap: float = LEAST_OVERLAP,
) -> Evaluation:
    """Score any detector's results, having fitted its way of drawing boxes to the set's."""
    convention = fit_convention((found.boxes, found.scores, photo) for photo, found in results)
    findings = []
    for photo, found in results:
        matches = match(convention.apply(found.boxes), found.scores, photo, least_overlap)
        if photo.is_crop:  # Nothing in a crop is known to be background.
            matches.outcomes[matches.outcomes == FALSE_ALARM] = IGNORED
        findings.append(Finding(photo, found, matches))

    outcomes = np.concatenate([finding.matches.outcomes for finding in findings])
    scores = np.concatenate([finding.found.scores for finding in findings])
    negated, ranks = np.unique(-scores[outcomes != IGNORED], return_inverse=True)
    hits, false_alarms = (
        np.bincount(ranks[outcomes[outcomes != IGNORED] == kind], minlength=len(negated)).cumsum()
        for kind in (HIT, FALSE_ALARM)
    )
    objects = sum(photo.object_count for photo, _ in results)
    images = sum(not photo.is_crop for photo, _ in results)
    recall = hits / max(objects, 1)
    return Evaluation(
        model, default_threshold, objects, images, -negated, recall, false_alarms, findings
    )
