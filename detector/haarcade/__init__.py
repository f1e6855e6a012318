"""Fast object detection with boosted cascades."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from haarcade.annotation.job import annotate
    from haarcade.detections import Detections
    from haarcade.detector import Detector
    from haarcade.errors import HaarcadeError
    from haarcade.live.watch import watch
    from haarcade.opencv.classifier import CascadeClassifier
    from haarcade.opencv.grouping import groupRectangles

__all__ = [
    "CascadeClassifier",
    "Detections",
    "Detector",
    "HaarcadeError",
    "annotate",
    "groupRectangles",
    "watch",
]

# Loaded on first use, so that `haarcade --help` waits for neither Numba nor OpenCV.
_HOMES = {
    "CascadeClassifier": "opencv.classifier",
    "Detections": "detections",
    "Detector": "detector",
    "HaarcadeError": "errors",
    "annotate": "annotation.job",
    "groupRectangles": "opencv.grouping",
    "watch": "live.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'haarcade' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"haarcade.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
