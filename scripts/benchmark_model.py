"""The face model on held-out photos, and how its time grows with pixels and falls with threads.

benchmark_model.py [MODEL]. Needs HAARCADE_DATA.
"""

import csv
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from haarcade import Detector
from haarcade_training.evaluation.matching import FALSE_ALARM, HIT, match
from train_face_model import face_photos

DATA = Path(os.environ["HAARCADE_DATA"])
ORDINARY_PHOTO = 200_000


def found_objects(detector, photo, brightness=1.0):
    """The detections, and for each the row of the object that it found, or -1."""
    found = detector.detect((photo.load() * brightness).round().astype(np.uint8))
    return found, match(found.boxes, found.scores, photo)


def recall(detector, photos, brightness=1.0):
    hits = sum((found_objects(detector, p, brightness)[1].outcomes == HIT).sum() for p in photos)
    return hits / sum(photo.object_count for photo in photos)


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
    sources, groups = defaultdict(list), defaultdict(list)
    for photo in face_photos(DATA)[1]:
        if photo.name in labels:
            sources[photo.name.split("/")[1]].append(photo)
            groups[labels[photo.name]["group"]].append(photo)
    del groups[""]
    detector = Detector(model, threads=1)

    print(
        "| held-out source | faces | recall | at a quarter of the brightness |\n|---|---|---|---|"
    )
    for name, photos in sorted(sources.items()):
        faces = sum(photo.object_count for photo in photos)
        bright, dim = recall(detector, photos), recall(detector, photos, 0.25)
        print(f"| {name} | {faces} | {bright:.3f} | {dim:.3f} |")
    print("\n| FairFace group | faces | recall (target: within 0.03 of the best) |\n|---|---|---|")
    for name, photos in sorted(groups.items()):
        print(f"| {name} | {len(photos)} | {recall(detector, photos):.3f} |")

    marked = [p for p in sources["mtfl"] if p.object_count == 1]
    marked = [p for p in marked if labels[p.name]["points_by"] == "people"]
    mean, median, share = landmark_error(detector, marked)
    print(f"\nLandmark error (target: 7%): mean {mean:.2%}, median {median:.2%}", end=" ")
    print(f"on the {share:.1%} of {len(marked)} MTFL faces that were found")
    whole = sources["wider-scenes"] + sources["actions"] + sources["caltech"]
    false = sum((found_objects(detector, p)[1].outcomes == FALSE_ALARM).sum() for p in whole)
    photos = sum(p.size[0] * p.size[1] for p in whole) / ORDINARY_PHOTO
    print(f"False alarms in twenty photos of 0.2 megapixels (target: 1): {20 * false / photos:.1f}")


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
    for section in accuracy, scaling:
        section(sys.argv[1] if len(sys.argv) > 1 else "face")
