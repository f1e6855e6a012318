"""Random native models, and a slow, obvious account of what the kernels should compute."""

import numpy as np

from haarcade.engine import PRESETS
from haarcade.native.kernels.channels import CHANNELS
from haarcade.native.kernels.merge import Merging
from haarcade.native.kernels.patches import colour_start, patch_size
from haarcade.native.kernels.scoring import Scoring
from haarcade.native.kernels.window import Window
from haarcade.native.model import (
    FEATURE,
    NOTHING,
    Cascade,
    Classifier,
    Forest,
    Landmarker,
    Preset,
    Stage,
)

MERGING = Merging(0.5, 0.3, 0.7, 4.0)


def random_forest(random, window, trees, outputs=1):
    features = np.zeros(trees * 5, FEATURE)
    sizes = [(1, 1), (2, 1), (3, 3), (min(window.columns, 8), min(window.rows, 4))]
    for row in range(len(features)):
        width, height = sizes[random.integers(len(sizes))]
        x = random.integers(window.columns - width + 1, size=2)
        y = random.integers(window.rows - height + 1, size=2)
        channels = random.integers((0, NOTHING), CHANNELS)
        features[row] = channels, x, y, width, height, random.integers(2), random.normal(0, 500)
    leaves = random.integers(-1000, 1000, (trees, outputs, 32)).astype(np.int16)
    scale, base = random.uniform(1e-5, 1e-4, (2, outputs)).astype(np.float32)
    return Forest(features.reshape(trees, 5), leaves, scale, base)


def random_window(random):
    columns, rows = random.integers(4, 20, 2).tolist()
    return Window(columns, rows, 2 * rows - 2, *random.integers(2, size=2).tolist(), 64, 32)


def random_cascade(random):
    windows = [random_window(random) for _ in range(3)]
    front = Stage(windows[0], (random_forest(random, windows[0], 12),))
    views = tuple(random_forest(random, windows[1], 5) for _ in range(2))
    stage = Stage(windows[1], views, random_forest(random, windows[1], 3, 6), thinning=MERGING)
    outline = Stage(windows[2], (), *(random_forest(random, windows[2], 3, n) for n in (6, 4)))
    close_up = Stage(windows[2], points=random_forest(random, windows[2], 3, 2))
    landmarker = Landmarker(("a", "b"), outline, (close_up, close_up), np.int32([1, 0]))
    classifier = Classifier(windows[2], random_forest(random, windows[2], 3, 2))
    rejection = np.int32([[-800, -500, 0], [-900, -700, -100]])
    preset = Preset(np.int32([2, 3]), rejection, np.zeros((1, 2), "f4"), np.ones(7, "f4"), 0.5)
    return Cascade(
        *(0.8, front, (stage,), dict.fromkeys(PRESETS, preset), (48.0,), 0.5, 0.1, MERGING),
        *(Scoring(1.0, 30.0, 0.5, 3.0), ("cat", "dog"), (20.0, 90.0), classifier, landmarker),
    )


def pack(grey, colour, window):
    """A patch, from its pixels and its cells' [row, column, (blue, red)]."""
    content = np.r_[grey.ravel(), colour.ravel()].astype(np.uint8).view(np.uint16)
    return np.pad(content, (0, patch_size(window) - len(content)))


def unpack(patch, window):
    content, start = patch.view(np.uint8), 2 * colour_start(window)
    colour = content[start : start + 2 * window.rows * window.columns]
    return content[:start].reshape(2 * window.rows + 2, -1), colour.reshape(window.rows, -1, 2)


def channels(grey, colour):
    """[channel, row, column], and then a channel of nothing. `grey` has a border of one pixel."""
    pixels = grey.astype(int)
    across, down = pixels[1:-1, 2:] - pixels[1:-1, :-2], pixels[2:, 1:-1] - pixels[:-2, 1:-1]
    diagonal = np.minimum(abs(across), abs(down))
    planes = np.array(
        [
            pixels[1:-1, 1:-1],
            abs(across) - diagonal,
            abs(down) - diagonal,
            diagonal * (across * down < 0),
            diagonal * (across * down > 0),
            np.maximum(abs(across), abs(down)),
            *(np.kron(colour[..., part].astype(int) - 128, [[1, 1], [1, 1]]) for part in (0, 1)),
            0 * diagonal,
        ]
    )
    return planes[:, ::2, ::2] + planes[:, ::2, 1::2] + planes[:, 1::2, ::2] + planes[:, 1::2, 1::2]


def normalisers(cells, window):
    """In float32 like the kernel, so that the two agree to the last bit."""
    x, y = window.margin_x, window.margin_y
    inner = cells[0, y : window.rows - y, x : window.columns - x]
    share = np.float32(1) / np.float32(inner.size)
    mean = np.float32(inner.sum()) * share
    variance = np.float32((inner**2).sum()) * share - mean * mean
    contrast = min(int(np.sqrt(variance + np.float32(window.variance_floor)) * 64), 32767)
    return contrast, int((mean + np.float32(window.brightness_floor)) * 16)


def leaves_reached(grey, colour, window, forest):
    """[tree, output]"""
    cells = channels(grey, colour)
    divisors, values = normalisers(cells, window), []
    for tree, leaves in zip(forest.features.tolist(), forest.leaves.astype(int), strict=True):
        leaf = 0
        for level, (channel, xs, ys, width, height, normaliser, threshold) in enumerate(tree):
            one, two = (
                int(cells[c, y : y + height, x : x + width].sum())
                for c, x, y in zip(channel, xs, ys, strict=True)
            )
            difference = (one - two + 2**15) % 2**16 - 2**15
            leaf += int(difference * 65536 > threshold * divisors[normaliser]) << level
        values.append(leaves[:, leaf])
    return np.array(values)


def halved(plane):
    rows, columns = len(plane) // 2, plane.shape[1] // 2
    quads = plane[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, *plane.shape[2:])
    return (quads.sum(axis=(1, 3), dtype=int) + 2) >> 2


def octave_planes(image, number):
    """An octave's grey, and its colour at half that size."""
    bgr = image.astype(int)
    grey = (bgr @ [29, 150, 77] + 128) >> 8
    colour = (halved(bgr[..., ::2] - grey[..., None]) + 128).clip(0, 255)
    for _ in range(number):
        grey, colour = halved(grey), halved(colour)
    return grey, colour


def bilinear(image, x, y):
    x, y = x.clip(0, image.shape[1] - 1), y.clip(0, image.shape[0] - 1)
    padded, left, top = np.pad(image, (0, 1)).astype(float), x.astype(int), y.astype(int)
    upper, lower = (
        padded[row, left] + (x - left) * (padded[row, left + 1] - padded[row, left])
        for row in (top, top + 1)
    )
    return upper + (y - top) * (lower - upper)


def resized(grey, width, height):
    """Bilinear, with weights in 2048ths and the roundings of the kernel."""

    def taps(length, source):
        exact = np.float32((np.arange(length) + 0.5) * (1 / (length / source)) - 0.5)
        before = np.floor(exact).astype(int)
        share = np.rint((exact - before) * 2048).astype(int)
        return before.clip(0, source - 1), (before + 1).clip(0, source - 1), share

    left, right, share = taps(width, grey.shape[1])
    rows = (grey[:, left] * (2048 - share) + grey[:, right] * share) >> 4
    top, bottom, share = taps(height, len(grey))
    return (((rows[top].T * (2048 - share) >> 16) + (rows[bottom].T * share >> 16) + 2) >> 2).T


def colourful(random, height, width):
    return np.dstack([textured(random, height, width) for _ in range(3)])


def window_pixels(level, left, top, window):
    """The patch that starts at (left, top), with the level's edge repeated."""
    rows = np.arange(top, top + 2 * window.rows + 2).clip(0, level.shape[0] - 1)
    columns = np.arange(left, left + 2 * window.columns + 2).clip(0, level.shape[1] - 1)
    return level[np.ix_(rows, columns)]


def textured(random, height, width):
    """Noise, flat parts and full-range edges, so that 16-bit integrals wrap."""
    coarse = random.choice([0, 255, 255, 90], (height // 7 + 1, width // 7 + 1))
    blocks = np.kron(coarse, np.ones((7, 7)))[:height, :width]
    return (blocks + random.normal(0, 20, (height, width))).clip(0, 255).astype(np.uint8)
