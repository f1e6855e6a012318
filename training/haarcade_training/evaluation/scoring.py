"""From matched detections to a curve and its figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.detections import Detections
from haarcade_training.datasets.photo import Photo, count_classes
from haarcade_training.evaluation.matching import (
    FALSE_ALARM,
    HIT,
    IGNORED,
    LEAST_OVERLAP,
    Matches,
    fit_convention,
    match,
)

_LOWEST_SUGGESTION = 0.05
"""Below it nearly every candidate passes, which only a set with little background rewards."""


class Finding(NamedTuple):
    photo: Photo
    found: Detections
    matches: Matches
    located: Matches
    """The matches if classes did not count."""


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
    class_names: tuple[str, ...] = ()
    """The classes that have objects, where there are several and a hit needs the right one."""
    label: str | None = None
    """The one class that these figures are limited to."""
    searched_heights: tuple[float, float] = (0, np.inf)
    """The least and the greatest, in pixels."""

    def recall_at(self, false_alarms: float) -> float:
        """Return the best recall with at most this many false alarms in the whole set."""
        return float(self.recall[self.false_alarms <= false_alarms].max(initial=0))

    def at_threshold(self, threshold: float) -> tuple[float, int]:
        """Return the recall and the number of false alarms."""
        kept = self.thresholds >= threshold
        return float(self.recall[kept].max(initial=0)), int(self.false_alarms[kept].max(initial=0))

    def f1_at(self, threshold: float) -> float:
        """Return F1, the harmonic mean of precision and recall."""
        kept = self._f1[self.thresholds >= threshold]
        return float(kept[-1]) if len(kept) else 0.0

    @property
    def best_f1(self) -> float:
        return float(self._f1.max(initial=0))

    @property
    def _f1(self) -> Array:
        hits = self.recall * self.objects
        return np.asarray(2 * hits / (hits + self.false_alarms + self.objects))

    @property
    def average_precision(self) -> float:
        """The area under precision against recall, interpolated as in Pascal VOC since 2010."""
        hits = self.recall * self.objects
        best_later = np.maximum.accumulate((hits / (hits + self.false_alarms))[::-1])[::-1]
        return float(np.diff(self.recall, prepend=0) @ best_later)

    @cached_property
    def by_class(self) -> dict[str, "Evaluation"]:
        """Empty unless there are several classes."""
        return {
            name: _evaluation(self.model, self.default_threshold, self.findings, name)
            for name in self.class_names
        }

    @property
    def mean_average_precision(self) -> float:
        """The mean over classes, each counting alike however rare."""
        parts = self.by_class.values() or [self]
        return float(np.mean([part.average_precision for part in parts]))

    @property
    def suggested_threshold(self) -> float:
        """The shortest number of 0.05 or more with the best F1, or the default if it is as good."""
        f1 = self._f1[self.thresholds >= _LOWEST_SUGGESTION]
        if f1.max(initial=0) <= self.f1_at(self.default_threshold):
            return self.default_threshold
        kept, dropped = map(float, np.append(self.thresholds, 0)[f1.argmax() :][:2])
        middle = (kept + max(dropped, _LOWEST_SUGGESTION)) / 2
        roundings = (round(middle, digits) for digits in range(2, 12))
        return next((value for value in roundings if dropped < np.float32(value) <= kept), kept)

    def confusions(self, threshold: float) -> Counter[tuple[str, str]]:
        """Count objects whose best detection names another class, by true and by given name."""
        counts: Counter[tuple[str, str]] = Counter()
        for photo, found, _, located in self.findings if self.class_names else ():
            if photo.labels is not None:
                rows = (located.outcomes == HIT) & (found.scores >= threshold)
                true, given = photo.labels[located.objects[rows]], found.labels[rows]
                wrong = true != given
                counts.update(zip(true[wrong].tolist(), given[wrong].tolist(), strict=True))
        return counts

    def weakest_objects(self) -> list[Case]:
        """Return every object, those never found first, then by rising score."""
        cases = []
        for photo, found, matches, _ in self.findings:
            scores = dict(zip(matches.objects.tolist(), found.scores.tolist(), strict=True))
            rows = np.flatnonzero(_counted_objects(photo, self.label)).tolist()
            cases += [Case(photo, photo.boxes[row], scores.get(row, -np.inf)) for row in rows]
        return sorted(cases, key=lambda case: case.score)

    def strongest_false_alarms(self) -> list[Case]:
        """Return every false alarm, by falling score."""
        cases = [
            Case(finding.photo, finding.found.boxes[row], float(finding.found.scores[row]))
            for finding in self.findings
            for row in np.flatnonzero(_counted_outcomes(finding, self.label) == FALSE_ALARM)
        ]
        return sorted(cases, key=lambda case: -case.score)


def score(
    model: str,
    default_threshold: float,
    results: Sequence[tuple[Photo, Detections]],
    least_overlap: float = LEAST_OVERLAP,
    only_labelled_classes: bool = False,
) -> Evaluation:
    """Score any detector's results, having fitted its way of drawing boxes to the set's.

    If the set has any class that the detector knows, whatever the letter case, a hit needs the
    right class. Detections of a class that the set lacks are then false alarms or, with
    `only_labelled_classes`, left out.
    """
    known = {name for _, found in results for name in found.class_names or found.labels.tolist()}
    labelled = sorted(count_classes([photo for photo, _ in results]))
    spelling = {name.casefold(): name for name in labelled}
    by_class = any(name.casefold() in spelling for name in known)

    convention = fit_convention((found.boxes, found.scores, photo) for photo, found in results)
    findings = []
    for photo, found in results:
        boxes = convention.apply(found.boxes)
        matches = located = match(boxes, found.scores, photo, least_overlap)
        if by_class:
            names = [spelling.get(name.casefold(), name) for name in found.labels.tolist()]
            found = replace(found, labels=np.array(names, str))
            matches = match(boxes, found.scores, photo, least_overlap, found.labels)
            if only_labelled_classes:
                matches.outcomes[~np.isin(found.labels, labelled)] = IGNORED
        if photo.is_crop:  # Nothing in a crop is known to be background.
            matches.outcomes[matches.outcomes == FALSE_ALARM] = IGNORED
        findings.append(Finding(photo, found, matches, located))
    whole = _evaluation(model, default_threshold, findings)
    return replace(whole, class_names=tuple(labelled)) if by_class and len(labelled) > 1 else whole


def _evaluation(
    model: str, default_threshold: float, findings: list[Finding], label: str | None = None
) -> Evaluation:
    outcomes = np.concatenate([np.zeros(0), *(_counted_outcomes(f, label) for f in findings)])
    scores = np.concatenate([np.zeros(0, np.float32), *(f.found.scores for f in findings)])
    negated, ranks = np.unique(-scores[outcomes != IGNORED], return_inverse=True)
    hits, false_alarms = (
        np.bincount(ranks[outcomes[outcomes != IGNORED] == kind], minlength=len(negated)).cumsum()
        for kind in (HIT, FALSE_ALARM)
    )
    objects = sum(int(_counted_objects(finding.photo, label).sum()) for finding in findings)
    images = sum(not finding.photo.is_crop for finding in findings)
    curve = -negated, hits / max(objects, 1), false_alarms
    return Evaluation(model, default_threshold, objects, images, *curve, findings, label=label)


def _counted_objects(photo: Photo, label: str | None) -> Array:
    return ~photo.ignored if label is None else ~photo.ignored & (photo.labels == label)


def _counted_outcomes(finding: Finding, label: str | None) -> Array:
    outcomes = finding.matches.outcomes
    return outcomes if label is None else np.where(finding.found.labels == label, outcomes, IGNORED)
