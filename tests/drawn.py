"""Made-up detections and images to draw on."""

import numpy as np

from haarcade import Detections

EYES = "left_eye", "right_eye", "left_mouth"


def found(*boxes, **fields):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return Detections(boxes, np.ones(len(boxes), np.float32), **fields)


def leaning(box, degrees, names=EYES):
    """One face, with two eyes and a mouth turned clockwise about its centre."""
    x, y, width, height = box
    turned = np.array([-1 - 1j, 1 - 1j, 1j]) * max(width, height) / 5 * 1j ** (degrees / 90)
    points = np.c_[turned.real + x + width / 2, turned.imag + y + height / 2]
    return found(box, landmarks=points[None].astype(np.float32), landmark_names=names)


def noise(side):
    return np.random.default_rng(0).integers(1, 256, (side, side, 3), np.uint8)
