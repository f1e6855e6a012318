"""Giving OpenCV 5 back the names that programs written for its cascades use."""

import os

import cv2

from haarcade.opencv.classifier import CascadeClassifier
from haarcade.opencv.grouping import groupRectangles


class _PatchedClassifier(CascadeClassifier):
    """A missing file leaves it empty, as OpenCV's does: libraries try paths until one loads."""

    def __init__(self, filename: str | os.PathLike[str] | None = None) -> None:
        super().__init__()
        if filename is not None:
            self.load(filename)


_DROPPED = {
    "CascadeClassifier": _PatchedClassifier,
    "groupRectangles": groupRectangles,
    "CASCADE_DO_CANNY_PRUNING": 1,
    "CASCADE_SCALE_IMAGE": 2,
    "CASCADE_FIND_BIGGEST_OBJECT": 4,
    "CASCADE_DO_ROUGH_SEARCH": 8,
}


def patch_cv2() -> None:
    """Add `CascadeClassifier`, `groupRectangles` and the `CASCADE_*` flags to `cv2`.

    Names that it still has are left alone, so on OpenCV 4 nothing changes.
    """
    for name, value in _DROPPED.items():
        if not hasattr(cv2, name):
            setattr(cv2, name, value)
