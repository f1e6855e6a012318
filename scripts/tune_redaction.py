"""Print the figures from which to set `haarcade/annotation/tuning.py` for a new face model.

    HAARCADE_DATA=... python scripts/tune_redaction.py [covers] [flags] [--sample N]

It uses held-out photos only. From the first table take the row that covers least while at most 6%
of faces leak; unlabelled faces count as needless cover there, so that figure runs high. Set those
values, then from the second table take the row that flags the fewest photos and still holds most
leaks. Raise `settings.REVISION` for a release.
"""

import argparse
import math
import os
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmark_redaction import Coverage, cover_figures, coverage, flag_figures
from face_recipe import face_photos
from haarcade import Detector, redact
from haarcade.annotation.candidates import lowest_score, sort_out
from haarcade.annotation.findings import Annotation, Entry, Findings, to_boxes, to_detections
from haarcade.annotation.flags import flags_of
from haarcade.annotation.tuning import TUNING, Tuning
from haarcade.detections import scale_odds
from haarcade.labels import Box, Picture, read_labels
from haarcade.media.images import image_size, read_image

CROWDED = "wider-scenes", "wider-negatives", "actions", "everyday", "classrooms"
ORDINARY = ("caltech", "everyday", "actions")
MIN_SIZES, ODDS = (16, 20), (0.5, 0.3)
CROWD_GAINS, SMALL_SHARES = (1000, 10_000), (0.005, 0.01, 0.014, 0.02)
SHEET = 1024, 768
NEAR_MISS_RISKS, SMALL_FACE_RISKS = (0.3, 0.6, 1.5, 3), (0.05, 0.1, 0.15, 0.3)


def collages(photos: Sequence[Picture], folder: Path) -> list[Picture]:
    """The photos are far smaller than users' are, and a cover's harm goes by its share of one."""
    sheets, x, y, lowest = [], 0, math.inf, 0
    for photo in sorted(photos, key=lambda photo: photo.size[1]):
        width, height = photo.size
        if x + width > SHEET[0]:
            x, y = 0, lowest
        if y + height > SHEET[1]:
            x = y = 0
            sheets.append((np.zeros((*SHEET[::-1], 3), np.uint8), []))
        pixels, boxes = sheets[-1]
        pixels[y : y + height, x : x + width] = read_image(photo.path)[: SHEET[1], : SHEET[0]]
        boxes += [Box(box.x + x, box.y + y, box.width, box.height) for box in photo.boxes]
        x, lowest = x + width, y + height
    for number, (pixels, _) in enumerate(sheets):
        cv2.imwrite(str(folder / f"{number}.bmp"), pixels)
    return [Picture(str(folder / f"{n}.bmp"), SHEET, boxes) for n, (_, boxes) in enumerate(sheets)]


def search(photos: Sequence[Picture], min_size: float, odds: float) -> list[list[Annotation]]:
    detector = Detector(preset=TUNING.preset, min_size=min_size, threads=1)
    lowest = lowest_score(scale_odds(detector.threshold, odds), heeds_crowds=True)
    return [to_boxes(detector.detect(each.path, rotate=True, threshold=lowest)) for each in photos]


def findings_of(
    photos: Sequence[Picture], results: Sequence[list[Annotation]], model: Detector, tuning: Tuning
) -> Iterator[Findings]:
    threshold = scale_odds(model.threshold, tuning.odds)
    for photo, candidates in zip(photos, results, strict=True):
        boxes = sort_out(candidates, photo.size, threshold, True, tuning)
        yield Findings(*photo.size, 1, "", *boxes, threshold=threshold)


def covered(photo: Picture, findings: Findings, model: Detector) -> Coverage:
    white = np.full(photo.size[::-1], 255, np.uint8)
    found = to_detections(findings.boxes, landmark_names=model.landmark_names)
    return coverage(photo, redact(white, found, "mask") == 0)


def tune_covers(photos: Sequence[Picture], empty: Sequence[Picture], model: Detector) -> None:
    megapixels = sum(photo.size[0] * photo.size[1] for photo in empty) / 1e6
    print("| min_size | odds | crowd_gain | small_share | leaks | of 12 to 24 px |", end="")
    print(" needless | worst | false covers a megapixel of background | CPU ms a photo |")
    for min_size in MIN_SIZES:
        started = time.process_time()
        results = search(photos, min_size, min(ODDS))
        milliseconds = 1000 * (time.process_time() - started) / len(photos)
        alarms = search(empty, min_size, min(ODDS))
        for odds, gain, share in product(ODDS, CROWD_GAINS, SMALL_SHARES):
            tuning = TUNING._replace(odds=odds, crowd_gain=gain, small_share=share)
            pairs = zip(photos, findings_of(photos, results, model, tuning), strict=True)
            figures = cover_figures([covered(*pair, model) for pair in pairs])
            false = sum(len(each.boxes) for each in findings_of(empty, alarms, model, tuning))
            cells = [min_size, f"{odds:.2f}", gain, share]
            cells += [*(f"{figure:.1%}" for figure in figures)]
            cells += [f"{false / megapixels:.1f}", f"{milliseconds:.0f}"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


def tune_flags(photos: Sequence[Picture], model: Detector) -> None:
    results = search(photos, TUNING.min_size, TUNING.odds)
    found = list(findings_of(photos, results, model, TUNING))
    measured = [covered(*pair, model) for pair in zip(photos, found, strict=True)]
    entries = [Entry(0, "", "", findings=findings) for findings in found]
    print(f"{sum(each.leaks for each in measured)} leaks in {len(photos)} photos with faces.")
    print("| near_miss_risk | small_face_risk | photos flagged | leaks held |")
    for near, small in product(NEAR_MISS_RISKS, SMALL_FACE_RISKS):
        tuning = TUNING._replace(near_miss_risk=near, small_face_risk=small)
        share, held = flag_figures(measured, [bool(flags_of(entry, tuning)) for entry in entries])
        print(f"| {near} | {small} | {share:.1%} | {held:.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["covers", "flags"])
    parser.add_argument("--sample", type=int, default=600)
    options = parser.parse_args()
    data, model = Path(os.environ["HAARCADE_DATA"]), Detector(preset=TUNING.preset)
    held_out = {Path(photo.path) for photo in face_photos(data)[1]}
    photos = [each for each in read_labels(data / "faces/faces.csv") if Path(each.path) in held_out]

    def sample(folders: Sequence[str], count: int) -> list[Picture]:
        chosen = [each for each in photos if each.boxes and Path(each.path).parent.name in folders]
        return random.Random(0).sample(chosen, min(count, len(chosen)))

    if "covers" in options.parts:
        paths = sorted(path for path in held_out if path.parent.name == "imagenet")
        empty = [Picture(str(path), image_size(path)) for path in paths]
        with tempfile.TemporaryDirectory() as folder:
            tune_covers(collages(sample(CROWDED, options.sample), Path(folder)), empty, model)
    if "flags" in options.parts:
        tune_flags(sample(ORDINARY, options.sample), model)


if __name__ == "__main__":
    main()
