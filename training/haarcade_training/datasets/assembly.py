"""Turning label records into photos."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from haarcade.arrays import Array
from haarcade.labels.checks import check_boxes
from haarcade.labels.finding import ImageFinder
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.records import Box, Picture
from haarcade.media.images import read_grey, read_image
from haarcade_training.datasets.photo import Photo


def assemble(
    pictures: Sequence[Picture], finder: ImageFinder, label: str | None, problems: Problems
) -> list[Photo]:
    pictures = [picture for picture in pictures if picture.frame is None]
    unwanted = _other_labels(pictures, label, finder)
    for picture in pictures:
        picture.boxes = [box for box in picture.boxes if box.label not in unwanted]
    check_boxes(pictures, problems)
    named = (box.points for picture in pictures for box in picture.boxes)
    point_names = max(map(tuple, named), key=len, default=())
    photos = [_photo(picture, finder.name_of(picture.path), point_names) for picture in pictures]
    return sorted(photos, key=lambda photo: photo.name)


def _photo(picture: Picture, name: str, point_names: tuple[str, ...]) -> Photo:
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
        point_names=point_names,
    )


def _other_labels(pictures: Sequence[Picture], label: str | None, finder: ImageFinder) -> set[str]:
    """Return the classes to treat as background: a model finds one kind of object."""
    spellings = Counter(box.label for picture in pictures for box in picture.boxes if box.label)
    classes = {name.casefold() for name in spellings}
    listing = ", ".join(f"{name} ({count:,})" for name, count in spellings.most_common(100))
    if label is None and len(classes) > 1:
        raise DatasetError(f"{finder.root}: choose one class with --label: {listing}")
    if label is not None and label.casefold() not in classes:
        raise DatasetError(f"{finder.root}: no class is called {label}; found {listing or 'none'}")
    return {name for name in spellings if label and name.casefold() != label.casefold()}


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
