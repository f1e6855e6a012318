"""One image's way through a cascade: scan, refine, merge, score, classify, place the points."""

from collections.abc import Sequence
from itertools import pairwise, starmap

import cv2
import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.detections import Detections
from haarcade.engine import SIZE_TOLERANCE, Description, Query
from haarcade.native.kernels.merge import merge_candidates
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.scan import EVERY_WINDOW, PEAKS, scan_tiles
from haarcade.native.kernels.scoring import LIMITS, rank_candidates, score_candidates
from haarcade.native.kernels.stage import pass_gate, run_stages, thin
from haarcade.native.kernels.window import SCORE, X, Y
from haarcade.native.landmarks import PointFinder
from haarcade.native.layout import lay_out_front, lay_out_gates
from haarcade.native.model import Cascade
from haarcade.native.predictor import LEAST_TO_SHARE, Predictor
from haarcade.native.pyramid import Levels, build_octaves, cut_tiles, join_tiles
from haarcade.threads import map_threads

_MOST_WINDOWS_A_JOB = 1_000_000
"""Python sees Ctrl-C only between kernels."""
_LEAST_WINDOWS_A_JOB = 12_000
_JOBS_A_THREAD = 8


class NativeEngine:
    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        landmarker, classifier = cascade.landmarker, cascade.classifier
        names = landmarker.names if landmarker else ()
        self.description = Description(
            cascade.class_names, names, cascade.size_range, cascade.uses_colour
        )
        self._class_names = np.array(cascade.class_names)
        bands, colour = np.array(cascade.band_heights, float), self.description.uses_colour
        self._levels, self._fronts, self._gates = {}, {}, {}
        for name, preset in cascade.presets.items():
            window, spacing = cascade.front.window, preset.levels_per_octave
            self._levels[name] = Levels(window, cascade.aspect, bands, spacing, colour)
            self._fronts[name] = lay_out_front(cascade, preset.rejection)
            self._gates[name] = lay_out_gates(cascade, preset.stage_thresholds)
        stages = [(stage.window, stage.forests) for stage in cascade.stages]
        self._stages = Predictor(*stages) if stages else None
        self._logits = Predictor((classifier.window, [classifier.logits])) if classifier else None
        self._find_points = PointFinder(landmarker) if landmarker else None

    def default_threshold(self, preset: str) -> float:
        return self.cascade.presets[preset].threshold

    def find(self, searches: Sequence[tuple[Pixels, Query]]) -> list[Detections]:
        images, queries = zip(*searches, strict=True)
        cascade, preset, threads = self.cascade, queries[0].preset, queries[0].threads
        octaves = build_octaves(images, [query.is_rgb for query in queries])
        tiles = [self.tiles(octaves, *each) for each in enumerate(queries)]
        found = self.scan(octaves, join_tiles(tiles), preset, PEAKS, threads)
        found = merge_candidates(self.refine(octaves, found, preset, threads), cascade.merging)
        limits = np.array([_limits(*search) for search in searches], LIMITS)
        scores = score_candidates(found, cascade.presets[preset].blend, cascade.scoring, limits)
        rows, ends = rank_candidates(found, scores, limits)
        classes = np.zeros(len(found), int)
        if self._logits:
            classes[rows], chances = self.classify(octaves, found[rows], threads)
            scores[rows] *= chances
            rows, ends = rank_candidates(found, scores, limits)
        found, scores = found.take(rows, axis=0), scores.take(rows)
        find_points = self._find_points if queries[0].wants_points else None
        points = find_points(octaves, found, threads) if find_points else None
        boxes, labels = boxes_of(found), self._class_names.take(classes.take(rows))
        return [
            Detections(
                boxes[own],
                scores[own],
                None if points is None else points[own],
                labels[own],
                (image.shape[1], len(image)),
                cascade.class_names,
                self.description.landmark_names,
            )
            for image, own in zip(images, starmap(slice, pairwise(ends.tolist())), strict=True)
        ]

    def tiles(self, octaves: Octaves, image: int, query: Query) -> Array:
        return cut_tiles(octaves, image, self._levels[query.preset], query.min_size, query.max_size)

    def scan(
        self, octaves: Octaves, tiles: Array, preset: str, wanted: int = PEAKS, threads: int = 1
    ) -> Floats:
        """The candidates that the front gives."""
        front = self._fronts[preset]
        if threads == 1 and len(tiles) < 100:
            return scan_tiles(octaves, tiles, front, wanted)
        jobs = _share_out(tiles, threads)
        return np.concatenate(
            map_threads(lambda job: scan_tiles(octaves, job, front, wanted), jobs, threads)
        )

    def refine(self, octaves: Octaves, candidates: Floats, preset: str, threads: int = 1) -> Floats:
        """Those that pass every stage, moved onto their objects."""
        if not self._stages:
            return candidates
        gates, number = self._gates[preset], 0
        while threads > 1 and len(candidates) >= LEAST_TO_SHARE and number < len(gates.thresholds):
            passed = self.advance(octaves, candidates, preset, number, threads)
            candidates, number = thin(passed, gates, number), number + 1
        return run_stages(octaves, candidates, self._stages.series, gates, number)

    def advance(
        self, octaves: Octaves, candidates: Floats, preset: str, number: int, threads: int = 1
    ) -> Floats:
        """Those that pass one stage."""
        assert self._stages
        results = self._stages(octaves, candidates, threads, number)
        return pass_gate(candidates, results, self._gates[preset], number)

    def classify(self, octaves: Octaves, poses: Floats, threads: int = 1) -> tuple[Array, Floats]:
        """Each object's likeliest class, and the chance of it."""
        assert self._logits
        logits = self._logits(octaves, poses, threads)
        return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(axis=1)

    def attention(self, image: Pixels, query: Query) -> Floats:
        """For each pixel, the share of the front that the best window centred there passed."""
        octaves = build_octaves([image])
        tiles = self.tiles(octaves, 0, query)
        windows = self.scan(octaves, tiles, query.preset, EVERY_WINDOW, query.threads)
        height, width = image.shape[:2]
        # Cells as wide as the finest level's step, so that each holds a window's centre.
        step = max(3 * query.min_size / self.cascade.front.window.object_height, 1)
        heat = np.zeros((max(round(height / step), 1), max(round(width / step), 1)), np.float32)
        rows = (windows[:, Y] * len(heat) / height).astype(int).clip(0, heat.shape[0] - 1)
        columns = (windows[:, X] * heat.shape[1] / width).astype(int).clip(0, heat.shape[1] - 1)
        np.maximum.at(heat.ravel(), rows * heat.shape[1] + columns, windows[:, SCORE])
        return np.asarray(cv2.resize(heat, (width, height)), np.float32).clip(0, 1)


def _limits(image: Pixels, query: Query) -> tuple[float, float, float, float]:
    least, most = query.min_size / SIZE_TOLERANCE, (query.max_size or np.inf) * SIZE_TOLERANCE
    return query.area or image.shape[0] * image.shape[1], least, most, query.threshold


def _share_out(tiles: Array, threads: int) -> list[Array]:
    """Runs of tiles: enough to keep the threads busy, and each worth the call."""
    ends = np.cumsum(tiles["columns"] * tiles["rows"])
    windows = int(ends[-1]) if len(ends) else 0
    jobs = windows // _MOST_WINDOWS_A_JOB
    if threads > 1:
        jobs = max(jobs, min(_JOBS_A_THREAD * threads, windows // _LEAST_WINDOWS_A_JOB))
    if jobs < 2:
        return [tiles]
    return np.split(tiles, np.searchsorted(ends, np.arange(1, jobs) * windows / jobs, "right"))


def boxes_of(poses: Floats) -> Floats:
    boxes = poses[:, :4].copy()
    boxes[:, :2] -= boxes[:, 2:] / 2
    return boxes
