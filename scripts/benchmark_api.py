"""Time each call of the Python interface beside the detection and decoding that it needs, and
measure the turned search and the covers on training photos.

HAARCADE_DATA=... python scripts/benchmark_api.py [speed] [angles] [covers]
"""

import argparse
import csv
import io
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from haarcade import Detections, Detector, crop, draw, redact
from haarcade.arrays import Array, Pixels
from haarcade.boxes import iou
from haarcade.drawing.covers import COVERS, MARGIN
from haarcade.engine import Query
from haarcade.media.images import to_pixels
from haarcade.threads import map_threads, thread_count
from opencv_reference import data_folder

ALLOWED = 0.1
AVATAR = 128, 128
ANGLES = 0, 15, 30, 45, 60, 75, 90, 135, 180, 225, 270, 315

Call = Callable[[], object]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def least_seconds(*calls: Call, clock: Callable[[], float] = time.process_time) -> Array:
    """The quickest run of each. They take turns, so that a busy moment slows them alike."""
    rounds: list[list[float]] = []
    while len(rounds) < 4 or (len(rounds) < 200 and np.sum(rounds) < 0.5):
        rounds.append([])
        for call in calls:
            start = clock()
            call()
            rounds[-1].append(clock() - start)
    return np.asarray(np.min(rounds, axis=0))


def inputs() -> Iterator[tuple[str, Pixels]]:
    portrait = to_pixels("data/astronaut.jpg", colour=True)
    yield "portrait, 400×300", portrait[:300, :400].copy()
    yield "portrait, 4000×3000", cv2.resize(portrait[:300, :400], (4000, 3000))
    yield "crowd", to_pixels(sorted((data_folder() / "crowds").rglob("*.jpg"))[0], colour=True)
    video = cv2.VideoCapture(str(data_folder() / "videos" / "walkers-1080p.mp4"))
    yield "video frame, 1920×1080", video.read()[1]


def speed() -> None:
    print(f"Cost over the detection and decoding that a call needs. Target: {ALLOWED:.0%}.")
    for name, image in inputs():
        time_calls(name, image)


def time_calls(name: str, image: Pixels) -> None:
    detector = Detector(threads=1)
    query = Query("default", detector.min_size, detector.max_size, detector.threshold, 1)
    content, rgb = cv2.imencode(".jpg", image)[1].tobytes(), image[..., ::-1].copy()
    decoding = cv2.IMREAD_COLOR if detector.uses_colour else cv2.IMREAD_GRAYSCALE

    def search(pixels: Pixels = image) -> object:
        return detector.engine.find([(to_pixels(pixels, colour=detector.uses_colour), query)])

    def decode_and_search() -> object:
        return search(cv2.imdecode(np.frombuffer(content, np.uint8), decoding))

    def report(call: str, seconds: float, needed: float, judged: bool = True) -> None:
        verdict = "" if not judged else "met" if seconds <= ALLOWED * needed else "MISSED"
        print_row(call, f"{seconds * 1e6:,.0f}", f"{seconds / needed:.1%}", verdict)

    found, canvas = detector.detect(image), image.copy()
    (detection,) = least_seconds(search)
    print(f"\n{name}: {len(found)} found in {detection * 1e3:.2f} ms\n")
    print("| call | µs more | share | target |\n|---|---|---|---|")
    for call, needed, ours in (
        ("detect", search, lambda: detector.detect(image)),
        ("detect, RGB", search, lambda: detector.detect(rgb, channels="rgb")),
        ("detect, bytes", decode_and_search, lambda: detector.detect(content)),
        ("detect, a file", decode_and_search, lambda: detector.detect(io.BytesIO(content))),
    ):
        bare, whole = least_seconds(needed, ours)
        report(call, whole - bare, bare)

    after: dict[str, Call] = {
        "to_list": found.to_list,
        "pixel_boxes": lambda: found.pixel_boxes,
        "draw, in place": partial(draw, canvas, found, in_place=True),
        **{
            f"{style}, in place": partial(redact, canvas, found, style, in_place=True)
            for style in COVERS
        },
    }
    for call, seconds in zip(after, least_seconds(*after.values()), strict=True):
        report(call, seconds, detection)
    for call, size in ("crop", None), ("crop to 128×128", AVATAR):
        pictures = crop(image, found, size)
        copies, whole = least_seconds(
            lambda pictures=pictures: [picture.copy() for picture in pictures],
            partial(crop, image, found, size),
        )
        report(f"{call}, without the copies", whole - copies, detection)
    apart: dict[str, Call] = {
        "a copy of the image": image.copy,
        "draw, with it": partial(draw, image, found),
        "redact, with it": partial(redact, image, found),
        "rotate=True, whole": partial(detector.detect, image, rotate=True),
    }
    for call, seconds in zip(apart, least_seconds(*apart.values()), strict=True):
        report(call, seconds, detection, judged=False)

    cores = thread_count(None)
    batch = partial(detector.detect, [image] * 2 * cores, threads=cores)
    bare = partial(map_threads, search, [image] * 2 * cores, cores)
    alone, together, side_by_side = least_seconds(search, batch, bare, clock=time.perf_counter)
    report(f"a batch on {cores} cores, by the clock", together / 2 - alone, alone)
    report("the same, over bare searches on those cores", together - side_by_side, side_by_side)


def labelled(folder: str, count: int) -> Iterator[tuple[Pixels, Array, Array]]:
    """Training photos, each with its boxes and whether each of them counts."""
    faces, rows = data_folder() / "faces", defaultdict(list)
    with (faces / "faces.csv").open() as file:
        for name, *values in csv.reader(file):
            if f"/{folder}/" in name and values[0]:
                rows[name].append(values[:5])
    for name in random.Random(0).sample(sorted(rows), count):
        table = np.array(rows[name], np.float32)
        yield to_pixels(faces / name, colour=True), table[:, :4], table[:, 4] == 0


def angles() -> None:
    detector = Detector(threads=1)
    photos = [*labelled("wider-scenes", 12), *labelled("actions", 18), *labelled("everyday", 12)]
    print("\n| degrees | recall | with rotate | false alarms | with rotate |\n" + "|---" * 5 + "|")
    for degrees in ANGLES:
        hits, false_alarms, faces = np.zeros(2), np.zeros(2, int), 0
        for image, boxes, counted in photos:
            size = np.array(image.shape[1::-1])
            matrix = cv2.getRotationMatrix2D((size / 2).tolist(), degrees, 1.3)
            canvas = np.abs(matrix[:, :2]) @ size
            matrix[:, 2] += (canvas - size) / 2
            turned = cv2.warpAffine(image, matrix, canvas.round().astype(int).tolist())
            truth = Detections(boxes, counted).transformed(matrix).boxes
            faces += counted.sum()
            for rotate in False, True:
                overlaps = iou(truth, detector.detect(turned, rotate=rotate).boxes)
                hits[int(rotate)] += (overlaps[counted] > 0.4).any(axis=1).sum()
                false_alarms[int(rotate)] += (overlaps < 0.2).all(axis=0).sum()
        print_row(degrees, *(hits / faces).round(2), *false_alarms)
    print(f"\n{faces} faces in {len(photos)} photos.")


def covers() -> None:
    """Near a face is within twice its box. These scenes are cut close, so faces fill much."""
    detector = Detector(preset="thorough", threads=1)
    scenes = [
        (image.shape[:2], boxes, counted, detector.detect(image, rotate=True))
        for image, boxes, counted in labelled("wider-scenes", 150)
    ]
    print("\n| margin | found faces under 60% covered | under 98% | covered away from faces |")
    print("|---|---|---|---|\n| target | 0 | | 3% |")
    for margin in sorted({0, 0.1, MARGIN, 0.2, 0.3}):
        shares, away = [], []
        for shape, boxes, counted, found in scenes:
            hidden = redact(np.ones(shape, np.uint8), found, "mask", margin=margin) == 0
            faces = Detections(boxes, counted)[(iou(boxes, found.boxes) > 0.3).any(1) & counted]
            shares += [hidden[y : y + h, x : x + w].mean() for x, y, w, h in faces.pixel_boxes]
            doubled = np.c_[boxes[:, :2] - boxes[:, 2:] / 2, 2 * boxes[:, 2:]]
            for x, y, w, h in Detections(doubled, counted).pixel_boxes:
                hidden[y : y + h, x : x + w] = False
            away.append(hidden.mean())
        under = [f"{np.mean(np.less(shares, limit)):.1%}" for limit in (0.6, 0.98)]
        print_row(margin, *under, f"{np.mean(away):.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, angles, covers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    cv2.setNumThreads(1)
    for name in parser.parse_args().parts:
        parts[name]()
