"""The one form that every kind of labelled input is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from haarcade.arrays import Floats, Pixels


@dataclass(frozen=True, eq=False)
class Photo:
    """An image and its objects. A crop has one box that fills it; a background has none."""

    name: str
    load: Callable[[], Pixels]
    """Read the image in grey. Nothing is kept, so a set may be larger than memory."""
    size: tuple[int, int]
    """Width and height."""
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """N×4: x, y, width, height."""
    ignored: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """N: neither a positive nor background."""
    points: Floats | None = None
    """N×P×2, NaN where an object has none."""
    has_background: bool = True
    """Whether the parts outside the boxes are known to hold no object."""
