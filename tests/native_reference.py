"""Random native models, and a slow, obvious account of what the kernels should compute."""

import numpy as np

from haarcade.engine import PRESETS
from haarcade.native.kernels.channels import CHANNELS
from haarcade.native.kernels.window import Window
from haarcade.native.model import NOTHING, Cascade, Forest, Landmarker, Preset, Stage


def random_forest(random, window, trees, outputs=1):
    features = np.zeros((trees * 5, 9), np.int16)
    sizes = [(1, 1), (2, 1), (3, 3), (min(window.columns, 8), min(window.rows, 4))]
    for row in features:
        width, height = sizes[random.integers(len(sizes))]
        x = random.integers(window.columns - width + 1, size=2)
        y = random.integers(window.rows - height + 1, size=2)
        first, second = random.integers(CHANNELS), random.integers(NOTHING + 1)
        row[:] = first, x[0], y[0], second, x[1], y[1], width, height, random.normal(0, 500)
    leaves = random.integers(-1000, 1000, (trees, outputs, 32)).astype(np.int16)
    scale, base = random.uniform(1e-5, 1e-4, (2, outputs)).astype(np.float32)
    return Forest(features.reshape(trees, 5, 9), leaves, scale, base)


def random_window(random):
    columns, rows = random.integers(4, 20, 2).tolist()
    return Window(columns, rows, 2 * rows - 2, *random.integers(2, size=2).tolist())


def random_cascade(random, rejection=(-800, -500, 0)):
    windows = [random_window(random) for _ in range(3)]
    front = Stage(windows[0], (random_forest(random, windows[0], 12),))
    views = tuple(random_forest(random, windows[1], 5) for _ in range(2))
    stage = Stage(windows[1], views, random_forest(random, windows[1], 3, 6))
    outline = Stage(windows[2], (), *(random_forest(random, windows[2], 3, n) for n in (6, 4)))
    close_up = Stage(windows[2], points=random_forest(random, windows[2], 3, 2))
    landmarker = Landmarker(outline, (close_up, close_up), np.array([1, 0], np.int32))
    gates, blend = np.zeros(1, np.float32), np.ones(6, np.float32)
    presets = dict.fromkeys(PRESETS, Preset(2, np.array(rejection, np.int32), gates, blend, 0.5))
    return Cascade(0.8, front, (stage,), presets, landmarker)


def channels(patch):
    """[channel, row, column] for a patch that has a border of one pixel."""
    pixels = patch.astype(int)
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
            0 * diagonal,
        ]
    )
    return planes[:, ::2, ::2] + planes[:, ::2, 1::2] + planes[:, 1::2, ::2] + planes[:, 1::2, 1::2]


def contrast(cells, window):
    """In float32 like the kernel, so that the two agree to the last bit."""
    _, _, _, x, y = window
    inner = cells[0, y : window.rows - y, x : window.columns - x]
    share = np.float32(1) / np.float32(inner.size)
    mean = np.float32(inner.sum()) * share
    variance = np.float32((inner**2).sum()) * share - mean * mean
    return min(int(np.sqrt(variance + np.float32(64)) * 64), 32767)


def leaves_reached(patch, window, forest):
    """[tree, output]"""
    cells = channels(patch)
    deviation, values = contrast(cells, window), []
    for tree, leaves in zip(forest.features.tolist(), forest.leaves.astype(int), strict=True):
        leaf = 0
        for level, (first, x1, y1, second, x2, y2, width, height, threshold) in enumerate(tree):
            value = cells[first, y1 : y1 + height, x1 : x1 + width].sum()
            value -= cells[second, y2 : y2 + height, x2 : x2 + width].sum()
            leaf += int(value * 65536 > threshold * deviation) << level
        values.append(leaves[:, leaf])
    return np.array(values)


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
