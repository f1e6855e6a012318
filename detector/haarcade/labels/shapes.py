"""Making boxes from the shapes that labelling tools draw."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from haarcade.labels.records import Box
from haarcade.poses import ellipse_bounds

Point = Sequence[float]
Edges = tuple[float, float, float, float]
"""x, y, width and height."""


class LoosePoint(NamedTuple):
    """A landmark that is stored apart from its object."""

    name: str
    place: Point
    owner: int | None
    """The index of its box, if the file says."""


def around(points: Sequence[Point]) -> Edges:
    """Return the smallest upright box that holds the points."""
    if not points:
        raise ValueError("the shape has no points")
    across, down = zip(*points, strict=True)
    return min(across), min(down), max(across) - min(across), max(down) - min(down)


def around_rectangle(edges: Edges, degrees: float, pivot: Point) -> Edges:
    """The rectangle is turned clockwise about the pivot."""
    if not degrees:
        return edges
    x, y, width, height = edges
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    centre = complex(*pivot)
    corners = (complex(a, b) for a in (x, x + width) for b in (y, y + height))
    turned = (centre + (corner - centre) * turn for corner in corners)
    return around([(corner.real, corner.imag) for corner in turned])


def around_ellipse(centre: Point, radii: Point, degrees: float = 0) -> Edges:
    across, down = ellipse_bounds(radii[0], radii[1], math.radians(degrees))
    return centre[0] - across, centre[1] - down, 2 * across, 2 * down


def attach(boxes: list[Box], points: Iterable[LoosePoint]) -> None:
    """Give each point to its owner, or else to the smallest box that holds it."""
    for name, (x, y), owner in points:
        if owner is None:
            holders = (
                (box.width * box.height, index)
                for index, box in enumerate(boxes)
                if 0 <= x - box.x <= box.width and 0 <= y - box.y <= box.height
            )
            _, owner = min(holders, default=(0, None))
        if owner is not None:
            # By name, because people place them in any order.
            named = sorted({**boxes[owner].points, name: (x, y)}.items())
            boxes[owner] = boxes[owner]._replace(points=dict(named))
