"""Time CascadeClassifier beside OpenCV 4's, on every stock model, with equal threads.

HAARCADE_DATA=... python scripts/benchmark_opencv.py
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cv2
import numpy as np

from haarcade import CascadeClassifier
from haarcade.opencv.scanner import load_scanner
from opencv_reference import all_stock_models, data_folder

IMAGE_COUNTS = {(320, 240): 8, (640, 480): 4, (1920, 1080): 2}
TARGETS = {"haar": 10, "lbp": 4}
LEAST = 2
LOAD_TARGET = 2


def scenes(size: tuple[int, int], count: int) -> list[np.ndarray]:
    """Half are video frames. Half are tiled from photos, because enlarging one smooths it."""
    video = cv2.VideoCapture(str(data_folder() / "videos" / "walkers-1080p.mp4"))
    photos = iter(sorted((data_folder() / "fddb-1-5").rglob("*.jpg"))[::20])
    images = []
    for index in range(count // 2):
        video.set(cv2.CAP_PROP_POS_FRAMES, 20 * index)
        images.append(cv2.resize(video.read()[1], size, interpolation=cv2.INTER_AREA))
        tiles = [
            [cv2.resize(cv2.imread(str(next(photos))), (320, 240)) for _ in range(0, size[0], 320)]
            for _ in range(0, size[1], 240)
        ]
        images.append(np.vstack([np.hstack(row) for row in tiles])[: size[1]])
    return images


def seconds(
    classifier: Any, images: list[np.ndarray], repeats: int, clock: Callable[[], float]
) -> float:
    """The best time for one image, with default arguments, from BGR to grouped boxes."""
    times = []
    for _ in range(repeats):
        start = clock()
        for image in images:
            classifier.detectMultiScale(image)
        times.append((clock() - start) / len(images))
    return min(times)


def load_seconds(opener: Any, model: Path) -> float:
    """The best of five, each as the first time that the file is seen."""
    times = []
    for _ in range(5):
        load_scanner.cache_clear()
        start = time.process_time()
        opener(str(model))
        times.append(time.process_time() - start)
    return min(times)


def print_loading() -> None:
    openers, models = (cv2.CascadeClassifier, CascadeClassifier), all_stock_models()
    times = 1e3 * np.array([[load_seconds(each, model) for each in openers] for model in models])
    rows = {model.stem: pair for model, pair in zip(models, times, strict=True)}
    print(f"\n| loading | OpenCV's ms | our ms | times as long (target {LOAD_TARGET}) |")
    print("|---|---|---|---|")
    for name, (theirs, ours) in (rows | {"all": times.sum(0)}).items():
        print(f"| {name} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    images = {size: scenes(size, count) for size, count in IMAGE_COUNTS.items()}
    cases = [(threads, size) for threads in options.threads for size in images]
    headings = " | ".join(f"{width}×{height}, {threads} thr." for threads, (width, height) in cases)
    print(f"Times faster than OpenCV {cv2.__version__} (OpenCV's ms / our ms)\n")
    print(f"| model | {headings} |\n|---|{'---|' * len(cases)}")

    ratios: dict[str, list[list[float]]] = {kind: [] for kind in TARGETS}
    for model in all_stock_models():
        pair = cv2.CascadeClassifier(str(model)), CascadeClassifier(model)
        times = []
        for threads, size in cases:
            cv2.setNumThreads(threads)
            clock = time.process_time if threads == 1 else time.perf_counter
            for classifier in pair:
                classifier.detectMultiScale(images[320, 240][0])
            times.append(
                [seconds(classifier, images[size], options.repeats, clock) for classifier in pair]
            )
        ratios[model.name.partition("cascade")[0]].append([slow / fast for slow, fast in times])
        cells = (f"{slow / fast:.1f} ({slow * 1e3:.0f} / {fast * 1e3:.1f})" for slow, fast in times)
        print(f"| {model.stem} | {' | '.join(cells)} |", flush=True)

    print(f"\n| times faster | target | {headings} |\n|---|---|{'---|' * len(cases)}")
    for kind, rows in ratios.items():
        means = " | ".join(f"{geometric_mean(column):.1f}" for column in zip(*rows, strict=True))
        print(f"| {kind}, geometric mean | {TARGETS[kind]} | {means} |")
    worst = " | ".join(f"{ratio:.1f}" for ratio in np.min(ratios["haar"] + ratios["lbp"], axis=0))
    print(f"| worst model | {LEAST} | {worst} |")
    print_loading()


if __name__ == "__main__":
    main()
