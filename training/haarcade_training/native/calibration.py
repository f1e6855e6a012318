"""Setting each preset's thresholds and probabilities on held-out photos.

A threshold is as high as it must be to meet the preset's budget of survivors, unless that would
lose more objects than the preset allows. An object counts as kept while any of its windows is.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.boxes import iou
from haarcade.native.engine import Candidates, NativeEngine, boxes_of, probabilities, weigh
from haarcade.native.kernels.patches import Octaves
from haarcade.native.kernels.scan import TREES_A_CHECK
from haarcade.native.kernels.stage import predict
from haarcade.native.kernels.window import HEIGHT, X, Y
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import Cascade, Forest, Preset, Stage, evidence_size
from haarcade.native.pyramid import build_octaves
from haarcade.threads import map_threads
from haarcade_training.boosting import Stacking
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.matching import FALSE_ALARM, HIT, match
from haarcade_training.native.mining import clear_of_objects, in_runs, min_size_for, rows_by_image
from haarcade_training.native.objects import Objects
from haarcade_training.native.scenes import MAX_SCENE_PIXELS, area, batches, restaged

ORDINARY_PHOTO = 200_000
FALSE_ALARMS_A_PHOTO = 1 / 20
_MOST_PIXELS = 80_000_000
_LOWEST = -(2**30)


class Budget(NamedTuple):
    levels_per_octave: int
    front_share: float
    """Of background windows, those that pass the whole front."""
    haste: float
    """After a share s of the front's trees, `front_share` / s^haste of them are left."""
    front_loss: float
    survivors: tuple[float, ...]
    """False alarms in a megapixel, after each stage. The preset stops where these do."""
    stage_loss: float


BUDGETS = {
    "fast": Budget(2, 0.0024, 0.8, 0.25, (110, 15), 0.05),
    "default": Budget(3, 0.009, 0.68, 0.12, (460, 115, 48, 18), 0.035),
    "thorough": Budget(4, 0.035, 0.65, 0.06, (1800, 500, 180, 90, 40), 0.015),
}


class Batch(NamedTuple):
    scenes: list[Photo]
    octaves: Octaves


class Rates(NamedTuple):
    hit: float
    false_alarm: float


def stage_scenes(
    photos: Sequence[Photo], aspect: float, least_objects: int, random: np.random.Generator
) -> list[Batch]:
    """The photos at a size at which their objects are searched for; varied copies if too few."""
    photos = [photos[row] for row in random.permutation(len(photos))]
    copies = -(-least_objects // max(sum(photo.object_count for photo in photos), 1))
    scenes, spent = [], [0, 0]
    for copy in range(min(copies, 50)):
        for photo in photos:
            scale = 1.0
            if photo.object_count:
                height = float(np.median(photo.boxes[~photo.ignored, 3])) / min_size_for(aspect)
                scale = min(max(height, 1.3), 4) / height
            kind = bool(photo.object_count)
            if spent[kind] < _MOST_PIXELS * min(least_objects / 3000, 1):
                scale *= np.exp(random.uniform(-0.2, 0.2)) if copy else 1
                scenes.append(restaged(photo, scale, random if copy else None, upright=True))
                spent[kind] += min(area(scenes[-1]), MAX_SCENE_PIXELS)
    return [Batch(run, build_octaves([s.load() for s in run])) for run in batches(scenes, 8)]


def open_presets(front: Stage, stages: tuple[Stage, ...]) -> dict[str, Preset]:
    """Presets that reject nothing."""
    rejection = np.full(len(front.views[0].features) // TREES_A_CHECK, _LOWEST, np.int32)
    gates = np.full(len(stages), -1e6, np.float32)
    blend = np.zeros(evidence_size(stages) + 1, np.float32)
    return {
        name: Preset(budget.levels_per_octave, rejection, gates, blend, 0.5)
        for name, budget in BUDGETS.items()
    }


def calibrate_front(
    cascade: Cascade,
    whole_front: int,
    objects: Objects,
    held_out: Sequence[Batch],
    random: np.random.Generator,
    threads: int,
) -> Cascade:
    """Set the rejection thresholds of a front that will have `whole_front` trees in the end."""
    window, forest = cascade.front.window, cascade.front.views[0]
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    checks = len(forest.features) // TREES_A_CHECK
    pieces = zip(np.split(forest.features, checks), np.split(forest.leaves, checks), strict=True)
    each_check = lay_out_forests(window, [Forest(*piece, one, zero) for piece in pieces])

    def traces(octaves: Octaves, poses: Floats) -> Array:
        return predict(octaves, poses, each_check).cumsum(axis=1)

    search = NativeEngine(replace(cascade, presets=open_presets(cascade.front, cascade.stages)))
    sampled = [batch for batch in held_out if any(s.has_background for s in batch.scenes)]
    sampled = sampled[:: max(len(sampled) // 12, 1)]

    def background_traces(job: tuple[Batch, np.random.Generator]) -> Array:
        poses = _scan(search, job[0], "fast", peaks=False).poses
        poses = poses[job[1].integers(len(poses), size=min(len(poses), 100_000 // len(sampled)))]
        return traces(job[0].octaves, poses[clear_of_objects(poses, job[0].scenes)])

    jobs = list(zip(sampled, random.spawn(len(sampled)), strict=True))
    background = np.concatenate(map_threads(background_traces, jobs, threads))
    presets = {}
    for name, budget in BUDGETS.items():
        poses = _lattice(objects, cascade, budget.levels_per_octave, random)
        kept = in_runs(lambda run: traces(objects.octaves, run), poses, threads)
        kept = kept.reshape(len(objects.boxes), -1, checks)
        rejection = _rejection(background, kept, budget, whole_front)
        presets[name] = cascade.presets[name]._replace(rejection=rejection)
    return replace(cascade, presets=presets)


def _lattice(
    objects: Objects, cascade: Cascade, levels: int, random: np.random.Generator
) -> Floats:
    """For each object, the 18 windows nearest to it in a scan of random phase."""
    count = len(objects.boxes)
    poses = objects.glimpses(np.arange(count), cascade.aspect, 0, 0, random).repeat(18, axis=0)
    steps = np.tile(np.indices((2, 3, 3)).reshape(3, -1).T, (count, 1)) - [1, 1.5, 1.5]
    steps += random.random((count, 3)).repeat(18, axis=0)
    poses[:, HEIGHT] *= 2 ** (steps[:, 0] / levels)
    poses[:, [X, Y]] += (
        steps[:, 1:] * poses[:, HEIGHT, None] * 2 / cascade.front.window.object_height
    )
    return poses


def _rejection(background: Array, objects: Array, budget: Budget, whole_front: int) -> Array:
    """`background` is [window, check] and `objects` [object, window, check], as running sums."""
    rejection = np.full(objects.shape[2], _LOWEST, np.int32)
    left, alive = np.ones(len(background), bool), np.ones(objects.shape[:2], bool)
    for check in range(len(rejection)):
        done = (check + 1) * TREES_A_CHECK / whole_front
        allowed = int(budget.front_share / done**budget.haste * len(background))
        best = np.where(alive, objects[..., check], _LOWEST).max(axis=1)
        rejection[check] = min(
            _passing(background[left, check], allowed, _LOWEST),
            np.quantile(best, budget.front_loss * done**0.5, method="lower"),
        )
        left &= background[:, check] >= rejection[check]
        alive &= objects[..., check] >= rejection[check]
    return rejection


def _passing(scores: Array, allowed: int, lowest: float) -> float:
    """A threshold that about `allowed` of the scores reach."""
    return float(np.sort(scores)[-allowed - 1]) if allowed < len(scores) else lowest


def _scan(search: NativeEngine, batch: Batch, preset: str, peaks: bool = True) -> Candidates:
    min_size = min_size_for(search.cascade.aspect)
    return Candidates.join(
        [
            search.scan(search.levels(batch.octaves, image, preset, min_size), image, preset, peaks)
            for image in range(len(batch.scenes))
        ]
    )


def calibrate_stages(
    cascade: Cascade, held_out: Sequence[Batch], threads: int
) -> tuple[Cascade, Rates]:
    """Set gates, blends and default thresholds. The rates are those of the default preset."""
    search = NativeEngine(cascade)
    results = {name: _calibrate(search, name, held_out, threads) for name in BUDGETS}
    presets = {name: preset for name, (preset, _) in results.items()}
    return replace(cascade, presets=presets), results["default"][1]


def _calibrate(
    search: NativeEngine, name: str, held_out: Sequence[Batch], threads: int
) -> tuple[Preset, Rates]:
    budget, cascade = BUDGETS[name], search.cascade
    pixels = sum(area(s) for batch in held_out for s in batch.scenes if s.has_background)
    found = map_threads(lambda batch: _scan(search, batch, name), held_out, threads)
    gates = np.zeros(min(len(cascade.stages), len(budget.survivors)), np.float32)
    for number in range(len(gates)):

        def advance(row: int, number: int = number) -> tuple[Candidates, Array, Array]:
            batch = held_out[row]
            moved = search.advance(batch.octaves, found[row], number, -np.inf)
            return (
                moved,
                moved.scores[clear_of_objects(moved.poses, batch.scenes)],
                _best(moved, batch),
            )

        moved, false, true = zip(*map_threads(advance, range(len(found)), threads), strict=True)
        allowed = int(budget.survivors[number] * pixels / 1e6)
        best = np.concatenate(true)
        gates[number] = min(
            _passing(np.concatenate(false), allowed, -1e6),
            np.quantile(best, budget.stage_loss) if len(best) else -1e6,
        )
        found[:] = [each.take(np.flatnonzero(each.scores >= gates[number])) for each in moved]

    judged = map_threads(lambda row: _judge(found[row], held_out[row]), range(len(found)), threads)
    evidence, hits = map(np.concatenate, zip(*judged, strict=True))
    blend = _blend(evidence, hits)
    chances = probabilities(evidence, blend)
    allowed = int(FALSE_ALARMS_A_PHOTO * pixels / ORDINARY_PHOTO)
    # Where false alarms are rare at any score, still keep only what is likelier right than wrong.
    threshold = min(max(_passing(chances[~hits], allowed, 0) + 1e-4, 0.5), 0.999)
    objects = sum(scene.object_count for batch in held_out for scene in batch.scenes)
    windows = pixels * (cascade.front.window.object_height / min_size_for(cascade.aspect)) ** 2 / 2
    rates = Rates(int(hits.sum()) / max(objects, 1), int((~hits).sum()) / max(windows, 1))
    return cascade.presets[name]._replace(gates=gates, blend=blend, threshold=threshold), rates


def _best(candidates: Candidates, batch: Batch) -> Array:
    """For each object that some candidate found, the best such candidate's score."""
    boxes, best = boxes_of(candidates.poses), [np.zeros(0)]
    groups = rows_by_image(candidates.poses, len(batch.scenes))
    for scene, rows in zip(batch.scenes, groups, strict=True):
        if scene.object_count and len(rows):
            hits = iou(boxes[rows], scene.boxes[~scene.ignored]) > 0.5
            scores = np.where(hits, candidates.scores[rows, None], -np.inf).max(axis=0)
            best.append(scores[hits.any(axis=0)])
    return np.concatenate(best)


def _judge(candidates: Candidates, batch: Batch) -> tuple[Array, Array]:
    """The evidence for each merged detection whose truth is known, and whether it is a hit."""
    poses, evidence = weigh(candidates)
    hits, known = np.zeros((2, len(poses)), bool)
    for scene, rows in zip(batch.scenes, rows_by_image(poses, len(batch.scenes)), strict=True):
        if len(rows):
            outcomes = match(boxes_of(poses[rows]), evidence[rows, -2], scene, 0.4).outcomes
            hits[rows] = outcomes == HIT
            known[rows] = hits[rows] | ((outcomes == FALSE_ALARM) & scene.has_background)
    return evidence[known], hits[known]


def _blend(evidence: Array, hits: Array) -> Floats:
    if min(hits.sum(), (~hits).sum()) < 20:
        # Too few to fit. The running score is already near log-odds.
        return np.eye(1, evidence.shape[1] + 1, evidence.shape[1] - 2, np.float32).ravel()
    stacking = Stacking(logistic=True, ridge=1e-3).fit(evidence, hits)
    return np.append(stacking.weights_, stacking.intercept_).astype(np.float32)
