"""Finding every window that an OpenCV cascade accepts: the work is split and the kernel called."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.errors import ImageError
from haarcade.opencv.flat import FlatCascade, flatten
from haarcade.opencv.kernels.scan import BAND, HIT, TILE_HEIGHT, scan_bands
from haarcade.opencv.model import ClassicCascade
from haarcade.opencv.pyramid import ScaleLevels
from haarcade.opencv.reader import read_flat_cascade
from haarcade.opencv.tables import build_tables
from haarcade.threads import map_threads

# Fewer windows are not worth waking a thread, and longer calls would hold up Ctrl-C.
_WINDOWS_PER_THREAD = 20_000
_PIXELS_PER_CALL = 20_000_000
_NO_DEPTHS = np.zeros((0, 0), np.float32)


class Windows(NamedTuple):
    """Parallel arrays, in OpenCV's order: by level, then row, then column."""

    level: Array
    x: Array
    """In the level's pixels, as `y` is."""
    y: Array
    sums: Array
    """The last stage's sum."""
    boxes: Array
    """N×4: x, y, width and height, in the image's pixels."""


class Scanner:
    """Holds only constants, so threads may share one."""

    def __init__(self, cascade: ClassicCascade | FlatCascade) -> None:
        if isinstance(cascade, ClassicCascade):
            cascade = flatten(cascade)
        self.window, self.threshold = cascade.window, cascade.threshold
        self.stage_count = len(cascade.stage_thresholds)
        self._nodes, self._packing, self._layout = build_tables(cascade)

    def count(self, levels: ScaleLevels) -> int:
        """The number of window positions, with those that OpenCV's rules skip."""
        down, across = self._grids(levels)
        return int(down @ across)

    def scan(self, grey: Pixels, levels: ScaleLevels, threads: int = 1) -> Windows:
        grey, bands = _checked(grey), self._bands(levels)
        threads = min(threads, 1 + self.count(levels) // _WINDOWS_PER_THREAD)
        batch = threads * max(_PIXELS_PER_CALL // (TILE_HEIGHT * grey.shape[1]), 4)
        parts = [np.empty(0, HIT)]
        for first in range(0, len(bands), batch):
            work = partial(self._run, grey, bands[first : first + batch])
            next_band = np.zeros(1, np.int64)
            parts += map_threads(work, [next_band] * threads, threads)
        hits = np.concatenate(parts)
        places = (hits["level"] * grey.shape[0] + hits["y"]) * grey.shape[1] + hits["x"]
        order = places.argsort(kind="stable")
        level, x, y, sums = (hits[field][order] for field in ("level", "x", "y", "last_sum"))
        boxes = np.empty((len(order), 4), np.float32)
        boxes[:, 0], boxes[:, 1], boxes[:, 2:] = x, y, self.window
        boxes *= levels.scale[level, None]
        return Windows(level, x, y, sums, np.rint(boxes).astype(np.int32))

    def depths(self, grey: Pixels, levels: ScaleLevels, threads: int = 1) -> list[Floats]:
        """For each level, a grid of its windows with the share of the stages that each passed."""
        grey, bands = _checked(grey), self._bands(levels)
        maps = [np.zeros(shape, np.float32) for shape in zip(*self._grids(levels), strict=True)]

        def fill(level: int) -> None:
            self._run(grey, bands[bands["level"] == level], np.zeros(1, np.int64), maps[level])

        map_threads(fill, range(len(maps)), threads)
        return maps

    def _grids(self, levels: ScaleLevels) -> tuple[Array, Array]:
        across = np.maximum(levels.width + 1 - self.window[0], 0)
        return -(-levels.rows // levels.step), -(-across // levels.step)

    def _bands(self, levels: ScaleLevels) -> Array:
        bands = []
        for level, (width, height, step, rows) in enumerate(np.array(levels[1:]).T.tolist()):
            for top in range(0, rows, TILE_HEIGHT):
                bands.append((level, width, height, step, top, min(rows - top, TILE_HEIGHT)))
        return np.array(bands, BAND)

    def _run(
        self, grey: Pixels, bands: Array, next_band: Array, depths: Floats = _NO_DEPTHS
    ) -> Array:
        return scan_bands(grey, bands, next_band, self._nodes, self._packing, self._layout, depths)


@lru_cache(maxsize=8)
def load_scanner(content: bytes, name: str) -> Scanner:
    """Remembered, because many programs build their classifier again for every frame."""
    return Scanner(read_flat_cascade(content, name))


def _checked(grey: Pixels) -> Pixels:
    if grey.dtype != np.uint8 or grey.ndim != 2 or not grey.size:
        raise ImageError(f"pass a grey uint8 image, not {grey.dtype} in the shape {grey.shape}")
    # Numba compiles apart for read-only arrays, so every image is passed as one.
    view = np.ascontiguousarray(grey).view()
    view.flags.writeable = False
    return view
