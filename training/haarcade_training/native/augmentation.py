"""Pictures as they might also have been taken.

Objects and backgrounds get the same changes, or the trainer would learn the changes.
"""

import math
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.recipe import Augmentation

MAX_SCENE_PIXELS = 4_000_000
_LEVELS = (np.arange(256, dtype=np.float32) / 255).reshape(256, 1, 1)


@dataclass(frozen=True)
class Augmenter:
    shares: Augmentation
    mirror: bool
    rotation: float
    """Degrees either way by which objects may lie turned."""

    @property
    def border(self) -> int:
        """What fills the corners of a turned picture."""
        return cv2.BORDER_REFLECT if self.mirror else cv2.BORDER_REPLICATE

    def relight(self, image: Pixels, random: np.random.Generator) -> Pixels:
        """Other light, colour, focus and noise."""
        shares, result = self.shares, cast(Array, image)
        blur, exposure, noise, haze, tint, colours, amount = random.random(7).tolist()
        if result.ndim == 3 and colours < shares.greyed:
            result = cv2.cvtColor(result, cv2.COLOR_BGR2GRAY)
        elif result.ndim == 3 and colours < shares.greyed + shares.swapped:
            result = cv2.cvtColor(result, cv2.COLOR_BGR2RGB)
        elif result.ndim == 2 and colours < shares.swapped:  # Toned, as old prints are.
            result = cv2.cvtColor(result, cv2.COLOR_GRAY2BGR)
        if blur < shares.blurred:
            across, down = random.uniform(0.5, 1.7) * random.uniform(0.75, 1.25, 2)
            result = cv2.GaussianBlur(result, (0, 0), across, sigmaY=down)
        elif blur > 1 - shares.sharpened:
            boost, soft = random.uniform(0.3, 1.2), cv2.GaussianBlur(result, (0, 0), 1)
            result = cv2.addWeighted(result, 1 + boost, soft, -boost, 0)
        gain = 0.2 + 0.4 * amount if exposure < shares.dim else 0.75 + 0.5 * amount
        gain = 1.3 + amount if exposure > 1 - shares.overexposed else gain
        lift = random.uniform(0, 0.3) if haze < shares.hazy else 0
        curve = _LEVELS ** math.exp(random.normal(0, 0.25)) * (255 * (1 - lift) * gain)
        if result.ndim == 3:
            spread = 0.35 if tint < shares.strong_tint else shares.tint_spread
            curve = curve * np.exp(random.normal(0, spread, 3))
        result = cv2.LUT(result, np.minimum(curve + (255 * lift + 0.5), 255).astype(np.uint8))
        if noise < shares.noisy:
            reach = int(random.integers(2, 10) * min(gain, 1)) + 1
            grain = random.integers(-reach, reach + 1, result.shape, np.int8)
            result = cv2.add(result, grain, dtype=cv2.CV_8U)
        return cast(Pixels, result)

    def same_scene(self, photo: Photo, scale: float, random: np.random.Generator) -> Photo:
        """A copy in which the objects can still be found."""
        degrees = random.uniform(-self.rotation, self.rotation)
        scene = transformed(photo, scale, 1, degrees, cv2.BORDER_REPLICATE)
        return with_pixels(scene, self.relight(scene.pixels(), random))

    def new_background(self, photo: Photo, scale: float, random: np.random.Generator) -> Photo:
        """A copy that is as new a source of false alarms as it can be."""
        empty, degrees = not len(photo.boxes), random.uniform(-self.rotation, self.rotation)
        turned, flipped, upside_down, inverted, hidden = random.random(5).tolist()
        if turned < self.shares.turned:
            degrees += random.normal(0, 30 if empty else 15)
        # A mirrored border could hold an object that has no box.
        border = self.border if empty else cv2.BORDER_REPLICATE
        scene = transformed(photo, scale, math.exp(random.normal(0, 0.12)), degrees, border)
        image, boxes = scene.pixels(), scene.boxes
        flips = [self.mirror and flipped < 0.5, upside_down < 0.12]
        flips[0] ^= flips[1]  # A half turn, which is no mirror image.
        for axis in np.flatnonzero(flips).tolist():
            image = cast(Pixels, cv2.flip(image, 1 - axis))
            boxes[:, axis] = scene.size[axis] - boxes[:, axis] - boxes[:, axis + 2]
        if inverted < 0.02:
            image = 255 - image
        if hidden < 0.3 and empty:
            centre, radius = random.random(2) * scene.size, random.uniform(10, 40)
            image = cover(image, centre, radius, image, random)
        return with_pixels(scene, self.relight(image, random))


def area(photo: Photo) -> int:
    return photo.size[0] * photo.size[1]


def with_pixels(photo: Photo, image: Pixels) -> Photo:
    """Within the trainer, `load` gives grey or BGR, whichever is trained on."""
    return replace(photo, load=lambda: image, load_colour=None, size=image.shape[1::-1])


def warp(image: Pixels, matrix: Array, size: tuple[int, int], border: int) -> Pixels:
    """Apply a 2×3 map between coordinates that count from the corner, without aliasing."""
    scale = math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    matrix, result = matrix.copy(), cast(Array, image)
    if scale < 0.7:
        height, width = image.shape[:2]
        smaller = max(round(width * scale * 1.1), 1), max(round(height * scale * 1.1), 1)
        result = cv2.resize(image, smaller, interpolation=cv2.INTER_AREA)
        matrix[:, :2] *= width / smaller[0], height / smaller[1]
    matrix[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2
    return cast(Pixels, cv2.warpAffine(result, matrix, size, borderMode=border))


def turning(scale: float, stretch: float, degrees: float, source: Array, target: Array) -> Array:
    """The map that stretches, scales and turns about `source`, and puts that at `target`."""
    cos, sin = (scale * function(math.radians(degrees)) for function in (math.cos, math.sin))
    x, y = source[0] * stretch, source[1]
    return np.array(
        [
            [cos * stretch, -sin, target[0] - cos * x + sin * y],
            [sin * stretch, cos, target[1] - sin * x - cos * y],
        ]
    )


def transformed(photo: Photo, scale: float, stretch: float, degrees: float, border: int) -> Photo:
    """Each box becomes the bounds of the ellipse that it held. Those that leave are ignored."""
    scale = min(scale, (MAX_SCENE_PIXELS / area(photo)) ** 0.5)
    image, half = photo.pixels(), np.array(photo.size) / 2
    size = max(round(photo.size[0] * scale * stretch), 1), max(round(photo.size[1] * scale), 1)
    matrix = turning(scale, stretch, degrees, half, np.array(size) / 2)
    if (scale, stretch, degrees) != (1, 1, 0):
        image = warp(image, matrix, size, border)
    centres = (photo.boxes[:, :2] + photo.boxes[:, 2:] / 2) @ matrix[:, :2].T + matrix[:, 2]
    sizes = np.sqrt(photo.boxes[:, 2:] ** 2 @ matrix[:, :2].T ** 2)
    boxes = np.hstack([centres - sizes / 2, sizes]).astype(np.float32)
    ignored = photo.ignored | ((centres < 0) | (centres > size)).any(axis=1)
    scene = replace(photo, boxes=boxes, ignored=ignored, points=None, ellipses=None)
    return with_pixels(scene, image)


def cover(
    image: Pixels, centre: Array, radius: float, other: Pixels, random: np.random.Generator
) -> Pixels:
    """The image with an ellipse of `other` laid over it."""
    size = image.shape[1::-1]
    shift = centre - random.random(2) * other.shape[1::-1]
    top = cv2.warpAffine(other, np.c_[np.eye(2), shift], size, borderMode=cv2.BORDER_WRAP)
    if top.ndim != image.ndim:
        top = cv2.cvtColor(top, cv2.COLOR_GRAY2BGR if top.ndim == 2 else cv2.COLOR_BGR2GRAY)
    mask = np.zeros(size[::-1], np.uint8)
    axes = (2 * radius, 2 * radius * random.uniform(0.7, 1.8))
    cv2.ellipse(mask, (centre.tolist(), axes, random.uniform(0, 180)), (255,), -1, cv2.LINE_AA)
    share = cv2.blur(mask, (2, 2)).astype(np.float32) / 255
    return cast(Pixels, cv2.blendLinear(top, image, share, 1 - share))
