"""Making positives from one picture, by turning it in space and laying it on backgrounds."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ImageOps

from haarcade.arrays import Array, Pixels
from haarcade.labels.problems import DatasetError
from haarcade.media.images import open_image, to_grey
from haarcade_training.datasets.patches import resize
from haarcade_training.datasets.photo import Photo

Angles = tuple[float, float, float]

MAX_ANGLES: Angles = (1.1, 1.1, 0.5)
"""Radians about x, y and z. These and the grey levels are opencv_createsamples' own."""
_GREY_LEVELS = 40
_LEAST_LIGHT = 0.3
_MEAN_SIDE = 56
_MOST_BLUR = 1.8
_SLACK = 0.04
_CAMERA_DISTANCE = 3
"""In multiples of the picture's longer side."""
_MOST_BACKGROUNDS = 200


class _Light(NamedTuple):
    corners: Array
    """The gain at each corner."""
    offset: float
    """From -1 to 1."""
    blur: float


def synthesise(
    picture: Photo,
    backgrounds: Sequence[Photo],
    count: int,
    random: np.random.Generator,
    max_angles: Angles = MAX_ANGLES,
) -> list[Photo]:
    """Return `count` small photos, each with the picture in its middle."""
    stamps = _read_stamps(picture)
    height, width = stamps[0].shape[:2]
    size = (2 * width, 2 * height)
    box = np.array([[width / 2, height / 2, width, height]], np.float32)
    scenes = [backgrounds[i] for i in random.permutation(len(backgrounds))[:_MOST_BACKGROUNDS]]
    photos = []
    for share, indices in enumerate(np.array_split(range(count), max(len(scenes), 1))):
        grey = scenes[share].load() if scenes else random.integers(256, size=(9, 9), dtype="u1")
        colour = scenes[share].pixels() if scenes else grey
        for index in indices:
            view, patch = _view(width, height, max_angles, random), _patch(grey, size, random)
            light = _light(random)
            in_grey, in_colour = (
                _photograph(
                    cv2.warpPerspective(stamp, view, size), resize(scene[patch], size), light
                )
                for stamp, scene in zip(stamps, (grey, colour), strict=True)
            )
            sample = Photo(
                f"{picture.name}, sample {index + 1}",
                in_grey.copy,
                size,
                box,
                np.zeros(1, bool),
                has_background=False,
                load_colour=in_colour.copy,
                labels=picture.labels,
            )
            photos.append(sample)
    return photos


def _read_stamps(picture: Photo) -> list[Array]:
    """Return the visible part at working size, in grey and in BGR: times opacity, then opacity."""
    grey, colour = picture.load(), picture.pixels()
    alpha = np.full_like(grey, 255)
    if picture.path:
        with open_image(picture.path) as image:
            if image.has_transparency_data:
                whole = ImageOps.exif_transpose(image).convert("RGBA")
                solid, alpha = whole.convert("RGB"), np.array(whole.getchannel("A"))
                grey, colour = to_grey(solid), np.array(solid)[..., ::-1]
    x, y, width, height = cv2.boundingRect(alpha)
    if min(width, height) < 8 or max(width, height) > 16 * min(width, height):
        raise DatasetError(
            f"{picture.path or picture.name}: its visible part is {width}×{height}; "
            "a picture needs sides of 8 pixels or more, one at most 16 times the other"
        )
    scale = _MEAN_SIDE / np.sqrt(width * height)
    visible = np.s_[y : y + height, x : x + width]
    opacity = np.atleast_3d(alpha[visible] / np.float32(255))
    colour = np.broadcast_to(np.atleast_3d(colour), (*grey.shape, 3))
    layers = (
        np.dstack([each[visible] * opacity, opacity]) for each in (np.atleast_3d(grey), colour)
    )
    return [resize(each, (round(width * scale), round(height * scale))) for each in layers]


def _view(width: int, height: int, max_angles: Angles, random: np.random.Generator) -> Array:
    """Return the homography of a random turn that nearly keeps the picture's area and centre."""
    # Triangular, because an object is seen nearly head-on far more often than at the limit.
    rotation, _ = cv2.Rodrigues(random.triangular(-1, 0, 1, 3) * max_angles)
    flat = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2)
    turned = flat @ rotation[:, :2].T
    seen = turned[:, :2] / (_CAMERA_DISTANCE * max(width, height) + turned[:, 2:])
    seen *= np.sqrt(width * height / cv2.contourArea(seen.astype(np.float32)))
    source = flat + np.array([width, height]) / 2 - 0.5
    # A scan never lands exactly on an object, so exact samples would teach too much precision.
    zoom, *shift = 1 + random.uniform(-_SLACK, _SLACK, 3)
    target = zoom * seen + np.array([width, height]) * shift - 0.5
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))


def _light(random: np.random.Generator) -> _Light:
    """With brightness alone varied, one feature tells the samples from everything else."""
    corners = _LEAST_LIGHT ** random.random() * random.uniform(0.6, 1.3, (2, 2))
    return _Light(corners, random.uniform(-1, 1), random.uniform(0.3, _MOST_BLUR))


def _photograph(warped: Array, backdrop: Array, light: _Light) -> Pixels:
    """Light the picture unevenly, and blur it into the backdrop."""
    pixels, opacity = warped[..., :-1], warped[..., -1:]
    gain = np.atleast_3d(resize(light.corners, (warped.shape[1], warped.shape[0])))
    lit = (pixels * gain + opacity * light.offset * _GREY_LEVELS).clip(0, 255 * opacity)
    whole = cv2.GaussianBlur(lit + (1 - opacity) * np.atleast_3d(backdrop), (0, 0), light.blur)
    return np.asarray(np.rint(whole), np.uint8)


def _patch(
    scene: Pixels, size: tuple[int, int], random: np.random.Generator
) -> tuple[slice, slice]:
    room = min(scene.shape[1] / size[0], scene.shape[0] / size[1])
    zoom = min(room, 2 ** random.uniform(-1, 2))
    width, height = (max(int(side * zoom), 1) for side in size)
    x, y = random.integers(scene.shape[1] - width + 1), random.integers(scene.shape[0] - height + 1)
    return slice(y, y + height), slice(x, x + width)
