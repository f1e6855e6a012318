"""Cutting a face out of a photo."""

import math
from typing import cast

import cv2
import numpy as np

from haarcade.arrays import Pixels
from haarcade.detections import Detection

CROP_SCALE = 1.6
FACE_POINTS = 5


def crop(image: Pixels, detection: Detection) -> Pixels:
    """Return a square around the detection at the photo's own scale, turned to level the eyes."""
    x, y, width, height = detection.box.tolist()
    side = max(round(CROP_SCALE * max(width, height)), 1)
    angle = 0.0
    if detection.landmarks is not None and len(detection.landmarks) == FACE_POINTS:
        across, down = (detection.landmarks[1] - detection.landmarks[0]).tolist()
        angle = math.degrees(math.atan2(down, across))
    # warpAffine takes no image past 32,767 pixels a side, so give it the neighbourhood only.
    corner = np.rint([x + (width - side) / 2, y + (height - side) / 2])
    left, top = (corner - side).clip(0, np.array(image.shape[1::-1]) - 1).astype(int)
    corner -= left, top
    matrix = cv2.getRotationMatrix2D((corner + (side - 1) / 2).tolist(), angle, 1)
    matrix[:, 2] -= corner
    nearby = image[top : top + 3 * side, left : left + 3 * side]
    return cast(Pixels, cv2.warpAffine(nearby, matrix, (side, side), flags=cv2.INTER_CUBIC))
