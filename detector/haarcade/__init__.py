"""Fast object detection with boosted cascades."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from haarcade.annotation.run import annotate
    from haarcade.detections import Detection, Detections
    from haarcade.detector import Detector
    from haarcade.drawing.covers import redact
    from haarcade.drawing.crops import crop
    from haarcade.drawing.outlines import draw
    from haarcade.errors import HaarcadeError
    from haarcade.live.watch import watch
    from haarcade.opencv.classifier import CascadeClassifier
    from haarcade.opencv.grouping import groupRectangles
    from haarcade.opencv.patch import patch_cv2
    from haarcade.tracking.tracker import Frame, Tracker

__version__: str
__all__ = [
    "CascadeClassifier",
    "Detection",
    "Detections",
    "Detector",
    "Frame",
    "HaarcadeError",
    "Tracker",
    "annotate",
    "crop",
    "draw",
    "groupRectangles",
    "patch_cv2",
    "redact",
    "watch",
]

# Loaded on first use, so that `haarcade --help` waits for neither Numba nor OpenCV.
_HOMES = {
    "CascadeClassifier": "opencv.classifier",
    "Detection": "detections",
    "Detections": "detections",
    "Detector": "detector",
    "Frame": "tracking.tracker",
    "HaarcadeError": "errors",
    "Tracker": "tracking.tracker",
    "annotate": "annotation.run",
    "crop": "drawing.crops",
    "draw": "drawing.outlines",
    "groupRectangles": "opencv.grouping",
    "patch_cv2": "opencv.patch",
    "redact": "drawing.covers",
    "watch": "live.watch",
}


def _load(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("haarcade")
    if name not in _HOMES:
        raise AttributeError(f"module 'haarcade' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"haarcade.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
