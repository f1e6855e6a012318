"""Train on each real set with default settings, and score its test part beside the targets.

Needs HAARCADE_DATA. Each set has a process of its own, and the first may include compiling.
For the comparison, give `--dlib` a Python that has dlib and NumPy, such as conda-forge's.
"""

import argparse
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from haarcade import Detections, Detector
from haarcade_training import train
from haarcade_training.datasets import read_parts
from haarcade_training.evaluation.scoring import score

TARGETS = {
    "cars": "0.995",
    "imglab": "recall 1.00, no false alarm",
    "stop": "0.95",
    "cones": "0.80",
    "blood": "0.90",
    "chess": "0.95",
}
ONE_CLASS = {"chess": "white-pawn"}
"""Trained alone as well, to compare detection times."""
DLIB_SETS = ("imglab", "stop")
"""Its trainer takes one class, of one shape, with no tiny boxes. From the cars' tight crops it
learned nothing, padded or not, at any C from 5 to 1,000."""
COLUMNS = (
    "set",
    "trainer",
    "AP, mean over classes",
    "target",
    "recall",
    "false alarms",
    "F1, default",
    "F1, best (within 0.03)",
    "seconds (180)",
    "peak MB (4,000)",
    "ms a photo",
    "note",
)


def milliseconds(model, photos):
    """Detection alone, on one thread: the best of three passes."""
    cv2.setNumThreads(1)
    detector = Detector(model, threads=1)
    images = [photo.pixels(detector.uses_colour) for photo in photos]
    passes = []
    for _ in range(3):
        start = time.process_time()
        detector.detect(images)
        passes.append(time.process_time() - start)
    return 1000 * min(passes) / len(images)


def megabytes(peak):
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def print_row(name, trainer, target, test, seconds, peak, detection, note=""):
    recall, false_alarms = test.at_threshold(test.default_threshold)
    cells = [name, trainer, f"{test.mean_average_precision:.3f}", target, f"{recall:.3f}"]
    cells += [false_alarms, f"{test.f1_at(test.default_threshold):.3f}", f"{test.best_f1:.3f}"]
    cells += [f"{seconds:.0f}", f"{megabytes(peak):,.0f}", f"{detection:.2f}", note]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def measure(name, work, dlib_python):
    folder = Path(os.environ["HAARCADE_DATA"]) / "objects" / name
    parts = read_parts(folder)
    # First, because a process starts with its parent's peak memory.
    peer = run_dlib(dlib_python, parts) if dlib_python and name in DLIB_SETS else None
    start = time.perf_counter()
    result = train(folder, output=work / f"{name}.npz", restart=True, quiet=True)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    detection, note = milliseconds(result.model, parts.test), ""
    if label := ONE_CLASS.get(name):
        alone = train(folder, output=work / f"{label}.npz", label=label, restart=True, quiet=True)
        ratio = detection / milliseconds(alone.model, parts.test)
        note = f"{ratio:.1f}× the time of {label} alone (at most 3×)"
    print_row(name, "Haarcade", TARGETS[name], result.test, seconds, peak, detection, note)

    if peer:
        tables = (np.float32(rows).reshape(-1, 5) for rows in peer["found"])
        found = [Detections(table[:, :4], table[:, 4]) for table in tables]
        test = score("dlib", 0, list(zip(parts.test, found, strict=True)))
        note = f"{peer['ms'] / detection:.1f}× Haarcade's time (at least 5×)"
        print_row(name, "dlib", "less", test, peer["seconds"], peer["peak"], peer["ms"], note)


def run_dlib(python, parts):
    """It needs no validation part, so it learns from that too. All boxes get the usual shape."""
    photos = parts.training + parts.validation
    boxes = [photo.boxes[~photo.ignored] for photo in photos]
    stretch = np.sqrt(np.median(np.concatenate([each[:, 2] / each[:, 3] for each in boxes])))
    training = []
    for photo, each in zip(photos, boxes, strict=True):
        centres = each[:, :2] + each[:, 2:] / 2
        halves = np.sqrt(each[:, 2:3] * each[:, 3:]) * (stretch, 1 / stretch) / 2
        corners = np.hstack([centres - halves, centres + halves - 1]).round().astype(int)
        training.append([photo.path, corners.tolist()])
    job = json.dumps({"training": training, "test": [photo.path for photo in parts.test]})
    command = [python, "-I", Path(__file__).with_name("dlib_peer.py")]
    return json.loads(subprocess.check_output(command, input=job, text=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"of {', '.join(TARGETS)}; by default, all")
    parser.add_argument("--dlib", metavar="PYTHON")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the models and reports")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(TARGETS):
        parser.error(f"no set is called {min(unknown)}")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.sets or TARGETS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                work = options.keep or Path(temporary)
                process.submit(measure, name, work, options.dlib).result()


if __name__ == "__main__":
    main()
