"""Examples for the next stage, as the cascade so far would hand them to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.boxes import iou
from haarcade.native.engine import Candidates, NativeEngine, boxes_of
from haarcade.native.kernels.patches import Octaves
from haarcade.native.kernels.stage import predict
from haarcade.native.kernels.window import HEIGHT, IMAGE, Window, X, Y
from haarcade.native.layout import lay_out_forests
from haarcade.native.pyramid import build_octaves
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.kernels import cut_patches
from haarcade_training.native.objects import Objects
from haarcade_training.native.scenes import MAX_SCENE_PIXELS, area, batches, restaged

PRESET = "thorough"
"""The loosest, so that each stage learns all that any preset will show it."""
SEARCHED_SIDE = 21
"""Of a square with the smallest searched object's area."""
_WAVE = 16
_TRIES = 3
_FRAMED, _FRAMED_KEPT = 1.15, 0.12
_UNBOUNDED = np.array([0, 0, np.inf, np.inf], np.float32)


def backgrounds_among(photos: Sequence[Photo]) -> list[Photo]:
    """The photos worth searching for false alarms: not the many that are little but an object."""
    usable = [photo for photo in photos if photo.has_background]
    free = np.array([area(p) - 3 * p.boxes[:, 2:].prod(axis=1).sum() for p in usable]).clip(1)
    order = np.argsort(-free, kind="stable")
    before = np.cumsum(free[order]) - free[order]
    chosen = set(order[before < 0.97 * free.sum()].tolist())
    return [photo for row, photo in enumerate(usable) if row in chosen or not len(photo.boxes)]


def min_size_for(aspect: float) -> float:
    return float(SEARCHED_SIDE / aspect**0.5)


def clear_of_objects(poses: Floats, scenes: Sequence[Photo]) -> Array:
    """Which poses are certainly false alarms."""
    clear = np.zeros(len(poses), bool)
    boxes = boxes_of(poses)
    for scene, rows in zip(scenes, rows_by_image(poses, len(scenes)), strict=True):
        clear[rows] = scene.has_background
        if len(scene.boxes) and len(rows):
            limits = np.where(scene.ignored, 0.1, 0.25)
            clear[rows] &= (iou(boxes[rows], scene.boxes) < limits).all(axis=1)
    return clear


def rows_by_image(poses: Floats, images: int) -> list[Array]:
    order = np.argsort(poses[:, IMAGE], kind="stable")
    return np.split(order, np.searchsorted(poses[order, IMAGE], np.arange(1, images)))


def in_runs(work: Callable[[Array], Array], poses: Floats, threads: int) -> Array:
    runs = [poses[start : start + 4096] for start in range(0, max(len(poses), 1), 4096)]
    return np.concatenate(map_threads(work, runs, threads))


def patches_at(octaves: Octaves, window: Window, poses: Floats) -> Array:
    return cut_patches(octaves, poses, np.tile(_UNBOUNDED, (len(poses), 1)), window)


@dataclass
class Miner:
    search: NativeEngine
    objects: Objects
    backgrounds: Sequence[Photo]
    random: np.random.Generator
    threads: int

    def positives(self, count: int, weights: Array | None = None) -> Floats:
        """Poses at which the cascade so far delivers objects, with none left out by the front."""
        cascade, octaves = self.search.cascade, self.objects.octaves
        chances = None if weights is None else weights / weights.sum()
        rows = self.random.choice(len(self.objects.boxes), count, p=chances).repeat(_TRIES)
        tries = self.objects.glimpses(rows, cascade.aspect, 0.1, 0.19, self.random)
        # The tries of one object differ only in place, as the windows around a peak do.
        tries[:, 2:] = tries[::_TRIES, 2:].repeat(_TRIES, axis=0)
        front = lay_out_forests(cascade.front.window, cascade.front.views)

        def deliver(run: Floats) -> Floats:
            scores = predict(octaves, run, front)[:, 0]
            best = np.arange(0, len(run), _TRIES) + scores.reshape(-1, _TRIES).argmax(axis=1)
            candidates = self.search.enter(run[best], scores[best])
            return self.search.refine(octaves, candidates, PRESET).poses

        grouped = tries.reshape(count, -1)
        poses = in_runs(lambda run: deliver(run.reshape(-1, tries.shape[1])), grouped, self.threads)
        moves = self.objects.moves(poses)
        near = (np.abs(moves[:, :2]).max(axis=1) < 0.3) & (np.abs(moves[:, 3]) < 0.45)
        return np.asarray(poses[near])

    def negatives(
        self,
        window: Window,
        out: Array,
        pixels: float,
        peaks: bool,
        report: Callable[[float], None],
    ) -> int:
        """Fill `out` with false alarms, searching at most about `pixels`. Returns their count."""
        one_pass = sum(min(area(photo), MAX_SCENE_PIXELS) for photo in self.backgrounds)
        # A limit on each photo's share, so that many photos contribute.
        density = len(out) / min(one_pass, pixels) * (1.5 if peaks else 4)
        mine = partial(self._mine, window, density, peaks, self.objects.extents())
        jobs, count, searched = self._jobs(), 0, 0
        while count < len(out) and searched < pixels:
            report(max(count / len(out), searched / pixels))
            wave = [next(jobs) for _ in range(_WAVE)]
            searched += sum(min(area(p), MAX_SCENE_PIXELS) + 20_000 for b, _ in wave for p in b)
            for patches in map_threads(mine, wave, self.threads):
                taken = patches[: len(out) - count]
                out[count : count + len(taken)] = taken
                count += len(taken)
        return count

    def _jobs(self) -> Iterator[tuple[list[Photo], np.random.Generator]]:
        while True:
            order = self.random.permutation(len(self.backgrounds))
            for batch in batches([self.backgrounds[row] for row in order], _WAVE):
                yield batch, self.random.spawn(1)[0]

    def _mine(
        self,
        window: Window,
        density: float,
        peaks: bool,
        extents: Array,
        job: tuple[list[Photo], np.random.Generator],
    ) -> Array:
        photos, random = job
        search, min_size = self.search, min_size_for(self.search.cascade.aspect)
        scenes = [restaged(photo, np.exp(random.uniform(-0.3, 0.4)), random) for photo in photos]
        octaves = build_octaves([scene.load() for scene in scenes])
        found = []
        for image, scene in enumerate(scenes):
            seen = search.scan(
                search.levels(octaves, image, PRESET, min_size), image, PRESET, peaks
            )
            if not search.cascade.stages:
                most = min(len(seen.poses), int(density * area(scene)) + 1)
                seen = seen.take(random.choice(len(seen.poses), most, replace=False))
            found.append(seen)
        poses = search.refine(octaves, Candidates.join(found), PRESET).poses
        poses = poses[clear_of_objects(poses, scenes)]
        # Many objects come tightly cropped. Unless negatives do too, an edge means "object".
        reach = extents[random.integers(len(extents), size=len(poses))]
        # Only a picture that is itself a crop ends on every side, and crops do tend to be objects.
        framed = (np.abs(reach[:, 2:] - reach[:, :2]) < _FRAMED).all(axis=1)
        reach[framed & (random.random(len(poses)) > _FRAMED_KEPT)] = (
            -np.inf,
            -np.inf,
            np.inf,
            np.inf,
        )
        bounds = poses[:, [X, Y, X, Y]] + reach * poses[:, HEIGHT, None]
        return cut_patches(octaves, poses, np.ascontiguousarray(bounds, np.float32), window)
