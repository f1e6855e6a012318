"""Comparing labels with their images."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from haarcade.labels.finding import ImageFinder
from haarcade.labels.parts import PARTS, TEST
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture

_LARGEST_BOX = 10
"""In multiples of the image's longer side."""


def measured(pictures: Iterable[Picture], finder: ImageFinder, problems: Problems) -> list[Picture]:
    """Return one record for each picture, with a photo's true size."""
    joined: dict[tuple[str, int | None], Picture] = {}
    for picture in pictures:
        with problems.at(picture.where or None):
            size = _true_size(picture, finder) if picture.frame is None else picture.size
            key = picture.path, picture.frame
            if key not in joined:
                joined[key] = replace(picture, size=size, boxes=[])
            joined[key].boxes += picture.boxes
            joined[key].has_background &= picture.has_background
            if picture.part in PARTS[1:] and joined[key].part != TEST:
                joined[key].part = picture.part
    problems.settle_missing(len(joined))
    return list(joined.values())


def _true_size(photo: Picture, finder: ImageFinder) -> tuple[int, int]:
    stated, size = photo.size, finder.size_of(photo.path)
    if all(stated) and stated != size:
        turned = " when turned upright by its EXIF tag" if stated == size[::-1] else ""
        raise ValueError(
            f"labelled at {stated[0]}×{stated[1]}, but {photo.path} is {size[0]}×{size[1]}{turned}"
        )
    return size


def check_boxes(pictures: Sequence[Picture], problems: Problems) -> None:
    """Drop repeated boxes, and turn degenerate ones into ignored ones: something may be there."""
    sides = [(abs(box.width), abs(box.height)) for picture in pictures for box in picture.boxes]
    usual = np.median(sides, axis=0).tolist() if sides else []
    faults = []
    for picture in pictures:
        kept: dict[tuple[float, ...], Box] = {}
        for box in picture.boxes:
            if cause := _fault(box, picture.size):
                faults.append(f"{box.where}: {cause}")
                box = _ignored(box, usual, picture.size)
            kept.setdefault(box.xywh, box)
        picture.boxes = list(kept.values())
    problems.leave_out(faults, len(sides), "boxes")


def _fault(box: Box, size: tuple[int, int]) -> str | None:
    x, y, width, height = box.xywh
    if all(size) and max(abs(width), abs(height)) > _LARGEST_BOX * max(size):
        return f"the box is {width:g}×{height:g}, in an image of {size[0]}×{size[1]}"
    if box.ellipse and min(box.ellipse[:2]) <= 0:
        return "the ellipse's radii should be above zero"
    if box.ignored:
        return None
    if min(width, height) <= 1:
        return f"the box is {width:g}×{height:g}; its width and height should be several pixels"
    if all(size) and (x >= size[0] or y >= size[1] or x + width <= 0 or y + height <= 0):
        return f"the box at {x:g}, {y:g} lies outside the image, which is {size[0]}×{size[1]}"
    return None


def _ignored(box: Box, usual: Sequence[float], size: tuple[int, int]) -> Box:
    """Cover the box, and an object of the usual size about its centre."""
    start, extent = np.array([box.x, box.y]), np.array([box.width, box.height])
    centre, reach = start + extent / 2, np.maximum(abs(extent), usual) / 2
    limit = np.array(size) if all(size) else np.inf
    near, far = (centre - reach).clip(0, limit), (centre + reach).clip(0, limit)
    x, y, width, height = np.concatenate([near, np.maximum(far - near, 1)]).tolist()
    return Box(x, y, width, height, box.label, ignored=True, where=box.where)
