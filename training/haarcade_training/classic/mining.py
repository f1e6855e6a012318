"""Finding the background windows that the cascade so far mistakes for the object."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.boxes import areas, intersections, iou
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, Node, Rectangle
from haarcade.opencv.pyramid import ScaleLevels, plan_levels
from haarcade.opencv.scanner import Scanner
from haarcade.threads import map_threads
from haarcade_training.classic.responses import passes
from haarcade_training.datasets.photo import Photo

_STRIDE = 8
"""Photo n is view 8n, and its mirror image 8n + 1. Checkpoints hold these numbers."""
_BATCH = 16
"""Views scanned between looks at the count. It is fixed, so that threads change no result."""
_LEAST_QUOTA = 32
_PATIENCE = 6000
"""Windows to scan for each negative wanted, before settling for a quarter as many."""
_MOST_CHECKED = 20_000
_MOST_OVERLAP = 0.25
_OPEN_STAGE = ClassicStage(-1, [Node(HaarSplit([Rectangle(0, 0, 1, 1, 1)], 0), 0.0, 0.0)])


class _Catch(NamedTuple):
    windows: Pixels
    found: float
    scanned: int
    has_more: bool


class Negatives:
    """A pool of false alarms, which each stage thins and `top_up` refills.

    Each view gives at most a quota, for variety. One that has given all its false alarms is never
    scanned again, since later stages only remove some: so the late stages share one pass.
    """

    _STATE = ("windows", "_views", "_stands_for", "_scanned", "_queue")

    def __init__(
        self, photos: Sequence[Photo], window: tuple[int, int], wanted: int, mirror: bool, seed: int
    ) -> None:
        # A background may be changed only in ways that leave the object itself: turned or flipped,
        # an arrow that points another way would become the object.
        self._views_each = 2 if mirror else 1
        self._photos = [photo for photo in photos if photo.has_background]
        self._window, self._wanted, self._seed = window, wanted, seed
        self.windows: Pixels = np.zeros((0, window[1], window[0]), np.uint8)
        self._views: Array = np.zeros(0, np.int64)
        self._stands_for: Array = np.zeros(0)
        self._scanned: Array = np.zeros(_STRIDE * len(self._photos), np.int64)
        order = np.random.default_rng(seed).permutation(len(self._photos))
        self._queue: Array = (order * _STRIDE + np.arange(self._views_each)[:, None]).ravel()

    @property
    def scanned(self) -> int:
        return int(self._scanned.sum())

    @property
    def rate(self) -> float:
        """The share of scanned windows that the cascade keeps."""
        return float(self._stands_for.sum()) / self.scanned if self.scanned else 0.0

    def save(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}_{name.strip('_')}": getattr(self, name).copy() for name in self._STATE}

    def restore(self, prefix: str, state: Mapping[str, Array]) -> None:
        for name in self._STATE:
            setattr(self, name, np.array(state[f"{prefix}_{name.strip('_')}"]))
        self._queue = self._queue[self._queue % _STRIDE < self._views_each]

    def thin(self, stage: ClassicStage) -> None:
        self._keep(passes(stage, self.windows))

    def top_up(
        self, stages: Sequence[ClassicStage], threads: int, tick: Callable[[], None]
    ) -> None:
        scanner = Scanner(ClassicCascade(self._window, stages or [_OPEN_STAGE]))
        quota = max(_LEAST_QUOTA, -(-2 * self._wanted // max(len(self._queue), _BATCH)))
        patience, visits = _PATIENCE * self._wanted, 2 * len(self._queue)
        while len(self._queue) and visits > 0:
            if len(self.windows) >= (self._wanted if patience > 0 else self._wanted / 4):
                break
            views, self._queue = self._queue[:_BATCH], self._queue[_BATCH:]
            rate = self.rate if stages else 1.0
            enough = 4 * quota / rate if rate else np.inf
            scan = partial(self._scan, scanner, len(stages), quota, enough)
            catches = map_threads(scan, views.tolist(), threads)
            self._add(views, catches)
            patience -= sum(catch.scanned for catch in catches)
            visits -= len(views)
            tick()

    def _keep(self, mask: Array) -> None:
        self.windows = self.windows[mask]
        self._views, self._stands_for = self._views[mask], self._stands_for[mask]

    def _add(self, views: Array, catches: list[_Catch]) -> None:
        windows, found, scanned, has_more = zip(*catches, strict=True)
        counts = np.array([len(part) for part in windows])
        if self._scanned[views].any():
            self._keep(~np.isin(self._views, views))
        self.windows = np.concatenate([self.windows, *windows])
        self._views = np.r_[self._views, views.repeat(counts)]
        self._stands_for = np.r_[self._stands_for, np.divide(found, counts.clip(1)).repeat(counts)]
        self._scanned[views] = scanned
        self._queue = np.r_[self._queue, views[list(has_more)]]

    def _scan(self, scanner: Scanner, stage: int, quota: int, enough: float, view: int) -> _Catch:
        """Scan random sizes of a view, holding about `enough` windows, and cut out a `quota`."""
        random = np.random.default_rng([self._seed, stage, view])
        photo = self._photos[view // _STRIDE]
        grey, objects = _view(photo, mirrored=view % _STRIDE > 0)
        (width, height), windows = self._window, []
        every = plan_levels((grey.shape[1], grey.shape[0]), self._window)
        order = random.permutation(len(every.scale))
        positions = ((every.width + 1 - width) * every.rows / every.step**2)[order]
        chosen = np.sort(order[: np.searchsorted(positions.cumsum(), enough) + 1])
        levels = ScaleLevels(*(column[chosen] for column in every))
        found = scanner.scan(grey, levels)
        count = len(found.x)
        checked = random.choice(count, min(count, _MOST_CHECKED), replace=False)
        alarms = checked[_is_background(found.boxes[checked], objects, photo.ignored)]
        picked = random.choice(alarms, min(quota, len(alarms)), replace=False)
        for level in np.unique(found.level[picked]):
            size = int(levels.width[level]), int(levels.height[level])
            image = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR_EXACT)
            here = picked[found.level[picked] == level]
            places = np.lib.stride_tricks.sliding_window_view(image, (height, width))
            windows.append(places[found.y[here], found.x[here]])
        return _Catch(
            np.concatenate([self.windows[:0], *windows]),
            len(alarms) * count / (len(checked) or 1),
            scanner.count(levels),
            has_more=len(picked) < len(alarms) or len(checked) < count or len(chosen) < len(order),
        )


def _view(photo: Photo, mirrored: bool) -> tuple[Pixels, Array]:
    grey, boxes = photo.load(), photo.boxes.copy()
    if mirrored:
        grey = grey[:, ::-1]
        boxes[:, 0] = grey.shape[1] - boxes[:, 0] - boxes[:, 2]
    return np.ascontiguousarray(grey), boxes


def _is_background(windows: Array, objects: Array, ignored: Array) -> Array:
    """Small parts of an object count as background. Those of an ignored region may be objects."""
    clear = np.ones(len(windows), bool)
    for box, is_ignored in zip(objects[:, None], ignored, strict=True):
        if is_ignored:
            overlap = intersections(windows, box)[:, 0] / areas(windows)
        else:
            overlap = iou(windows, box)[:, 0]
        clear &= overlap <= _MOST_OVERLAP
    return clear
