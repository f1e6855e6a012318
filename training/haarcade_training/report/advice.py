"""An evaluation in words. Text between backticks is something to type."""

import math
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.progress import counted

_GRADES = {0.95: "Very good", 0.85: "Good", 0.6: "Fair", 0: "Poor"}
"""By F1 at the default threshold."""
_CLEAR_GAIN = 0.02
"""In F1. Less may be chance."""
_FLATTERY = 0.05
_POOR_RECALL = 0.8
_POOR_PRECISION = 0.9
_FEW_OBJECTS = 50
_MOST_NAMED = 3


class Advice(NamedTuple):
    verdict: str
    threshold: str
    warnings: list[str]
    remedies: list[str]
    """What data to add."""

    def text(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([self.verdict, self.threshold, *warnings, *self.remedies]).replace("`", "")


def advise(evaluation: Evaluation, where: str = "these images") -> Advice:
    default = evaluation.default_threshold
    if not evaluation.objects:
        alarms = counted(evaluation.at_threshold(default)[1], "false alarm")
        verdict = f"No object is labelled in {where}, so recall is unknown. They give {alarms}."
        return Advice(verdict, f"Keep the default threshold, {default:.4g}.", [], [])
    grade = next(word for least, word in _GRADES.items() if evaluation.f1_at(default) >= least)
    verdict = f"{grade}: in {where}, the model finds {_outcome(evaluation, default)}."
    return Advice(verdict, _threshold(evaluation), _warnings(evaluation), _remedies(evaluation))


def advise_on_training(held_out: Evaluation, test: Evaluation | None) -> Advice:
    """The test part has the last word, since it chose nothing."""
    if test is not None:
        advice = advise(test, "the test images")
        seen, unseen = (each.f1_at(each.default_threshold) for each in (held_out, test))
        if test.objects and seen > unseen + _FLATTERY:
            advice.warnings.append(
                f"The held-out figures flatter the model: F1 is {seen:.2f} there, but "
                f"{unseen:.2f} on the test images. Go by the test images."
            )
        return advice
    advice = advise(held_out, "the held-out images")
    positives = [finding.photo for finding in held_out.findings if finding.photo.object_count]
    if positives and not any(photo.has_background for photo in positives):
        advice.warnings.append(
            "The held-out figures flatter the model: its objects there are crops or made samples, "
            "which are easier than objects in whole photos. Label some real photos, and score it "
            "on them with `haarcade evaluate`."
        )
    return advice


def _outcome(evaluation: Evaluation, threshold: float) -> str:
    recall, false_alarms = evaluation.at_threshold(threshold)
    objects = counted(evaluation.objects, "object")
    found = f"{round(recall * evaluation.objects):,} of {objects} ({_percent(recall)})"
    if not evaluation.images:
        return found
    images = counted(evaluation.images, "image")
    return f"{found}, with {counted(false_alarms, 'false alarm')} in {images}"


def _threshold(evaluation: Evaluation) -> str:
    default, suggested = evaluation.default_threshold, evaluation.suggested_threshold
    # With no background to search, a lower threshold always looks free.
    if not evaluation.images or (
        evaluation.f1_at(suggested) < evaluation.f1_at(default) + _CLEAR_GAIN
    ):
        return (
            f"Keep the default threshold, {default:.4g}. A lower `--threshold` finds more objects, "
            "and a higher one gives fewer false alarms."
        )
    return (
        f"Use a threshold of {suggested:.12g}, not the default {default:.4g}: it finds "
        f"{_outcome(evaluation, suggested)}. Pass `--threshold {suggested:.12g}` to annotate or "
        f"live, or `threshold={suggested:.12g}` to Detector."
    )


def _warnings(evaluation: Evaluation) -> list[str]:
    warnings = []
    recall, _ = evaluation.at_threshold(evaluation.default_threshold)
    if recall < _POOR_RECALL:
        warnings.append(
            f"Recall is poor: the model misses {_percent(1 - recall)} of the objects, and "
            f"{_percent(1 - evaluation.recall.max(initial=0))} at any threshold."
        )
    least, greatest = evaluation.searched_heights
    heights = _heights(evaluation, found=False)
    if small := int((heights < least).sum()):
        warnings.append(
            f"The search began at a height of {least:.0f} pixels, and missed "
            f"{counted(small, 'smaller object')}. Lower `--min-size`."
        )
    if large := int((heights > greatest).sum()):
        warnings.append(
            f"The search ended at a height of {greatest:.0f} pixels, and missed "
            f"{counted(large, 'larger object')}. Raise `--max-size`."
        )
    if evaluation.objects < _FEW_OBJECTS:
        low, high = _wilson_interval(recall, evaluation.objects)
        warnings.append(
            f"With only {counted(evaluation.objects, 'object')} to judge by, the figures may "
            f"flatter: the true recall could be anywhere from {low:.0%} to {high:.0%}."
        )
    if not evaluation.images:
        warnings.append("Crops show no false alarms, so those are unknown. Add some backgrounds.")
    return warnings


def _remedies(evaluation: Evaluation) -> list[str]:
    """Judged at the better threshold, since data should mend only what a threshold cannot."""
    remedies = []
    threshold = evaluation.suggested_threshold
    recall, false_alarms = evaluation.at_threshold(threshold)
    if recall < 0.95:
        missed, found = (_heights(evaluation, found) for found in (False, True))
        remedy = "To find more, label more photos like those with misses."
        if len(missed) >= 3 and len(found) and np.median(missed) < 0.7 * np.median(found):
            remedy += (
                f" The missed objects are small: typically {np.median(missed):.0f} pixels high, "
                f"against {np.median(found):.0f} for the found ones."
            )
        remedies.append(remedy)
    if false_alarms > (1 - _POOR_PRECISION) * (false_alarms + recall * evaluation.objects):
        remedies.append(
            "For fewer false alarms, first label any that are real objects. Then add backgrounds "
            "like the rest: `haarcade evaluate` saves them with `--false-alarms FOLDER`."
        )
    precisions = {name: part.average_precision for name, part in evaluation.by_class.items()}
    if weak := sorted((n for n in precisions if precisions[n] < 0.9), key=precisions.__getitem__):
        remedies.append(f"Add examples of the weakest classes: {', '.join(weak[:_MOST_NAMED])}.")
    if confusions := evaluation.confusions(threshold).most_common(_MOST_NAMED):
        pairs = "; ".join(f"{true} for {given} ({count:,})" for (true, given), count in confusions)
        remedies.append(f"It takes {pairs}. Check those labels, and add examples of both.")
    return remedies


def _heights(evaluation: Evaluation, found: bool) -> Array:
    """Of the objects in whole photos that are found, or missed, at the default threshold."""
    cases = (case for case in evaluation.weakest_objects() if not case.photo.is_crop)
    return np.array([c.box[3] for c in cases if (c.score >= evaluation.default_threshold) == found])


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The range that holds the true share 19 times in 20."""
    weight = 1.96**2 / count
    middle = share + weight / 2
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return abs(middle - reach) / (1 + weight), (middle + reach) / (1 + weight)
