"""The face model on held-out photos, and how its time grows with pixels and falls with threads.

benchmark_model.py [MODEL]. Needs HAARCADE_DATA.
"""

import csv
import os
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from face_recipe import face_photos
from haarcade import Detector
from haarcade_training.datasets import read_set
from haarcade_training.evaluation.matching import HIT, match
from haarcade_training.evaluation.scoring import score

DATA = Path(os.environ["HAARCADE_DATA"])
CROP, BORDER = 80, 60
SURROUNDINGS = ("bare", "on a flat colour", "on a scene", "mirrored border")
CHANGES = {
    "as they are": lambda image: image,
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "red and blue swapped": lambda image: image[..., ::-1],
    "blue cast": lambda image: cv2.multiply(image, (1.3, 1, 0.6, 0)),
    "orange cast": lambda image: cv2.multiply(image, (0.5, 0.85, 1.2, 0)),
    "a quarter of the brightness": lambda image: image // 4,
}


def found_objects(detector, photo):
    found = detector.detect(photo.pixels())
    return found, match(found.boxes, found.scores, photo)


def recall(detector, photos):
    hits = sum((found_objects(detector, photo)[1].outcomes == HIT).sum() for photo in photos)
    return hits / sum(photo.object_count for photo in photos)


def surrounded(photo, kind, scenes, random):
    """The photo, scaled to CROP pixels, in one of the SURROUNDINGS."""
    crop, border = cv2.resize(photo.pixels(), (CROP, CROP)), BORDER * (kind != "bare")
    image = cv2.copyMakeBorder(crop, *[border] * 4, cv2.BORDER_REFLECT)
    if kind == "on a flat colour":
        image[:] = random.integers(256, size=3)
    elif kind == "on a scene":
        image = cv2.resize(scenes[random.integers(len(scenes))].pixels(), image.shape[:2])
    image[border : border + CROP, border : border + CROP] = crop
    boxes = photo.boxes * np.tile(np.divide(CROP, photo.size), 2) + (border, border, 0, 0)
    return replace(photo, load_colour=lambda: image, size=image.shape[:2], boxes=boxes)


def by_group(detector, groups, scenes):
    random = np.random.default_rng(0)
    print(f"\n| FairFace group | faces | {' | '.join(SURROUNDINGS)} | mean |\n{'|---' * 7}|")
    for name, photos in sorted(groups.items()):
        shown = ([surrounded(p, kind, scenes, random) for p in photos] for kind in SURROUNDINGS)
        recalls = [recall(detector, each) for each in shown]
        cells = " | ".join(f"{value:.3f}" for value in (*recalls, np.mean(recalls)))
        print(f"| {name} | {len(photos)} | {cells} |")

    def part_of(photo):
        x, y = random.integers(np.maximum(np.subtract(photo.size, CROP // 2), 1))
        part = photo.pixels()[y : y + CROP // 2, x : x + CROP // 2].copy()
        return replace(photo, load_colour=lambda: part)

    others = [part_of(scene) for scene in scenes * (1000 // len(scenes) + 1)][:1000]
    rates = [
        np.mean(
            [len(detector.detect(surrounded(p, kind, scenes, random).pixels())) for p in others]
        )
        for kind in SURROUNDINGS
    ]
    cells = " | ".join(f"{rate:.3f}" for rate in (*rates, np.mean(rates)))
    print(f"| False alarms a non-face | {len(others)} | {cells} |")


def without_colour(model):
    detector, photos = Detector(model, threshold=0.05), read_set(DATA / "fddb-1-5")
    images = [cv2.imread(photo.path) for photo in photos]
    print("\n| FDDB's photos | recall at 144 false positives |\n|---|---|")
    for name, change in CHANGES.items():
        results = list(zip(photos, detector.detect(map(change, images)), strict=True))
        print(f"| {name} | {score(name, 0, results).recall_at(144):.3f} |")


def small_faces_in_a_large_photo(detector, photos):
    """Forty held-out photos, side by side in the middle of a camera-sized one."""
    photos = [p for p in photos if max(p.size) <= 300 and p.boxes[~p.ignored, 3].min() >= 28][:40]
    path = max((DATA / "camera-sized").rglob("*.jp*"), key=lambda path: path.stat().st_size)
    image, boxes = cv2.resize(cv2.imread(str(path)), (4000, 3000)), []
    for number, photo in enumerate(photos):
        x, y = 500 + 300 * (number % 10), 900 + 300 * (number // 10)
        image[y : y + photo.size[1], x : x + photo.size[0]] = photo.pixels()
        boxes.append(np.add(photo.boxes, (x, y, 0, 0)))
    whole = replace(
        photos[0],
        load_colour=lambda: image,
        boxes=np.concatenate(boxes),
        ignored=np.concatenate([photo.ignored for photo in photos]),
    )
    print(f"Recall of {whole.object_count} small faces in a 12-megapixel photo:", end=" ")
    print(f"{recall(detector, [whole]):.3f}; in their own photos: {recall(detector, photos):.3f}")


def landmark_error(detector, photos):
    """Mean distance over the distance between the eyes, and the share of faces found."""
    errors = []
    for photo in photos:
        found, matches = found_objects(detector, photo)
        for points, row in zip(found.landmarks, matches.objects, strict=True):
            if row >= 0:
                true = photo.points[row]
                distance = np.linalg.norm(points - true, axis=1).mean()
                errors.append(distance / np.linalg.norm(true[0] - true[1]))
    return np.mean(errors), np.median(errors), len(errors) / len(photos)


def accuracy(model):
    with (DATA / "faces" / "faces.csv").open(newline="") as file:
        labels = {row["image"]: row for row in csv.DictReader(file) if row["ignore"] == "0"}
    sources, groups, held_out = defaultdict(list), defaultdict(list), face_photos(DATA)[1]
    for photo in held_out:
        if photo.name in labels:
            sources[photo.name.split("/")[1]].append(photo)
            groups[labels[photo.name]["group"]].append(photo)
    del groups[""]
    detector = Detector(model, threads=1)

    print("| held-out source | faces | recall |\n|---|---|---|")
    for name, photos in sorted(sources.items()):
        faces = sum(photo.object_count for photo in photos)
        print(f"| {name} | {faces} | {recall(detector, photos):.3f} |")
    by_group(detector, groups, [photo for photo in held_out if "imagenet" in photo.name])

    marked = [p for p in sources["mtfl"] if p.object_count == 1]
    marked = [p for p in marked if labels[p.name]["points_by"] == "people"]
    mean, median, share = landmark_error(detector, marked)
    print(f"\nLandmark error (target: 5%): mean {mean:.2%}, median {median:.2%}", end=" ")
    print(f"on the {share:.1%} of {len(marked)} MTFL faces that were found")
    small_faces_in_a_large_photo(detector, sources["wider-scenes"] + sources["actions"])


def collage(width, height):
    """Real photos side by side, so that every size has the same detail in each pixel."""
    paths = sorted((DATA / "fddb-1-5").glob("images/*.jpg"))[:36]
    tiles = [cv2.resize(cv2.imread(str(path)), (320, 240)) for path in paths]
    rows, columns = -(-height // 240), -(-width // 320)
    picked = np.resize(tiles, (rows, columns, 240, 320, 3))
    return np.vstack([np.hstack(row) for row in picked])[:height, :width].copy()


def seconds(detector, image):
    cv2.setNumThreads(detector.threads)
    times = []
    for _ in range(max(1, 30_000_000 // (image.size // 3))):
        start = time.perf_counter()
        detector.detect(image)
        times.append(time.perf_counter() - start)
    return np.median(times)


def scaling(model):
    one, two = Detector(model, threads=1), Detector(model, threads=2)
    print("\n| size | ms | ns a pixel | two threads (target: 1.7× at 1080p) |\n|---|---|---|---|")
    for width, height in (640, 480), (1920, 1080), (4000, 3000), (6000, 4000):
        image = collage(width, height)
        turns = [(seconds(one, image), seconds(two, image)) for _ in range(5)]
        alone, shared = np.median(turns, axis=0)
        each = 1e9 * alone / (width * height)
        print(f"| {width}×{height} | {1e3 * alone:.1f} | {each:.1f} | {alone / shared:.2f}× |")


if __name__ == "__main__":
    for section in accuracy, without_colour, scaling:
        section(sys.argv[1] if len(sys.argv) > 1 else "face")
