"""An image at every size that is searched, and the tiles into which those levels are cut."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.errors import ImageError
from haarcade.native.kernels.patches import MAX_STEP, Octaves
from haarcade.native.kernels.tile import TILE_COLUMNS, TILE_ROWS
from haarcade.native.kernels.window import Window
from haarcade.threads import map_threads

MAX_SIDE = 65_535
MAX_PIXELS = 1_000_000_000
"""In an image, and in all its levels together."""
OVERHANG = 0.3
"""The share of an object's height that may lie outside the image, on any side."""
_MAX_OCTAVES = 17


class Levels(NamedTuple):
    pixels: Pixels
    tiles: Array
    """As `scan_tiles` takes them."""
    frames: Array
    """For each tile: its first window's centre, the steps across and down, the object's height."""


def build_octaves(images: Sequence[Pixels]) -> Octaves:
    widest = max(image.shape[1] for image in images)
    area = sum(image.size for image in images)
    if area > MAX_PIXELS or max(max(image.shape) for image in images) > MAX_SIDE:
        raise ImageError(f"an image may have {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} on a side")
    pixels = np.empty(area * 4 // 3 + widest + 2, np.uint8)
    table = np.zeros((len(images), _MAX_OCTAVES, 3), np.int32)
    start = 0
    for image, rows in zip(images, table, strict=True):
        height, width = image.shape
        for number in range(max(min(image.shape).bit_length() - 3, 1)):
            octave = pixels[start : start + width * height].reshape(height, width)
            if number:
                even = image[: 2 * height, : 2 * width]
                cv2.resize(even, (width, height), octave, interpolation=cv2.INTER_AREA)
            else:
                octave[:] = image
            rows[number] = start, width, height
            image, start, width, height = octave, start + octave.size, width // 2, height // 2
    return Octaves(pixels, table)


def object_heights(smallest: float, largest: float, per_octave: int) -> list[float]:
    """The height that each level looks for. A level also finds those half a step either way."""
    count = math.floor(math.log2(largest / smallest) * per_octave) + 1
    return [smallest * 2 ** ((level + 0.4) / per_octave) for level in range(count)]


def build_levels(
    octaves: Octaves, image: int, window: Window, heights: Sequence[float], threads: int
) -> Levels:
    sources = [row for row in octaves.table[image].tolist() if row[1]]
    overhang = round(OVERHANG * window.object_height / 2)
    pad_x, pad_y = 2 * (overhang + window.margin_x), 2 * (overhang + window.margin_y)
    resizes, tiles, frames = [], [], []
    start = 0
    for object_height in heights:
        step, octave = object_height / window.object_height, 0
        while step >= MAX_STEP and octave + 1 < len(sources):
            step, octave = step / 2, octave + 1
        _, source_width, source_height = sources[octave]
        width, height = max(round(source_width / step), 1), max(round(source_height / step), 1)
        resizes.append((*sources[octave], start, width, height))
        if start + width * height > MAX_PIXELS:
            raise ImageError("the image is too large for so small a min_size; raise min_size")
        cell_width = 2 * 2**octave * source_width / width
        cell_height = 2 * 2**octave * source_height / height
        columns = (width + 1) // 2 + pad_x - window.columns + 1
        rows = (height + 1) // 2 + pad_y - window.rows + 1
        for y in range(0, rows, TILE_ROWS):
            for x in range(0, columns, TILE_COLUMNS):
                left, top = 2 * x - pad_x, 2 * y - pad_y
                size = min(columns - x, TILE_COLUMNS), min(rows - y, TILE_ROWS)
                tiles.append((start, width, height, left - 1, top - 1, *size))
                centre_x = (left + window.columns) * cell_width / 2
                centre_y = (top + window.rows) * cell_height / 2
                frames.append((centre_x, centre_y, cell_width, cell_height, object_height))
        start += width * height
    pixels = np.empty(start + 64, np.uint8)

    def resize(job: tuple[int, ...]) -> None:
        source = _view(octaves.pixels, *job[:3])
        cv2.resize(source, job[4:], _view(pixels, *job[3:]), interpolation=cv2.INTER_LINEAR)

    map_threads(resize, resizes, threads)
    return Levels(pixels, np.array(tiles, np.int64).reshape(-1, 7), np.array(frames).reshape(-1, 5))


def _view(pixels: Pixels, start: int, width: int, height: int) -> Pixels:
    return pixels[start : start + width * height].reshape(height, width)
