"""What kernels share: a window, and the candidates that are seen through it."""

from typing import NamedTuple

from haarcade.simd.lanes import vector_bits

LANES = 32 if vector_bits() == 512 else 16
"""With narrower registers, 32 lanes of everything no longer fit in them."""
FEW_LANES = 16
"""A block of so few patches is no wider, and so needs half the cache."""


class Window(NamedTuple):
    """A grid of cells, each 2×2 pixels, with the object at its centre."""

    columns: int
    rows: int
    object_height: int
    """In the window's pixels."""
    margin_x: int
    margin_y: int
    """Cells on each side that are left out of the window's contrast and brightness."""
    variance_floor: int
    brightness_floor: int
    """Added to those of the cells, so that noise in flat or dark parts is not magnified."""
    object_width: int = 0
    """If not 0, each patch is stretched so that its box is this wide, whatever its shape."""


# The columns of an array of poses, which is float32 with a row for each.
X, Y, WIDTH, HEIGHT = 0, 1, 2, 3
"""The object's centre and size, in the image's pixels."""
ANGLE = 4
"""Radians, clockwise on screen."""
MIRROR = 5
"""-1 where the window shows the object mirrored, so that all profiles face one way; else 1."""
IMAGE = 6
"""Which of the pyramid's images it lies in."""
POSE_SIZE = 7

# A candidate is a pose followed by these.
SCORE = 7
"""The running score."""
MEAN_SCORE, SUPPORT = 8, 9
"""Of the candidates last merged into this one; and how many windows it stands for."""
RIVALRY = 10
"""From 0 to 1: how much of it a better candidate already accounts for."""
STAGE_SCORES = 11
"""From here on: the front's score, then that of every view of every stage."""
