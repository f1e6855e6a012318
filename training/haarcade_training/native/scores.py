"""Choosing, on held-out photos, the scores and the default threshold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.engine import PRESETS, PresetName
from haarcade.native.engine import NativeEngine, boxes_of
from haarcade.native.kernels.merge import Merging, merge_candidates
from haarcade.native.kernels.scoring import LIMITS, score_candidates
from haarcade.native.kernels.window import MEAN_SCORE, RIVALRY, SCORE, STAGE_SCORES, SUPPORT
from haarcade.native.model import Cascade
from haarcade.threads import map_threads
from haarcade_training.boosting import Stacking
from haarcade_training.evaluation.matching import FALSE_ALARM, HIT, match
from haarcade_training.native.augmentation import area
from haarcade_training.native.calibration import Calibrator, Sheaf, background_pixels, passing
from haarcade_training.native.mining import rows_by_image

ORDINARY_PHOTO = 200_000
"""Pixels. A smaller scene is scored as if it were part of such a photo."""
_LEAST_TO_FIT = 20
_UNFITTED = 0.5, 0, -25
"""For the mean score, half of which is already near log-odds, the support and rivalry."""


class Rates(NamedTuple):
    hit: float
    false_alarm: float


class Judged(NamedTuple):
    """Merged candidates, with what is known of each."""

    candidates: Floats
    hits: Array
    false: Array


def calibrate_scores(calibrator: Calibrator, cascade: Cascade) -> tuple[Cascade, Rates]:
    """The rates are those of the default preset, at any score."""
    recipe, held_out, threads = calibrator.recipe, calibrator.held_out, calibrator.threads
    objects = sum(scene.object_count for sheaf in held_out for scene in sheaf.scenes)
    pixels, engine = background_pixels(held_out), NativeEngine(cascade)

    def search(preset: PresetName) -> list[Floats]:
        def refined(sheaf: Sheaf) -> Floats:
            found = sheaf.scan(engine, preset, calibrator.min_size)
            return engine.refine(sheaf.octaves, found, preset)

        return map_threads(refined, held_out, threads)

    calibrated, rates = dict(cascade.presets), {}
    windows = pixels * (cascade.front.window.object_height / calibrator.min_size) ** 2 / 2
    for name in PRESETS:
        pairs = zip(search(name), held_out, strict=True)
        judged = [_judge(*pair, recipe.merging, recipe.hit_overlap) for pair in pairs]
        candidates, hits, false = map(np.concatenate, zip(*judged, strict=True))
        blend = fit_blend(candidates[hits | false], hits[hits | false])
        blend[-2] = min(blend[-2], -recipe.least_rivalry)
        parts = zip(judged, held_out, strict=True)
        chances = np.concatenate([_chances(j.candidates, s, blend, cascade) for j, s in parts])
        if cascade.size_range:
            threshold = best_f1_threshold(chances, hits, false, objects, recipe.f1_slack)
        else:  # Where false alarms are rare at any score, keep only what is likelier right.
            allowed = recipe.false_alarms * pixels / 1e6
            threshold = min(max(passing(chances[false], allowed, 0) + 1e-4, 0.5), 0.999)
        calibrated[name] = calibrated[name]._replace(blend=blend, threshold=threshold)
        rates[name] = Rates(int(hits.sum()) / max(objects, 1), int(false.sum()) / max(windows, 1))
    return replace(cascade, presets=calibrated, merging=recipe.merging), rates["default"]


def _judge(found: Floats, sheaf: Sheaf, merging: Merging, overlap: float) -> Judged:
    merged = merge_candidates(found, merging)
    hits, false = np.zeros((2, len(merged)), bool)
    for scene, rows in zip(sheaf.scenes, rows_by_image(merged, len(sheaf.scenes)), strict=True):
        if len(rows):
            boxes, scores = boxes_of(merged[rows]), merged[rows, SCORE]
            outcomes = match(boxes, scores, scene, overlap).outcomes
            hits[rows], false[rows] = (
                outcomes == HIT,
                (outcomes == FALSE_ALARM) & scene.has_background,
            )
    return Judged(merged, hits, false)


def _chances(candidates: Floats, sheaf: Sheaf, blend: Floats, cascade: Cascade) -> Floats:
    limits = np.zeros(len(sheaf.scenes), LIMITS)
    limits["area"] = [max(area(scene), ORDINARY_PHOTO) for scene in sheaf.scenes]
    return score_candidates(candidates, blend, cascade.scoring, limits)


def fit_blend(candidates: Floats, hits: Array) -> Floats:
    """The weights that `score_candidates` takes."""
    scores, support = candidates[:, STAGE_SCORES:], np.log(candidates[:, SUPPORT])
    evidence = np.column_stack([scores, candidates[:, MEAN_SCORE], support, candidates[:, RIVALRY]])
    blend = np.zeros(evidence.shape[1] + 1, np.float32)
    fewest = min(hits.sum(), (~hits).sum())
    if fewest < _LEAST_TO_FIT:
        blend[-4:-1] = _UNFITTED
        return blend
    # A weight for every stage needs many examples, or it learns their accidents.
    columns = np.arange(evidence.shape[1])[0 if fewest > 50 * _LEAST_TO_FIT else -3 :]
    # The ridge pulls every weight alike, and rivalry's is by far the largest.
    units = np.where(columns == columns[-1], -_UNFITTED[-1], 1)
    stacking = Stacking(logistic=True, ridge=5).fit(evidence[:, columns] * units, hits)
    blend[columns], blend[-1] = stacking.weights_ * units, stacking.intercept_
    return blend


def _f1_curve(scores: Array, hits: Array, false: Array, objects: int) -> tuple[Array, Array]:
    """The scores, best first, and the F1 of keeping each and all before it."""
    order = np.argsort(-scores, kind="stable")
    found = hits[order].cumsum()
    return scores[order], 2 * found / np.maximum(found + false[order].cumsum() + objects, 1)


def best_f1_threshold(
    chances: Array, hits: Array, false: Array, objects: int, slack: float
) -> float:
    """One from the upper part of the thresholds that come close to the best F1.

    A few held-out photos lack the false alarms that others have, so err high. For true chances the
    best is half of that F1 (Lipton, Elkan and Naryanaswamy), so go no lower without cause.
    """
    if not hits.any():
        return 0.5
    ordered, f1 = _f1_curve(chances, hits, false, objects)
    good = np.flatnonzero(f1 >= f1.max() - slack)
    ends = np.append(ordered, 0)[[good[0], good[-1] + 1]].clip(0.03, 0.97)
    upper = 1 / (1 + np.exp(np.average(np.log(1 / ends - 1), weights=(2, 1))))
    return float(max(upper, min(f1.max() / 2, ends[0])))
