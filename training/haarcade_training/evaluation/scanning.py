"""Running models over a set."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

import numpy as np

from haarcade.arrays import Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.labels.problems import Problems
from haarcade.threads import map_threads
from haarcade_training.datasets.patches import resize
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.matching import LEAST_OVERLAP
from haarcade_training.evaluation.scoring import Evaluation, score

_CROP_HEIGHT = 96


def scan(
    photos: Sequence[Photo],
    detectors: Mapping[str, Detector],
    threads: int,
    least_overlap: float = LEAST_OVERLAP,
    show: Callable[[str], None] = lambda activity: None,
) -> list[Evaluation]:
    """Score each detector on all its candidates. Each photo is decoded once."""
    problems = Problems()
    done = count(1)

    def visit(photo: Photo) -> list[Detections]:
        show(f"Scanning images: {next(done):,} of {len(photos):,}")
        with problems.at():
            grey = photo.load()
            return [
                _search_crop(model, grey) if photo.is_crop else model.detect(grey, threshold=0)
                for model in detectors.values()
            ]
        return []

    by_photo = map_threads(visit, photos, threads)
    problems.raise_any()
    return [
        score(name, detector.threshold, list(zip(photos, found, strict=True)), least_overlap)
        for (name, detector), *found in zip(detectors.items(), *by_photo, strict=True)
    ]


def smallest_height(photos: Sequence[Photo]) -> int:
    """Return a `min_size` that takes in nearly all of these photos' objects."""
    heights = [h for photo in photos if not photo.is_crop for h in photo.boxes[~photo.ignored, 3]]
    return max(int(0.8 * np.percentile(heights, 2)), 16) if heights else 24


def _search_crop(detector: Detector, crop: Pixels) -> Detections:
    """A detector needs room around an object, so the crop's edge is repeated outwards."""
    scale = _CROP_HEIGHT / len(crop)
    width = int(np.clip(round(crop.shape[1] * scale), 1, 32 * _CROP_HEIGHT))
    left, top = width // 4, _CROP_HEIGHT // 4
    padded = np.pad(resize(crop, (width, _CROP_HEIGHT)), ((top, top), (left, left)), "edge")
    found = detector.detect(padded, min_size=_CROP_HEIGHT * 3 // 4, threshold=0)
    boxes = (found.boxes - (left, top, 0, 0)) / scale
    return Detections(boxes.astype(np.float32), found.scores)
