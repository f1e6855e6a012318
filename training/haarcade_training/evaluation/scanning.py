"""Running models over a set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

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
    only_labelled_classes: bool = False,
) -> list[Evaluation]:
    """Score each detector on all its candidates. See `score` for `only_labelled_classes`."""
    problems = Problems()
    done = count(1)

    def visit(photo: Photo) -> list[Detections]:
        show(f"Scanning images: {next(done):,} of {len(photos):,}")
        with problems.at():
            kinds = {detector.uses_colour for detector in detectors.values()}
            pixels = {colour: photo.pixels(colour) for colour in kinds}
            search = _search_crop if photo.is_crop else _search_whole
            return [search(each, pixels[each.uses_colour]) for each in detectors.values()]
        return []

    by_photo = map_threads(visit, photos, threads)
    problems.raise_any()
    evaluations = []
    for (name, detector), *found in zip(detectors.items(), *by_photo, strict=True):
        results = list(zip(photos, found, strict=True))
        evaluation = score(name, detector.threshold, results, least_overlap, only_labelled_classes)
        heights = detector.min_size, detector.max_size or np.inf
        evaluations.append(replace(evaluation, searched_heights=heights))
    return evaluations


def trial_detector(model: bytes, photos: Sequence[Photo]) -> Detector:
    """Open a model's content. One that knows no size range searches down to these objects."""
    heights = [h for photo in photos if not photo.is_crop for h in photo.boxes[~photo.ignored, 3]]
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "model").write_bytes(model)
        detector = Detector(path, threads=1)
        if detector.size_range or not heights:
            return detector
        return Detector(path, min_size=max(int(0.8 * np.percentile(heights, 2)), 16), threads=1)


def _search_whole(detector: Detector, image: Pixels) -> Detections:
    return detector.detect(image, threshold=0)


def _search_crop(detector: Detector, crop: Pixels) -> Detections:
    """A detector needs room around an object, so the crop's edge is repeated outwards."""
    scale = _CROP_HEIGHT / len(crop)
    width = int(np.clip(round(crop.shape[1] * scale), 1, 32 * _CROP_HEIGHT))
    left, top = width // 4, _CROP_HEIGHT // 4
    margins = [(top, top), (left, left), (0, 0)][: crop.ndim]
    padded = np.pad(resize(crop, (width, _CROP_HEIGHT)), margins, "edge")
    found: Detections = detector.detect(padded, min_size=3 * top, max_size=len(padded), threshold=0)
    boxes = (found.boxes - (left, top, 0, 0)) / scale
    return replace(found, boxes=boxes.astype(np.float32), landmarks=None, image_size=None)
