"""Checking labels against their images, and joining the two into photos."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from haarcade.arrays import Array
from haarcade.media.images import image_size, read_grey, read_image
from haarcade_training.datasets.finding import ImageFinder
from haarcade_training.datasets.labels import Entry, Mark
from haarcade_training.datasets.photo import Photo
from haarcade_training.datasets.problems import DatasetError, Problems

_LARGEST_BOX = 10
"""In multiples of the image's longer side."""


def assemble(
    entries: Sequence[Entry], finder: ImageFinder, label: str | None, problems: Problems
) -> list[Photo]:
    unwanted = _other_labels(entries, label, finder)
    by_image = defaultdict(list)
    for entry in entries:
        by_image[entry.image].append(entry)
    point_count = max((len(mark.points) // 2 for e in entries for mark in e.marks
                       if mark.label not in unwanted), default=0)  # fmt: skip
    photos = []
    for image, group in by_image.items():
        with problems.at(None if group[0].where == image else group[0].where):
            size = image_size(image)
            marks: dict[tuple[float, ...], Mark] = {}
            for entry in group:
                _check_size(entry, size)
                for mark in entry.marks:
                    mark = _in_pixels(mark, size) if entry.relative else mark
                    if mark.label in unwanted:
                        continue
                    if cause := _fault(mark, size):
                        problems.add(mark.where, cause)
                    else:
                        marks.setdefault(tuple(mark.box), mark)
            kept = list(marks.values())
            photo = Photo(
                finder.name_of(image),
                partial(read_grey, image),
                size,
                np.array([mark.box for mark in kept], np.float32).reshape(-1, 4),
                np.array([mark.ignored for mark in kept], bool),
                _points(kept, point_count) if point_count else None,
                all(entry.has_background for entry in group),
                _ellipses(kept),
                image,
                np.array([mark.rough_points for mark in kept], bool),
                partial(read_image, image),
            )
            photos.append(photo)
    return sorted(photos, key=lambda photo: photo.name)


def _other_labels(entries: Sequence[Entry], label: str | None, finder: ImageFinder) -> set[str]:
    """Return the classes to treat as background: a model finds one kind of object."""
    spellings = Counter(mark.label for entry in entries for mark in entry.marks if mark.label)
    classes = {name.casefold() for name in spellings}
    listing = ", ".join(f"{name} ({count:,})" for name, count in spellings.most_common(100))
    if label is None and len(classes) > 1:
        raise DatasetError(f"{finder.root}: choose one class with --label: {listing}")
    if label is not None and label.casefold() not in classes:
        raise DatasetError(f"{finder.root}: no class is called {label}; found {listing or 'none'}")
    return {name for name in spellings if label and name.casefold() != label.casefold()}


def _check_size(entry: Entry, size: tuple[int, int]) -> None:
    if entry.size and all(entry.size) and tuple(entry.size) != size:
        turned = tuple(entry.size) == size[::-1]
        raise ValueError(
            f"labelled at {entry.size[0]:g}×{entry.size[1]:g}, but {entry.image} is "
            f"{size[0]}×{size[1]}" + (" when turned upright by its EXIF tag" if turned else "")
        )


def _in_pixels(mark: Mark, size: tuple[int, int]) -> Mark:
    return mark._replace(box=[a * b for a, b in zip(mark.box, size * 2, strict=True)])


def _fault(mark: Mark, size: tuple[int, int]) -> str | None:
    x, y, width, height = mark.box
    if max(width, height) > _LARGEST_BOX * max(size):
        return f"the box is {width:g}×{height:g}, in an image of {size[0]}×{size[1]}"
    if mark.ellipse and min(mark.ellipse[:2]) <= 0:
        return "the ellipse's radii should be above zero"
    if mark.ignored:
        return None
    if min(width, height) <= 1:
        return f"the box is {width:g}×{height:g}; its width and height should be several pixels"
    if x >= size[0] or y >= size[1] or x + width <= 0 or y + height <= 0:
        return f"the box at {x:g}, {y:g} lies outside the image, which is {size[0]}×{size[1]}"
    return None


def _points(marks: list[Mark], count: int) -> Array:
    absent = [np.nan] * (2 * count)
    rows = [mark.points if len(mark.points) == 2 * count else absent for mark in marks]
    return np.array(rows, np.float32).reshape(-1, count, 2)


def _ellipses(marks: list[Mark]) -> Array | None:
    if not any(mark.ellipse for mark in marks):
        return None
    return np.array([mark.ellipse or [np.nan] * 5 for mark in marks])
