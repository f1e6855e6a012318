"""Examples for the next stage, as the cascade so far would hand them to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.boxes import iou
from haarcade.engine import PRESETS, Query
from haarcade.native.engine import NativeEngine, boxes_of
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.patches import make_grid, make_sampler, patch_size, sample_patches
from haarcade.native.kernels.scan import PEAKS
from haarcade.native.kernels.window import (
    HEIGHT,
    IMAGE,
    MIRROR,
    POSE_SIZE,
    Window,
)
from haarcade.native.model import Cascade
from haarcade.native.pyramid import build_octaves, join_tiles
from haarcade.threads import map_runs, map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.augmentation import MAX_SCENE_PIXELS, Augmenter, area
from haarcade_training.native.objects import Objects, rows_of
from haarcade_training.native.plan import StagePlan
from haarcade_training.native.recipe import Recipe
from haarcade_training.native.scenes import batches

LOOSEST = PRESETS[-1]
"""Each stage learns all that one band of this preset will show it."""
_WAVE = 16
_NEAR_IGNORED = 0.1


class Backgrounds(NamedTuple):
    """Where false alarms are looked for."""

    photos: Sequence[Photo]
    augmenter: Augmenter
    min_size: float
    pixels: float
    """About the most to search, in ever new variations."""


def in_one_band(cascade: Cascade, band: int) -> Cascade:
    """The cascade that treats every size as it does those of this band."""
    rows = [band]
    presets = {
        name: preset._replace(
            levels_per_octave=preset.levels_per_octave[rows],
            rejection=preset.rejection[rows],
            stage_thresholds=preset.stage_thresholds[:, rows],
        )
        for name, preset in cascade.presets.items()
    }
    return replace(cascade, presets=presets, band_heights=())


def clear_of_objects(poses: Floats, scenes: Sequence[Photo], overlap: float) -> Array:
    """Which poses are certainly false alarms."""
    clear = np.zeros(len(poses), bool)
    boxes = boxes_of(poses)
    for scene, rows in zip(scenes, rows_by_image(poses, len(scenes)), strict=True):
        clear[rows] = scene.has_background
        limits = np.where(scene.ignored, _NEAR_IGNORED, overlap)
        step = 10**6 // (len(scene.boxes) + 1) + 1
        for first in range(0, len(rows) if len(scene.boxes) else 0, step):
            some = rows[first : first + step]
            clear[some] &= (iou(boxes[some], scene.boxes) < limits).all(axis=1)
    return clear


def rows_by_image(poses: Floats, images: int) -> list[Array]:
    order = np.argsort(poses[:, IMAGE], kind="stable")
    return np.split(order, np.searchsorted(poses[order, IMAGE], np.arange(1, images)))


def cut_patches(
    octaves: Octaves, poses: Floats, window: Window, threads: int = 1, spare: int = 0
) -> Array:
    """A patch for each pose, followed by room for `spare` more."""
    patches, grid = np.empty((len(poses) + spare, patch_size(window)), np.uint16), make_grid(window)

    def cut(run: slice) -> None:
        sample_patches(octaves, poses[run], window, grid, make_sampler(window), patches[run])

    map_runs(cut, len(poses), 8192, threads)
    return patches


class Miner:
    def __init__(
        self, cascade: Cascade, recipe: Recipe, random: np.random.Generator, threads: int
    ) -> None:
        self.cascade, self.engine = cascade, NativeEngine(in_one_band(cascade, recipe.learned_band))
        self.recipe, self.random, self.threads = recipe, random, threads

    def positives(self, objects: Objects, count: int, weights: Array | None = None) -> Floats:
        """Poses at which the cascade so far delivers objects, well or badly placed."""
        parts, found, scanned = [], 0, 0
        chances = None if weights is None else weights / weights.sum()
        most_scans = count * self.recipe.scans_per_positive
        enough = count * self.recipe.choice
        while found < enough and scanned < most_scans:
            wanted = (enough - found) * scanned / found if found else count / 16
            wanted = min(wanted, most_scans - scanned)
            rows = self.random.choice(len(objects.boxes), int(wanted * 1.05) + 64, p=chances)
            # Each scan has its own sizes, so the same object gives other poses each time.
            shares = self.random.uniform(*self.recipe.scanned_from, len(rows))
            smallest = objects.boxes[rows, 3] * shares
            scan = partial(self._scan_objects, objects, rows, smallest)
            parts += map_runs(scan, len(rows), 256, self.threads)
            found, scanned = sum(map(len, parts)), scanned + len(rows)
        poses = np.concatenate(parts)
        # A few poses of many objects teach more than all poses of a few. Near ones matter most.
        chosen = np.argsort(self.random.exponential(1 / objects.overlaps(poses)))[:count]
        return np.asarray(poses[np.sort(chosen)])

    def _scan_objects(self, objects: Objects, rows: Array, smallest: Array, run: slice) -> Floats:
        # An object may be drawn twice, so each draw is an image of its own.
        octaves = objects.octaves._replace(table=objects.octaves.table[rows[run]])
        span = self.recipe.scanned_span
        tiles = [
            self.engine.tiles(octaves, image, Query(LOOSEST, size, size * span, 0, 1))
            for image, size in enumerate(smallest[run].tolist())
        ]
        found = self.engine.scan(octaves, join_tiles(tiles), LOOSEST)

        def near(candidates: Floats) -> Array:
            poses = candidates[:, :POSE_SIZE].copy()
            poses[:, IMAGE] = rows[run][rows_of(poses)]
            return np.asarray(objects.overlaps(poses) > self.recipe.negative_overlap)

        found = found[near(found)]
        if objects.may_mirror:
            found[:, MIRROR] = np.where(rows_of(found) % 2, -1, 1)
        found = self.engine.refine(octaves, found, LOOSEST)
        poses = found[near(found), :POSE_SIZE]
        poses[:, IMAGE] = rows[run][rows_of(poses)]
        return poses

    def negatives(
        self,
        backgrounds: Backgrounds,
        plan: StagePlan,
        out: Array,
        wanted: int,
        tick: Callable[[], None],
    ) -> int:
        """Fill `out` with the patches of false alarms, if there are enough. Returns how many."""
        one_pass = sum(min(area(photo), MAX_SCENE_PIXELS) for photo in backgrounds.photos)
        # A limit on each photo's share, so that many photos contribute.
        density = len(out) / min(one_pass, backgrounds.pixels) * (1.5 if wanted == PEAKS else 4)
        mine = partial(self._mine, backgrounds, plan, density, wanted)
        jobs, count, searched = self._jobs(backgrounds.photos), 0, 0
        while count < len(out) and searched < backgrounds.pixels:
            tick()
            wave = [next(jobs) for _ in range(_WAVE)]
            searched += sum(min(area(p), MAX_SCENE_PIXELS) + 20_000 for b, _ in wave for p in b)
            for patches in map_threads(mine, wave, self.threads):
                taken = patches[: len(out) - count]
                out[count : count + len(taken)] = taken
                count += len(taken)
        return count

    def _jobs(self, photos: Sequence[Photo]) -> Iterator[tuple[list[Photo], np.random.Generator]]:
        while True:
            for batch in batches(
                [photos[row] for row in self.random.permutation(len(photos))], _WAVE
            ):
                yield batch, self.random.spawn(1)[0]

    def _mine(
        self,
        backgrounds: Backgrounds,
        plan: StagePlan,
        density: float,
        wanted: int,
        job: tuple[list[Photo], np.random.Generator],
    ) -> Array:
        photos, random = job
        low, high = np.log(self.recipe.background_scales)
        scales = np.exp(random.uniform(low, high, len(photos)))
        scenes = [
            backgrounds.augmenter.new_background(*each, random)
            for each in zip(photos, scales, strict=True)
        ]
        octaves = build_octaves([scene.load() for scene in scenes])
        query, parts = Query(LOOSEST, backgrounds.min_size, None, 0, 1), []
        for image, scene in enumerate(scenes):
            seen = self.engine.scan(
                octaves, self.engine.tiles(octaves, image, query), LOOSEST, wanted
            )
            if not self.cascade.stages:
                # Large windows are few, but hold other false alarms than small ones do.
                most = min(len(seen), int(density * area(scene)) + 1)
                seen = seen[np.argsort(random.exponential(1 / seen[:, HEIGHT]))[:most]]
            parts.append(seen)
        poses = self.engine.refine(octaves, np.concatenate(parts), LOOSEST)
        overlap = max(self.recipe.negative_overlap, plan.recipe.near_miss)
        return cut_patches(octaves, poses[clear_of_objects(poses, scenes, overlap)], plan.window)
