"""Photos as they might also have been taken.

Objects and backgrounds get the same changes, or the trainer would learn the changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade_training.datasets.photo import Photo

CACHE_BUDGET = 1_000_000_000
"""Bytes of decoded photos that are kept. The rest are read again each time."""
MAX_SCENE_PIXELS = 4_000_000
_BATCH_PIXELS = 2_000_000
_COVERS, _COVER_SIDE = 1000, 256
_LEVELS = np.arange(256) / 255


def cached(photos: Sequence[Photo], budget: int = CACHE_BUDGET) -> list[Photo]:
    totals = np.cumsum([area(photo) for photo in photos])
    return [
        replace(photo, load=cache(photo.load)) if total <= budget else photo
        for photo, total in zip(photos, totals, strict=True)
    ]


def area(photo: Photo) -> int:
    return photo.size[0] * photo.size[1]


def batches(photos: Sequence[Photo], least: int = 1) -> Iterator[list[Photo]]:
    """Runs of photos that are large enough to fill lanes, and at least `least` runs if possible."""
    sizes = [min(area(photo), MAX_SCENE_PIXELS) + 5000 for photo in photos]
    budget, start, total = min(_BATCH_PIXELS, sum(sizes) / least), 0, 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= budget or end == len(photos):
            yield list(photos[start:end])
            start, total = end, 0


def resized(image: Pixels, scale: float, stretch: float = 1) -> tuple[Pixels, Array]:
    """The image, and the exact scale across and down."""
    if scale == stretch == 1:
        return image, np.ones(2)
    size = np.maximum(np.round(np.array(image.shape[::-1]) * scale * [stretch, 1]), 1).astype(int)
    method = cv2.INTER_AREA if scale < 0.75 else cv2.INTER_CUBIC
    result = cv2.resize(image, size.tolist(), interpolation=method)
    return np.asarray(result, np.uint8), size / image.shape[::-1]


def cover_pictures(photos: Sequence[Photo], random: np.random.Generator) -> list[Pixels]:
    """Small pictures to hide objects behind. Photos with objects serve only if all have some."""
    empty = [photo for photo in photos if not len(photo.boxes)] or photos
    chosen = [empty[row] for row in random.permutation(len(empty))[:_COVERS]]
    return [resized(p.load(), min(_COVER_SIDE / area(p) ** 0.5, 1))[0] for p in chosen]


def cover(
    image: Pixels, centre: Array, radius: float, other: Pixels, random: np.random.Generator
) -> Pixels:
    """The image with an ellipse of `other` laid over it."""
    shift = random.random(2) * other.shape[::-1] - centre
    matrix = np.c_[np.eye(2), -shift]
    top = cv2.warpAffine(other, matrix, image.shape[::-1], borderMode=cv2.BORDER_REFLECT)
    mask = np.zeros_like(image)
    axes = (2 * radius, 2 * radius * random.uniform(0.7, 1.8))
    cv2.ellipse(mask, (centre.tolist(), axes, random.uniform(0, 180)), (255,), -1, cv2.LINE_AA)
    share = cv2.blur(mask, (2, 2)).astype(np.float32) / 255
    return np.asarray(cv2.blendLinear(top, image, share, 1 - share), np.uint8)


def relit(image: Pixels, random: np.random.Generator) -> Pixels:
    """Other light, focus and noise."""
    blur, dim, noise, haze = random.random(4)
    result: Array = image
    if blur < 0.15:
        across, down = random.uniform(0.5, 1.7) * random.uniform(0.75, 1.25, 2)
        result = cv2.GaussianBlur(result, (0, 0), across, sigmaY=down)
    gain = random.uniform(0.2, 0.6) if dim < 0.15 else random.uniform(0.75, 1.25)
    lift = random.uniform(0, 0.3) if haze < 0.15 else 0
    curve = lift + (1 - lift) * gain * _LEVELS ** np.exp(random.normal(0, 0.25))
    result = cv2.LUT(result, np.minimum(255 * curve + 0.5, 255).astype(np.uint8))
    if noise < 0.15:
        reach = int(random.integers(2, 10) * min(gain, 1)) + 1
        grain = random.integers(-reach, reach + 1, result.shape, np.int8)
        result = cv2.add(result, grain, dtype=cv2.CV_8U)
    return np.asarray(result, np.uint8)


def restaged(
    photo: Photo, scale: float, random: np.random.Generator | None, upright: bool = False
) -> Photo:
    """The photo at another scale. With `random` it is relit and, unless `upright`, turned over."""
    scale = min(scale, (MAX_SCENE_PIXELS / area(photo)) ** 0.5)
    stretch = np.exp(random.normal(0, 0.12)) if random and not upright else 1
    image, exact = resized(photo.load(), scale, stretch)
    boxes = photo.boxes * np.tile(exact, 2)
    height, width = image.shape
    if random and not upright:
        matrix = np.eye(2, 3)
        if random.random() < 0.6:
            degrees = random.normal(0, 15 if len(boxes) else 30)
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1).astype(float)
            # A mirrored border could hold an object that has no box.
            border = cv2.BORDER_REPLICATE if len(boxes) else cv2.BORDER_REFLECT
            image = np.asarray(cv2.warpAffine(image, matrix, (width, height), borderMode=border))
        centres = (boxes[:, :2] + boxes[:, 2:] / 2) @ matrix[:, :2].T + matrix[:, 2]
        if random.random() < 0.5:
            image, centres[:, 0] = np.asarray(cv2.flip(image, 1)), width - centres[:, 0]
        # Upside down or in negative, a background is new clutter.
        if random.random() < 0.12:
            image, centres[:, 1] = np.asarray(cv2.flip(image, 0)), height - centres[:, 1]
        if random.random() < 0.03:
            image = 255 - image
        if random.random() < 0.3:
            centre, radius = random.random(2) * (width, height), random.uniform(10, 40)
            image = cover(image, centre, radius, image, random) if not len(boxes) else image
        boxes[:, :2] = centres - boxes[:, 2:] / 2
    if random:
        image = relit(image, random)
    return replace(
        photo,
        load=lambda: image,
        size=(width, height),
        boxes=boxes.astype(np.float32),
        points=None,
        ellipses=None,
    )
