"""The photos as the trainer reads them: shrunk where that loses nothing, kept, and batched."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import cv2
import numpy as np

from haarcade.arrays import Pixels
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.augmentation import MAX_SCENE_PIXELS, area, transformed

_BATCH_PIXELS = 2_000_000
_COVERS, _COVER_SIDE = 1000, 256
_LOOKED_AT = 24
_LEAST_COLOUR = 4


def has_colour(photos: Sequence[Photo]) -> bool:
    """Whether both objects and backgrounds come in colour. Else that would be learned."""
    kinds = [p for p in photos if p.object_count], [p for p in photos if p.has_background]
    samples = (kind[:: max(len(kind) // _LOOKED_AT, 1)] for kind in kinds)
    return all(np.mean([_is_coloured(p.pixels()) for p in sample]) > 0.2 for sample in samples)


def _is_coloured(image: Pixels) -> bool:
    return image.ndim == 3 and np.ptp(image[::4, ::4], axis=2).mean() > _LEAST_COLOUR


def prepared(photos: Sequence[Photo], scale: float, colour: bool, budget: float) -> list[Photo]:
    """The photos at `scale`. The first `budget` bytes of them to be read are kept."""
    kept: dict[Photo, Pixels] = {}

    def load(photo: Photo, size: tuple[int, int]) -> Pixels:
        nonlocal budget
        if photo in kept:
            return kept[photo]
        image = photo.pixels(colour)
        if image.ndim == 3 and not np.ptp(image[::4, ::4], axis=2).any():
            image = cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        if size != photo.size:
            image = cast(Pixels, cv2.resize(image, size, interpolation=cv2.INTER_AREA))
        if (budget := budget - image.nbytes) >= 0:
            kept[photo] = image
        return image

    def scaled(photo: Photo) -> Photo:
        size = max(round(photo.size[0] * scale), 1), max(round(photo.size[1] * scale), 1)
        exact = np.divide(size, photo.size).astype(np.float32)
        points = None if photo.points is None else photo.points * exact
        boxes, read = photo.boxes * np.tile(exact, 2), partial(load, photo, size)
        return replace(photo, load=read, load_colour=None, size=size, boxes=boxes, points=points)

    return [scaled(photo) for photo in photos]


def backgrounds_among(photos: Sequence[Photo]) -> list[Photo]:
    """The photos worth searching for false alarms: not the many that are little but an object."""
    usable = [photo for photo in photos if photo.has_background]
    free = np.array([area(p) - 3 * p.boxes[:, 2:].prod(axis=1).sum() for p in usable])
    free = np.maximum(free, [area(photo) / 20 for photo in usable])
    order = np.argsort(-free, kind="stable")
    before = np.cumsum(free[order]) - free[order]
    chosen = set(order[before < 0.97 * free.sum()].tolist())
    return [photo for row, photo in enumerate(usable) if row in chosen or not len(photo.boxes)]


def batches(photos: Sequence[Photo], least: int = 1) -> Iterator[list[Photo]]:
    """Runs of photos that are large enough to fill lanes, and at least `least` runs if possible."""
    sizes = [min(area(photo), MAX_SCENE_PIXELS) + 5000 for photo in photos]
    budget, start, total = min(_BATCH_PIXELS, sum(sizes) / least), 0, 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= budget or end == len(photos):
            yield list(photos[start:end])
            start, total = end, 0


def cover_pictures(photos: Sequence[Photo], random: np.random.Generator) -> list[Pixels]:
    """Small pictures to hide objects behind. Photos with objects serve only if all have some."""
    empty = [photo for photo in photos if not len(photo.boxes)] or photos
    chosen = (empty[row] for row in random.permutation(len(empty))[:_COVERS])
    return [
        transformed(p, min(_COVER_SIDE / area(p) ** 0.5, 1), 1, 0, cv2.BORDER_REPLICATE).load()
        for p in chosen
    ]
