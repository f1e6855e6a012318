"""An XML cascade behind `Detector`'s interface: presets, heights and scores."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.detections import UNNAMED, Detections
from haarcade.engine import Description, PresetName, Query
from haarcade.opencv.grouping import DEFAULT_EPS, cluster
from haarcade.opencv.pyramid import ScaleLevels, plan_levels
from haarcade.opencv.scanner import load_scanner

SCALE_FACTORS = {"fast": 1.2, "default": 1.1, "thorough": 1.05}
# A cluster of this many windows, the fewest that OpenCV keeps by default, scores one half.
EVEN_COUNT = 4


class OpenCVEngine:
    description = Description((UNNAMED,))

    def __init__(self, content: bytes, name: str) -> None:
        self.scanner = load_scanner(content, name)

    def default_threshold(self, preset: PresetName) -> float:
        return self.scanner.threshold

    def find(self, searches: Sequence[tuple[Pixels, Query]]) -> list[Detections]:
        return [self._find(*search) for search in searches]

    def _find(self, image: Pixels, query: Query) -> Detections:
        preset, min_size, max_size, threshold, threads, *_ = query
        windows = self.scanner.scan(image, self._levels(image, preset, min_size, max_size), threads)
        found = cluster(windows.boxes, windows.sums, 0, DEFAULT_EPS).clip(*image.shape[::-1])
        scores = (found.counts / (found.counts + EVEN_COUNT)).astype(np.float32)
        order = np.lexsort((-found.weights, -scores))
        order = order[scores[order] >= threshold]
        boxes, size = found.boxes[order].astype(np.float32), (image.shape[1], len(image))
        return Detections(boxes, scores[order], image_size=size, class_names=(UNNAMED,))

    def attention(self, image: Pixels, query: Query) -> Floats:
        """For each pixel, the largest share of the stages that a window centred there passed."""
        preset, min_size, _, _, threads, *_ = query
        levels = self._levels(image, preset, min_size, None)
        heat = np.zeros(image.shape, np.float32)
        maps = self.scanner.depths(image, levels, threads)
        for depths, scale, step in zip(maps, levels.scale, levels.step, strict=True):
            left, top = (max(round((side - step) / 2 * scale), 0) for side in self.scanner.window)
            rows, columns = (round(side * step * scale) for side in depths.shape)
            area = heat[top : top + rows, left : left + columns]
            if area.size:
                spread = cv2.resize(depths, area.shape[::-1], interpolation=cv2.INTER_NEAREST)
                np.maximum(area, spread, out=area)
        return heat

    def _levels(
        self, image: Pixels, preset: str, min_size: float, max_size: float | None
    ) -> ScaleLevels:
        height, width = image.shape
        plan = partial(plan_levels, (width, height), self.scanner.window, SCALE_FACTORS[preset])
        levels = plan()
        heights = np.rint(levels.scale * np.float32(self.scanner.window[1]))
        wanted = heights[(heights >= min_size) & (heights <= (max_size or height))]
        if not len(wanted):  # OpenCV would scan the nearest size, though it was not asked for.
            return ScaleLevels(*(column[:0] for column in levels))
        return plan((0, int(wanted[0])), (width, int(wanted[-1])))
