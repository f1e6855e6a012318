"""Check that CascadeClassifier gives OpenCV 4's results: every stock model, on many photos.

HAARCADE_DATA=... python scripts/compare_opencv.py [--photos 200] [--seed 0]
"""

import argparse
import random
from collections import Counter
from typing import Any

import cv2
import numpy as np

from haarcade import CascadeClassifier
from opencv_reference import all_stock_models, data_folder


def random_case(photo: np.ndarray, chance: random.Random) -> tuple[np.ndarray, dict[str, Any]]:
    """The photo at some size, and arguments for detectMultiScale."""
    factor = chance.uniform(90, 420) / max(photo.shape)
    least = chance.choice([0, 0, 0, 20, 30, 45, 70])
    most = chance.choice([0, 0, 0, least, least + 15, 120])
    return cv2.resize(photo, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), {
        "scaleFactor": chance.choice([1.05, 1.1, 1.1, 1.2, 1.3, 2.0, chance.uniform(1.05, 1.6)]),
        "minNeighbors": chance.randint(1, 6),
        "minSize": (least, least + chance.choice([0, 0, 9])),
        "maxSize": (most + chance.choice([0, 0, 40]), most),
    }


def results(classifier: Any, image: np.ndarray, arguments: dict[str, Any]) -> dict[str, list[Any]]:
    """Raw windows with their last stage's sum, and grouped boxes with their neighbour counts."""
    raw = classifier.detectMultiScale3(
        image, **{**arguments, "minNeighbors": 0}, outputRejectLevels=True
    )
    grouped = classifier.detectMultiScale2(image, **arguments)
    return {
        kind: sorted(zip(*(np.asarray(column).tolist() for column in columns), strict=True))
        for kind, columns in (("raw", raw), ("grouped", grouped))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    paths = chance.sample(sorted((data_folder() / "fddb-1-5").rglob("*.jpg")), options.photos)
    photos = [cv2.imread(str(path)) for path in paths]

    print(f"OpenCV {cv2.__version__}, {len(photos)} photos\n")
    print("| model | raw windows | grouped boxes | photos that differ (target 0) |")
    print("|---|---|---|---|")
    total: Counter[str] = Counter()
    for model in all_stock_models():
        ours, theirs = CascadeClassifier(model), cv2.CascadeClassifier(str(model))
        tally: Counter[str] = Counter()
        for photo in photos:
            case = random_case(photo, chance)
            expected = results(theirs, *case)
            tally.update({kind: len(rows) for kind, rows in expected.items()})
            tally["differ"] += results(ours, *case) != expected
        total.update(tally)
        print(f"| {model.stem} | {tally['raw']} | {tally['grouped']} | {tally['differ']} |")
    print(f"| all | {total['raw']} | {total['grouped']} | {total['differ']} |")
    raise SystemExit(total["differ"] > 0)


if __name__ == "__main__":
    main()
