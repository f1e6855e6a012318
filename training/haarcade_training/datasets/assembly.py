"""Turning label records into photos."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from haarcade.arrays import Array
from haarcade.labels.finding import ImageFinder
from haarcade.labels.records import Box, Picture
from haarcade.media.images import read_grey, read_image
from haarcade_training.datasets.photo import Photo


def assemble(pictures: Sequence[Picture], finder: ImageFinder) -> dict[Photo, str]:
    """Return the photos in the order of their names, each with its part of the set."""
    boxes = [box for picture in pictures for box in picture.boxes]
    point_names = max((tuple(box.points) for box in boxes), key=len, default=())
    has_classes = any(box.label for box in boxes)
    named = sorted(((finder.name_of(each.path), each) for each in pictures), key=itemgetter(0))
    return {_photo(each, name, point_names, has_classes): each.part for name, each in named}


def _photo(picture: Picture, name: str, point_names: tuple[str, ...], has_classes: bool) -> Photo:
    boxes = picture.boxes
    return Photo(
        name,
        partial(read_grey, picture.path),
        picture.size,
        boxes=np.array([box.xywh for box in boxes], np.float32).reshape(-1, 4),
        ignored=np.array([box.ignored for box in boxes], bool),
        points=_points(boxes, point_names) if point_names else None,
        has_background=picture.has_background,
        ellipses=_ellipses(boxes),
        path=picture.path,
        rough_points=np.array([box.rough_points for box in boxes], bool),
        load_colour=partial(read_image, picture.path),
        labels=np.array([box.label for box in boxes], str) if has_classes else None,
        point_names=point_names,
    )


def _points(boxes: list[Box], names: tuple[str, ...]) -> Array:
    """An object has all of the points, or none."""
    wanted, absent = set(names), [(np.nan, np.nan)] * len(names)
    rows = [
        [box.points[name] for name in names] if box.points.keys() >= wanted else absent
        for box in boxes
    ]
    return np.array(rows, np.float32).reshape(-1, len(names), 2)


def _ellipses(boxes: list[Box]) -> Array | None:
    if not any(box.ellipse for box in boxes):
        return None
    return np.array([box.ellipse or [np.nan] * 5 for box in boxes])
