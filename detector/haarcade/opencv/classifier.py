"""`cv2.CascadeClassifier`, method for method."""

import os
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.detector import SMALLEST_SIZE, Detector
from haarcade.errors import ModelError, UsageError
from haarcade.media.images import ImageInput, to_pixels
from haarcade.models import is_native, read_model
from haarcade.opencv.grouping import Clusters, Column, as_column, group
from haarcade.opencv.pyramid import Size, plan_levels
from haarcade.opencv.scanner import Scanner, load_scanner
from haarcade.threads import MAX_THREADS

_Image = ImageInput | cv2.UMat | None
_Size = Sequence[int] | None
_NOTHING = Clusters(np.zeros((0, 4), np.int32), np.zeros(0, np.int32), np.zeros(0))
_NATIVE_WINDOW = 24, 24
# The frames of a video all ask for the same plan.
_plan_levels = lru_cache(maxsize=16)(plan_levels)


class CascadeClassifier:
    """Runs an XML cascade with OpenCV 4's results, or a Haarcade model such as "face".

    Threads may share one. It follows `cv2.setNumThreads`.
    """

    def __init__(self, filename: str | os.PathLike[str] | None = None) -> None:
        self._why_empty = "load() was not called"
        self._model = None if filename is None else _open(filename)

    def load(self, filename: str | os.PathLike[str]) -> bool:
        """Replace the model. A missing or damaged file gives False and leaves none."""
        try:
            self._model = _open(filename)
        except ModelError as error:
            self._model, self._why_empty = None, str(error)
        return not self.empty()

    def empty(self) -> bool:
        return self._model is None

    def getOriginalWindowSize(self) -> Size:
        model = self._loaded()
        return model.window if isinstance(model, Scanner) else _NATIVE_WINDOW

    def detectMultiScale(
        self,
        image: _Image,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: _Size = (0, 0),
        maxSize: _Size = (0, 0),
    ) -> Column:
        """Return N×4 int32 boxes as x, y, width and height, or () if there are none."""
        found, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        return as_column(found.boxes)

    def detectMultiScale2(
        self,
        image: _Image,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: _Size = (0, 0),
        maxSize: _Size = (0, 0),
    ) -> tuple[Column, Column]:
        """Return the boxes, and how many windows each stands for."""
        found, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        return as_column(found.boxes), as_column(found.counts)

    def detectMultiScale3(
        self,
        image: _Image,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: _Size = (0, 0),
        maxSize: _Size = (0, 0),
        outputRejectLevels: bool | None = False,
    ) -> tuple[Column, Column, Column]:
        """Return the boxes and, if asked, the stages each passed and its last stage's sum."""
        found, stages = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        if not outputRejectLevels:
            return as_column(found.boxes), (), ()
        levels: Array = np.full_like(found.counts, stages)
        return as_column(found.boxes), as_column(levels), as_column(found.weights)

    def _loaded(self) -> Scanner | Detector:
        if (model := self._model) is None:
            raise ModelError(f"this CascadeClassifier is empty: {self._why_empty}")
        return model

    def _detect(
        self,
        image: _Image,
        scale_factor: float | None,
        min_neighbours: int | None,
        min_size: _Size,
        max_size: _Size,
    ) -> tuple[Clusters, int]:
        model = self._loaded()
        least, most = _size(min_size, "minSize"), _size(max_size, "maxSize")
        if isinstance(image, cv2.UMat):
            image = image.get()
        # Programs pass on empty crops and failed camera reads, and OpenCV finds nothing in them.
        if image is None or (isinstance(image, np.ndarray) and not image.size):
            return _NOTHING, 0
        pixels = to_pixels(image, colour=isinstance(model, Detector) and model.uses_colour)
        height, width = pixels.shape[:2]
        threads = min(max(cv2.getNumThreads(), 1), MAX_THREADS)
        if isinstance(model, Detector):
            return _detect_native(model, pixels, least, most, threads).clip(width, height), 1
        factor = 1.1 if scale_factor is None else float(scale_factor)
        levels = _plan_levels((width, height), model.window, factor, least, most)
        windows = model.scan(pixels, levels, threads)
        found = group(windows.boxes, windows.sums, 3 if min_neighbours is None else min_neighbours)
        return found.clip(width, height), model.stage_count


def _open(filename: str | os.PathLike[str]) -> Scanner | Detector:
    content = read_model(filename)
    return Detector(filename) if is_native(content) else load_scanner(content, os.fspath(filename))


def _size(size: _Size, name: str) -> Size:
    try:
        width, height = (0, 0) if size is None else size
        return int(width), int(height)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{name} must be (width, height), not {size!r}") from None


def _detect_native(
    detector: Detector, pixels: Pixels, least: Size, most: Size, threads: int
) -> Clusters:
    largest = max(most[1], SMALLEST_SIZE) if all(most) else None
    smallest = max(least[1] or _NATIVE_WINDOW[1], SMALLEST_SIZE)
    found = detector.detect(
        pixels, min_size=min(smallest, largest or smallest), max_size=largest, threads=threads
    )
    percents = np.ceil(found.scores * 100).astype(np.int32)
    return Clusters(np.rint(found.boxes).astype(np.int32), percents, found.scores.astype(float))
