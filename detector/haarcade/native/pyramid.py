"""An image at every size that is searched, and the tiles into which those levels are cut."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.errors import ImageError
from haarcade.native.kernels.octaves import (
    MAX_OCTAVES,
    OCTAVE,
    SLACK,
    Octaves,
    choose_octave,
    fill_octaves,
)
from haarcade.native.kernels.stage import band_of
from haarcade.native.kernels.tile import TILE, TILE_COLUMNS, TILE_ROWS
from haarcade.native.kernels.window import Window
from haarcade.simd.compiler import kernel

MAX_SIDE = 65_535
MAX_PIXELS = 1_000_000_000
"""In an image, and in all its levels together."""
OVERHANG = 0.3
"""The share of an object's height that may lie outside the image, on any side."""
_LARGEST_OBJECT = 1.3


class Levels(NamedTuple):
    """How a model's levels are spaced."""

    window: Window
    aspect: float
    band_heights: Array
    per_octave: Array
    """For each band."""
    uses_colour: bool
    """If so, objects without colour score less in the front, and get the next band's thresholds."""


def build_octaves(images: Sequence[Pixels], are_rgb: Sequence[bool] = ()) -> Octaves:
    """The images are grey, or BGR unless `are_rgb` says otherwise."""
    area = length = widest = 0
    for image in images:
        height, width = image.shape[:2]
        area, widest = area + width * height, max(widest, width)
        length += (
            width * height * (image.ndim * 2) // 3 + 2 * SLACK * min(width, height).bit_length()
        )
        if area > MAX_PIXELS or max(width, height) > MAX_SIDE:
            raise ImageError(f"an image may have {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} on a side")
    pixels = np.empty(length + widest, np.uint8)
    table, start = np.zeros((len(images), MAX_OCTAVES + 1), OCTAVE), 0
    for image, octaves, is_rgb in zip(images, table, are_rgb or repeat(False), strict=False):
        size = image.shape[1], len(image)
        start = fill_octaves(image.ravel(), size, is_rgb, pixels, start, octaves)
    return Octaves(pixels, table)


def join_octaves(parts: Sequence[Octaves]) -> Octaves:
    """Those of all their images, in order."""
    starts = np.cumsum([0, *(len(part.pixels) for part in parts)])
    if starts[-1] > np.iinfo(OCTAVE["grey"]).max:
        raise ImageError(f"the images may have {MAX_PIXELS:,} pixels together")
    table = np.concatenate([part.table for part in parts])
    shifts = starts[:-1].repeat([len(part.table) for part in parts])[:, None]
    table["grey"] += shifts
    table["colour"] += shifts * (table["colour"] > 0)
    return Octaves(np.concatenate([part.pixels for part in parts]), table)


def cut_tiles(
    octaves: Octaves, image: int, levels: Levels, min_size: float, max_size: float | None
) -> Array:
    """The TILEs of every level. A level also finds objects half a step larger or smaller."""
    tiles = _tiles(octaves.table[image], image, levels, float(min_size), float(max_size or np.inf))
    if tiles is None:
        raise ImageError("the image is too large for so small a min_size; raise min_size")
    return tiles


def join_tiles(parts: Sequence[Array]) -> Array:
    """As bytes, because NumPy is slow to compare the types of records."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(TILE)


@kernel
def _tiles(
    octaves: Array, image: int, levels: Levels, smallest: float, largest: float
) -> Array | None:
    window, whole = levels.window, octaves[0]
    largest = min(largest, _LARGEST_OBJECT * min(whole["height"], whole["width"] / levels.aspect))
    overhang = int(np.rint(OVERHANG * window.object_height / 2))
    pad_x, pad_y = overhang + window.margin_x, overhang + window.margin_y
    laxer = int(levels.uses_colour and not whole["colour"])
    tiles, count, area, exponent = np.empty(64, TILE), 0, 0, 0.0
    while exponent <= np.log2(largest / smallest) + 1e-9:
        band = band_of(smallest * 2**exponent * (1 + 1e-9), levels.band_heights)
        object_height = smallest * 2 ** (exponent + 0.4 / levels.per_octave[band])
        exponent += 1 / levels.per_octave[band]
        number, step = choose_octave(octaves, object_height / window.object_height)
        width = max(int(np.rint(octaves[number]["width"] / step)), 1)
        height = max(int(np.rint(octaves[number]["height"] / step)), 1)
        area += width * height
        if area > MAX_PIXELS:
            return None
        columns = (width + 1) // 2 + 2 * pad_x - window.columns + 1
        rows = (height + 1) // 2 + 2 * pad_y - window.rows + 1
        for y in range(0, rows, TILE_ROWS):
            for x in range(0, columns, TILE_COLUMNS):
                if count == len(tiles):
                    tiles = np.concatenate((tiles, tiles))
                tile, count = tiles[count], count + 1
                tile["image"], tile["octave"] = image, number
                tile["band"] = min(band + laxer, len(levels.band_heights))
                tile["level_width"], tile["level_height"] = width, height
                tile["left"], tile["top"] = 2 * (x - pad_x), 2 * (y - pad_y)
                tile["columns"] = min(columns - x, TILE_COLUMNS)
                tile["rows"], tile["object_height"] = min(rows - y, TILE_ROWS), object_height
    return tiles[:count]
