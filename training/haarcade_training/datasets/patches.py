"""Cutting small pictures out of photos."""

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels


def resize(image: Array, size: tuple[int, int]) -> Array:
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=method)


def grown(box: Array, margin: float) -> Array:
    """Return the box with `margin` times its size added on each side."""
    return np.concatenate([box[:2] - margin * box[2:], (1 + 2 * margin) * box[2:]])


def cut(image: Pixels, box: Array, size: tuple[int, int]) -> Pixels:
    """Return the box's pixels at `size`, repeating the image's edge where the box passes it."""
    width, height = np.maximum(np.rint(box[2:]), 1).astype(int).tolist()
    centre = (box[:2] + box[2:] / 2 - 0.5).tolist()
    return resize(cv2.getRectSubPix(image, (width, height), centre), size)
