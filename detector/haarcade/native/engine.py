"""One image's way through a cascade: scan, refine, merge, score, place the points."""

from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.detections import Detections
from haarcade.engine import SIZE_TOLERANCE, Description, Query
from haarcade.native.kernels.merge import merge
from haarcade.native.kernels.patches import Octaves
from haarcade.native.kernels.scan import scan_tiles
from haarcade.native.kernels.stage import apply_moves
from haarcade.native.kernels.window import HEIGHT, IMAGE, MIRROR, POSE_SIZE, WIDTH, X, Y
from haarcade.native.landmarks import PointFinder
from haarcade.native.layout import lay_out_front
from haarcade.native.model import Cascade, evidence_size
from haarcade.native.predictor import Predictor
from haarcade.native.pyramid import Levels, build_levels, build_octaves, object_heights
from haarcade.threads import map_threads

CARRY = 0.5
"""The share of its running score that a candidate takes into the next stage."""
_WINDOWS_PER_JOB = 400_000
_LEAST_WINDOWS_PER_JOB = 8_000
_LARGEST_OBJECT = 1.3


class Candidates(NamedTuple):
    poses: Floats
    scores: Floats
    """The running score."""
    marks: Floats
    """The front's score, then that of every view of every stage."""

    def take(self, rows: Array) -> "Candidates":
        return Candidates(*(array.take(rows, axis=0) for array in self))

    @staticmethod
    def join(parts: "list[Candidates]") -> "Candidates":
        if len(parts) == 1:
            return parts[0]
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


class NativeEngine:
    """Runs a native cascade. It holds nothing that changes, so threads may share it."""

    def __init__(self, cascade: Cascade, class_name: str = "object") -> None:
        self.cascade = cascade
        count = len(cascade.landmarker.close_ups) if cascade.landmarker else 0
        names = tuple(f"point_{number + 1}" for number in range(count))
        if class_name == "face":
            names = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
        self.description = Description((class_name,), names)
        self._fronts = {
            name: lay_out_front(cascade.front, preset.rejection)
            for name, preset in cascade.presets.items()
        }
        self._stages = [Predictor(stage) for stage in cascade.stages]
        self._find_points = PointFinder(cascade.landmarker) if cascade.landmarker else None

    def default_threshold(self, preset: str) -> float:
        return self.cascade.presets[preset].threshold

    def find(self, image: Pixels, query: Query) -> Detections:
        preset, min_size, max_size, threshold, threads = query
        octaves = build_octaves([image])
        levels = self.levels(octaves, 0, preset, min_size, max_size, threads)
        parts = map_threads(
            lambda part: self.scan(part, 0, preset), _share_out(levels, threads), threads
        )
        del levels
        poses, evidence = weigh(self.refine(octaves, Candidates.join(parts), preset, threads))
        scores = probabilities(evidence, self.cascade.presets[preset].blend)
        heights = poses[:, HEIGHT]
        wanted = (scores >= threshold) & (heights >= min_size / SIZE_TOLERANCE)
        if max_size is not None:
            wanted &= heights <= max_size * SIZE_TOLERANCE
        order = np.argsort(-scores, kind="stable")
        order = order[wanted[order]]
        poses = poses[order]
        points = self._find_points(octaves, poses, threads) if self._find_points else None
        labels = np.full(len(poses), self.description.class_names[0])
        return Detections(boxes_of(poses), scores[order], points, labels)

    def levels(
        self,
        octaves: Octaves,
        image: int,
        preset: str,
        min_size: float,
        max_size: float | None = None,
        threads: int = 1,
    ) -> Levels:
        _, width, height = octaves.table[image, 0].tolist()
        largest = _LARGEST_OBJECT * min(height, width / self.cascade.aspect)
        per_octave = self.cascade.presets[preset].levels_per_octave
        heights = object_heights(min_size, min(largest, max_size or largest), per_octave)
        return build_levels(octaves, image, self.cascade.front.window, heights, threads)

    def scan(self, levels: Levels, image: int, preset: str, peaks: bool = True) -> Candidates:
        """The windows that pass the front."""
        poses, sums = self._windows(levels, preset, peaks, rejected=False)
        poses[:, IMAGE] = image
        front = self.cascade.front.views[0]
        return self.enter(poses, sums.astype(np.float32) * front.scale + front.base)

    def enter(self, poses: Floats, front_scores: Floats) -> Candidates:
        marks = np.zeros((len(poses), evidence_size(self.cascade.stages) - 2), np.float32)
        marks[:, 0] = front_scores
        return Candidates(poses, front_scores, marks)

    def refine(
        self, octaves: Octaves, candidates: Candidates, preset: str, threads: int = 1
    ) -> Candidates:
        """Those that pass every stage, moved onto their objects."""
        for number, gate in enumerate(self.cascade.presets[preset].gates):
            if len(candidates.poses):
                candidates = self.advance(octaves, candidates, number, gate, threads)
        return candidates

    def advance(
        self, octaves: Octaves, candidates: Candidates, number: int, gate: float, threads: int = 1
    ) -> Candidates:
        """Those that pass one stage."""
        stage = self.cascade.stages[number]
        views, column = len(stage.views), evidence_size(self.cascade.stages[:number]) - 2
        results = self._stages[number](octaves, candidates.poses, threads)
        candidates.marks[:, column : column + views] = results[:, :views]
        scores = results[:, :views].max(axis=1) + CARRY * candidates.scores
        passed = (scores >= gate).nonzero()[0]
        candidates = Candidates(candidates.poses, scores, candidates.marks).take(passed)
        if stage.move:
            apply_moves(candidates.poses, results.take(passed, axis=0), views)
        return candidates

    def attention(self, image: Pixels, query: Query) -> Floats:
        """For each pixel, the share of the front that the best window centred there passed."""
        preset, min_size, _, _, threads = query
        levels = self.levels(build_octaves([image]), 0, preset, min_size, threads=threads)
        poses, checks = self._windows(levels, preset, peaks=False, rejected=True)
        height, width = image.shape
        # Cells as wide as the finest level's step, so that each holds a window's centre.
        step = max(3 * min_size / self.cascade.front.window.object_height, 1)
        heat = np.zeros((max(round(height / step), 1), max(round(width / step), 1)), np.float32)
        rows = (poses[:, Y] * len(heat) / height).astype(int).clip(0, heat.shape[0] - 1)
        columns = (poses[:, X] * heat.shape[1] / width).astype(int).clip(0, heat.shape[1] - 1)
        depths = (checks / len(self._fronts[preset].rejection)).astype(np.float32)
        np.maximum.at(heat.ravel(), rows * heat.shape[1] + columns, depths)
        return np.asarray(cv2.resize(heat, (width, height)), np.float32).clip(0, 1)

    def _windows(
        self, levels: Levels, preset: str, peaks: bool, rejected: bool
    ) -> tuple[Floats, Array]:
        found = np.zeros((0, 4), np.int32)
        if len(levels.tiles):
            found = scan_tiles(levels.pixels, levels.tiles, self._fronts[preset], peaks, rejected)
        frames = levels.frames.take(found[:, 0], axis=0)
        poses = np.zeros((len(found), POSE_SIZE), np.float32)
        poses[:, X] = frames[:, 0] + found[:, 1] * frames[:, 2]
        poses[:, Y] = frames[:, 1] + found[:, 2] * frames[:, 3]
        poses[:, WIDTH], poses[:, HEIGHT] = frames[:, 4] * self.cascade.aspect, frames[:, 4]
        poses[:, MIRROR] = 1
        return poses, found[:, 3]


def _share_out(levels: Levels, threads: int) -> list[Levels]:
    """Runs of tiles: enough to keep the threads busy, and each worth the call."""
    ends = np.cumsum(levels.tiles[:, 5] * levels.tiles[:, 6])
    windows = int(ends[-1]) if len(ends) else 0
    jobs = windows // _WINDOWS_PER_JOB
    if threads > 1:
        jobs = max(jobs, min(24 * threads, windows // _LEAST_WINDOWS_PER_JOB))
    if jobs < 2:
        return [levels]
    cuts = np.searchsorted(ends, np.arange(1, jobs) * windows / jobs, side="right")
    return [
        Levels(levels.pixels, tiles, frames)
        for tiles, frames in zip(
            np.split(levels.tiles, cuts), np.split(levels.frames, cuts), strict=True
        )
    ]


def weigh(candidates: Candidates) -> tuple[Floats, Floats]:
    """Merge candidates, and return each group's pose and the evidence that it is an object."""
    poses, scores, marks = candidates
    best_first, by_x = np.argsort(-scores, kind="stable"), np.argsort(poses[:, X], kind="stable")
    leaders, merged, support = merge(poses, scores, best_first, by_x)
    return merged, np.concatenate([marks.take(leaders, axis=0), support], axis=1)


def probabilities(evidence: Floats, blend: Floats) -> Floats:
    log_odds = (evidence * blend[:-1]).sum(axis=1, dtype=np.float64) + blend[-1]
    return np.asarray(1 / (1 + np.exp(-np.maximum(log_odds, -80))), np.float32)


def boxes_of(poses: Floats) -> Floats:
    boxes = poses[:, :4].copy()
    boxes[:, :2] -= boxes[:, 2:] / 2
    return boxes
