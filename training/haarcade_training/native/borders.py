"""Giving objects and false alarms the same borders.

Many objects come tightly cropped. Whatever lay beyond the crop's edge would be learned as the
object, unless false alarms had it just as often. So every patch is cut off as some object's
picture is, and what lies beyond is of any kind, in equal shares.
"""

import numpy as np

from haarcade.arrays import Array, Floats, Record
from haarcade.native.kernels.channels import NO_COLOUR
from haarcade.native.kernels.patches import colour_start
from haarcade.native.kernels.window import ANGLE, HEIGHT, MIRROR, WIDTH, Window
from haarcade.simd.compiler import inlined, kernel
from haarcade.threads import map_runs

REPEATED, MIRRORED, FLAT, SCENE = range(4)
BORDER = np.dtype(
    [
        *((name, "f4") for name in ("left", "top", "right", "bottom", "angle", "mirror")),
        *((name, "i4") for name in ("kind", "scene", "grey", "colour")),
    ]
)
"""The picture's edges, in the window's pixels from its centre, and what lies beyond them."""
_SCENES = 4096


def draw_borders(
    extents: Array, poses: Floats, window: Window, random: np.random.Generator
) -> Array:
    """A BORDER for each of `extents`, which belong to `poses`."""
    borders = np.zeros(len(poses), BORDER)
    across = window.object_width * poses[:, HEIGHT] / poses[:, WIDTH]
    units = across if window.object_width else window.object_height, window.object_height
    for column, name in enumerate(("left", "top", "right", "bottom")):
        borders[name] = extents[:, column] * units[column % 2]
    borders["angle"], borders["mirror"] = poses[:, ANGLE], poses[:, MIRROR]
    borders["kind"], borders["scene"] = random.integers((4, _SCENES), size=(len(poses), 2)).T
    borders["grey"] = random.integers(-30, 286, len(poses)).clip(0, 255)
    spread = random.choice([0, 15, 45], len(poses))
    blue, red = random.normal(128, spread, (2, len(poses))).clip(0, 255).astype(int)
    borders["colour"] = blue | red << 8
    return borders


def apply_borders(
    patches: Array, borders: Array, backgrounds: Array, window: Window, threads: int
) -> None:
    """Change `patches` in place. Scenes are taken from the patches in `backgrounds`."""
    scenes = backgrounds[np.arange(_SCENES) * len(backgrounds) // _SCENES]
    map_runs(
        lambda run: _apply(patches[run], borders[run], scenes, window), len(borders), 8192, threads
    )


@inlined
def _inward(place: float, least: float, most: float, kind: int) -> float:
    edge = min(max(place, least), most)
    return min(max(2 * edge - place, least), most) if kind == MIRRORED else edge


@inlined
def _fill(
    plane: Array, before: Array, scene: Array, flat: int, width: int, step: int, border: Record
) -> None:
    """Refill a flat grey or colour plane, whose entries lie `step` pixels apart."""
    height, kind = len(plane) // width, border["kind"]
    cos, sin = np.cos(border["angle"]), np.sin(border["angle"])
    left, top = border["left"] / step + 0.5, border["top"] / step + 0.5
    right, bottom = border["right"] / step - 0.5, border["bottom"] / step - 0.5
    for row in range(height):
        for column in range(width):
            across, down = (column - (width - 1) / 2) * border["mirror"], row - (height - 1) / 2
            x, y = across * cos - down * sin, across * sin + down * cos
            if left - 0.5 <= x <= right + 0.5 and top - 0.5 <= y <= bottom + 0.5:
                continue
            at = row * width + column
            if kind == FLAT:
                plane[at] = flat
            elif kind == SCENE:
                plane[at] = scene[at]
            else:
                x, y = _inward(x, left, right, kind), _inward(y, top, bottom, kind)
                across, down = (x * cos + y * sin) * border["mirror"], y * cos - x * sin
                source_column = min(max(int(across + width / 2), 0), width - 1)
                source_row = min(max(int(down + height / 2), 0), height - 1)
                plane[at] = before[source_row * width + source_column]


@kernel
def _apply(patches: Array, borders: Array, scenes: Array, window: Window) -> None:
    start, width = colour_start(window), 2 * window.columns + 2
    end = start + window.rows * window.columns
    reach = np.hypot(window.columns + 1, window.rows + 1)
    for row in range(len(patches)):
        border, patch = borders[row], patches[row]
        if min(-border["left"], -border["top"], border["right"], border["bottom"]) > reach:
            continue
        before, scene = patch.copy(), scenes[border["scene"]]
        greys = patch[:start].view(np.uint8), before.view(np.uint8), scene.view(np.uint8)
        _fill(greys[0], greys[1], greys[2], border["grey"], width, 1, border)
        if (before[start:end] != NO_COLOUR).any():
            colours = patch[start:end], before[start:], scene[start:]
            _fill(colours[0], colours[1], colours[2], border["colour"], window.columns, 2, border)
