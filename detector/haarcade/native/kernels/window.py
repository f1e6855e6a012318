"""The two pieces of geometry that kernels share: a window, and its pose in an image."""

from typing import NamedTuple


class Window(NamedTuple):
    """A grid of cells, each 2×2 pixels, with the object at its centre."""

    columns: int
    rows: int
    object_height: int
    """In the window's pixels."""
    margin_x: int
    margin_y: int
    """Cells on each side that are left out of the window's contrast."""


# The columns of an array of poses, which is float32 with a row for each candidate.
X, Y, WIDTH, HEIGHT = 0, 1, 2, 3
"""The object's centre and size, in the image's pixels."""
ANGLE = 4
"""Radians, clockwise on screen."""
MIRROR = 5
"""-1 where the window shows the object mirrored, so that all profiles face one way; else 1."""
IMAGE = 6
"""Which of the pyramid's images it lies in."""
POSE_SIZE = 7
