"""Setting each preset's thresholds on held-out photos.

A threshold is as high as it must be to meet the preset's budget of survivors, unless that would
lose more objects than the preset allows. An object counts as kept while any of its windows is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.boxes import iou
from haarcade.engine import PRESETS, PresetName, Query
from haarcade.native.engine import NativeEngine, boxes_of
from haarcade.native.kernels.merge import merge_candidates
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.scan import PEAKS, SURVIVORS, TREES_A_CHECK
from haarcade.native.kernels.window import HEIGHT, SCORE, X, Y
from haarcade.native.model import Cascade, Forest, Preset, Stage, blend_size
from haarcade.native.predictor import Predictor
from haarcade.native.pyramid import build_octaves, join_tiles
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.augmentation import Augmenter, area, transformed
from haarcade_training.native.mining import LOOSEST, clear_of_objects, in_one_band, rows_by_image
from haarcade_training.native.objects import Objects
from haarcade_training.native.plan import Plan
from haarcade_training.native.recipe import Recipe
from haarcade_training.native.scenes import batches

_PIXELS_AN_OBJECT = 27_000
_BACKGROUND_WINDOWS = 100_000
_LOWEST_SUM, _LOWEST_SCORE = -(2**30), -1e6


class Sheaf(NamedTuple):
    """Scenes that share one pyramid, so that their candidates fill lanes together."""

    scenes: list[Photo]
    octaves: Octaves

    def scan(
        self, engine: NativeEngine, preset: PresetName, min_size: float, wanted: int = PEAKS
    ) -> Floats:
        query = Query(preset, min_size, None, 0, 1)
        tiles = [engine.tiles(self.octaves, image, query) for image in range(len(self.scenes))]
        return engine.scan(self.octaves, join_tiles(tiles), preset, wanted)


def held_out_scenes(
    photos: Sequence[Photo],
    plan: Plan,
    augmenter: Augmenter,
    objects: int,
    random: np.random.Generator,
) -> list[Sheaf]:
    """The photos at a size at which their objects are searched for; varied copies if too few."""
    photos = [photos[row] for row in random.permutation(len(photos))]
    copies = -(-objects // max(sum(photo.object_count for photo in photos), 1))
    scenes, spent = [], [0, 0]
    for copy in range(min(copies, 50)):
        for photo in photos:
            scale, kind = 1.0, bool(photo.object_count)
            if kind and not plan.size_range:
                height = float(np.median(photo.boxes[~photo.ignored, 3])) / plan.min_size
                scale = min(max(height, 1.1), 4) / height
            if spent[kind] < _PIXELS_AN_OBJECT * objects:
                if copy:
                    scale *= np.exp(random.uniform(-0.15, 0.15))
                    scenes.append(augmenter.same_scene(photo, scale, random))
                else:
                    scenes.append(transformed(photo, scale, 1, 0, cv2.BORDER_REPLICATE))
                spent[kind] += area(scenes[-1])
    return [Sheaf(run, build_octaves([s.load() for s in run])) for run in batches(scenes, 8)]


def background_pixels(held_out: Sequence[Sheaf]) -> int:
    return sum(area(scene) for sheaf in held_out for scene in sheaf.scenes if scene.has_background)


def open_presets(
    front: Stage, stages: tuple[Stage, ...], recipe: Recipe, bands: int
) -> dict[str, Preset]:
    """Presets that reject nothing."""
    checks = len(front.views[0].features) // TREES_A_CHECK
    return {
        name: Preset(
            np.array(tradeoff.levels_per_octave[:bands], np.int32),
            np.full((bands, checks), _LOWEST_SUM, np.int32),
            np.full((len(stages), bands), _LOWEST_SCORE, np.float32),
            np.zeros(blend_size(stages), np.float32),
            0.5,
        )
        for name, tradeoff in zip(PRESETS, recipe.presets, strict=True)
    }


def with_stages(cascade: Cascade, stages: tuple[Stage, ...], recipe: Recipe) -> Cascade:
    """The cascade with these stages, which reject nothing until they are calibrated."""
    opened = open_presets(cascade.front, stages, recipe, len(cascade.band_heights) + 1)
    presets = {
        name: preset._replace(rejection=cascade.presets[name].rejection)
        for name, preset in opened.items()
    }
    return replace(cascade, stages=stages, presets=presets)


def passing(scores: Array, allowed: float, lowest: float) -> float:
    """A threshold that about `allowed` of the scores reach."""
    return float(np.sort(scores)[-int(allowed) - 1]) if allowed < len(scores) else lowest


@dataclass(frozen=True)
class Calibrator:
    recipe: Recipe
    held_out: Sequence[Sheaf]
    min_size: float
    threads: int

    def front(self, objects: Objects, seed: int, cascade: Cascade) -> Cascade:
        """Set the rejection thresholds of a front that is whole, or still growing."""
        window, forest = cascade.front.window, cascade.front.views[0]
        checks, bands = len(forest.features) // TREES_A_CHECK, len(cascade.band_heights) + 1
        one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
        parts = zip(np.split(forest.features, checks), np.split(forest.leaves, checks), strict=True)
        each_check = Predictor((window, [Forest(*part, one, zero) for part in parts]))
        opened = open_presets(cascade.front, cascade.stages, self.recipe, bands)
        engine = NativeEngine(
            in_one_band(replace(cascade, presets=opened), self.recipe.learned_band)
        )
        sampled = [sheaf for sheaf in self.held_out if background_pixels([sheaf])]
        sampled = sampled[:: max(len(sampled) // 12, 1)]

        def background_sums(job: tuple[Sheaf, np.random.Generator]) -> Array:
            sheaf, own = job
            poses = sheaf.scan(engine, PRESETS[0], self.min_size, SURVIVORS)
            poses = poses[own.permutation(len(poses))[: _BACKGROUND_WINDOWS // len(sampled)]]
            poses = poses[clear_of_objects(poses, sheaf.scenes, self.recipe.negative_overlap)]
            return each_check(sheaf.octaves, poses).cumsum(axis=1)

        jobs = list(zip(sampled, np.random.default_rng([seed, 3]).spawn(len(sampled)), strict=True))
        background = np.concatenate(map_threads(background_sums, jobs, self.threads))
        kept = {}
        for levels in sorted({n for each in self.recipe.presets for n in each.levels_per_octave}):
            poses = _nearest_windows(objects, cascade, levels, np.random.default_rng([seed, 4]))
            sums = each_check(objects.octaves, poses, self.threads).cumsum(axis=1)
            kept[levels] = sums.reshape(len(objects.boxes), -1, checks)
        presets = dict(cascade.presets)
        for name, tradeoff in zip(PRESETS, self.recipe.presets, strict=True):
            pairs = list(zip(tradeoff.levels_per_octave, tradeoff.leniency, strict=True))[:bands]
            rows = [rejection(background, kept[n], leniency, self.recipe) for n, leniency in pairs]
            presets[name] = cascade.presets[name]._replace(rejection=np.array(rows))
        return replace(cascade, presets=presets)

    def stages(self, cascade: Cascade) -> Cascade:
        """Set the stages' thresholds, all by what reaches each stage in the loosest preset."""
        recipe, held_out, bands = self.recipe, self.held_out, len(cascade.band_heights) + 1
        opened = with_stages(cascade, cascade.stages, recipe)
        engine = NativeEngine(in_one_band(opened, recipe.learned_band))
        megapixels = background_pixels(held_out) / 1e6
        leniencies = np.array([tradeoff.leniency[:bands] for tradeoff in recipe.presets])
        thresholds = np.zeros((len(PRESETS), len(cascade.stages), bands), np.float32)
        found = map_threads(
            lambda s: s.scan(engine, LOOSEST, self.min_size), held_out, self.threads
        )
        for number, stage in enumerate(cascade.stages):

            def advance(row: int, number: int = number, stage: Stage = stage) -> list[Array]:
                sheaf = held_out[row]
                moved = engine.advance(sheaf.octaves, found[row], LOOSEST, number)
                thinned = merge_candidates(moved, stage.thinning) if stage.thinning else moved
                clear = clear_of_objects(thinned, sheaf.scenes, recipe.negative_overlap)
                return [thinned, thinned[clear, SCORE], _best_scores(thinned, sheaf.scenes)]

            moved, *scores = zip(
                *map_threads(advance, range(len(found)), self.threads), strict=True
            )
            false, best = map(np.concatenate, scores)
            survivors = recipe.stages[min(number, len(recipe.stages) - 1)].survivors * megapixels
            if number == recipe.early_stages:
                leniencies = leniencies.clip([[each.late_leniency] for each in recipe.presets])
            for (preset, band), leniency in np.ndenumerate(leniencies):
                loss = min(recipe.stage_loss / leniency, 1)
                thresholds[preset, number, band] = min(
                    passing(false, survivors * leniency, _LOWEST_SCORE),
                    np.quantile(best, loss) if len(best) else _LOWEST_SCORE,
                )
            least = thresholds[-1, number, recipe.learned_band]
            found[:] = [each[each[:, SCORE] >= least] for each in moved]
        presets: dict[str, Preset] = {
            name: cascade.presets[name]._replace(stage_thresholds=rows[: tradeoff.stages])
            for name, tradeoff, rows in zip(PRESETS, recipe.presets, thresholds, strict=True)
        }
        return replace(cascade, presets=presets)


def _nearest_windows(
    objects: Objects, cascade: Cascade, levels: int, random: np.random.Generator
) -> Floats:
    """For each object, the 18 windows nearest to it in a scan of random phase."""
    count = len(objects.boxes)
    poses = objects.jittered_poses(np.arange(count), cascade.aspect, (0, 0), random).repeat(18, 0)
    steps = np.tile(np.indices((2, 3, 3)).reshape(3, -1).T, (count, 1)) - [1, 1.5, 1.5]
    steps += random.random((count, 3)).repeat(18, axis=0)
    poses[:, HEIGHT] *= 2 ** (steps[:, 0] / levels)
    poses[:, [X, Y]] += steps[:, 1:] * poses[:, [HEIGHT]] * 2 / cascade.front.window.object_height
    return poses


def rejection(background: Array, objects: Array, leniency: float, recipe: Recipe) -> Array:
    """`background` is [window, check] and `objects` [object, window, check], as running sums."""
    thresholds = np.full(objects.shape[2], _LOWEST_SUM, np.int32)
    left, alive = np.ones(len(background), bool), np.ones(objects.shape[:2], bool)
    for check in range(len(thresholds)):
        done = min((check + 1) * TREES_A_CHECK / recipe.front.trees, 1)
        share = recipe.front_survivors * leniency / done**recipe.haste
        best = np.where(alive, objects[..., check], _LOWEST_SUM).max(axis=1)
        thresholds[check] = min(
            passing(background[left, check], share / (1 + share) * len(background), _LOWEST_SUM),
            np.quantile(best, min(recipe.front_loss / leniency, 1) * done**0.5, method="lower"),
        )
        left &= background[:, check] >= thresholds[check]
        alive &= objects[..., check] >= thresholds[check]
    return thresholds


def _best_scores(candidates: Floats, scenes: Sequence[Photo]) -> Array:
    """For each object that some candidate found, the best such candidate's score."""
    boxes, best = boxes_of(candidates), [np.zeros(0)]
    for scene, rows in zip(scenes, rows_by_image(candidates, len(scenes)), strict=True):
        if scene.object_count and len(rows):
            hits = iou(boxes[rows], scene.boxes[~scene.ignored]) > 0.5
            scores = np.where(hits, candidates[rows, SCORE, None], -np.inf).max(axis=0)
            best.append(scores[hits.any(axis=0)])
    return np.concatenate(best)
