"""Classic training beside opencv_traincascade, on the same crops and backgrounds, on one thread.

Needs HAARCADE_DATA, and opencv_traincascade 3.4 (conda-forge's libopencv=3.4.9). The peer runs
with its defaults for 30 minutes of CPU time, once: the work folder keeps its result.
"""

import argparse
import csv
import json
import os
import struct
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil

from haarcade.opencv.pyramid import plan_levels
from haarcade.opencv.reader import read_cascade
from haarcade.opencv.scanner import Scanner
from haarcade_training.classic.trainer import ClassicTrainer
from haarcade_training.datasets import read_backgrounds
from haarcade_training.datasets.photo import Photo, as_crop
from haarcade_training.evaluation.comparison import compare

CROPS = 2400
WINDOW = 24
PEER_SECONDS = 30 * 60
TARGET = 50


class Run(NamedTuple):
    model: bytes
    stages: int
    seconds: float


def is_near_frontal(row):
    if row["ignore"] == "1" or not row["nose_x"] or float(row["height"]) < 28:
        return False
    left, right, nose = (
        np.array([float(row[f"{point}_x"]), float(row[f"{point}_y"])])
        for point in ("left_eye", "right_eye", "nose")
    )
    across, down = right - left
    return across > 0 and abs(down) < 0.18 * across and 0.3 < (nose - left)[0] / across < 0.7


def face_crops(data):
    """Square crops of near-frontal faces that lie wholly inside their photos."""
    with (data / "faces/faces.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["x"] and is_near_frontal(row)]
    crops = []
    for index in np.random.default_rng(0).permutation(len(rows)):
        x, y, width, height = (float(rows[index][key]) for key in ("x", "y", "width", "height"))
        side = round((width + height) / 2)
        left, top = round(x + (width - side) / 2), round(y + (height - side) / 2)
        grey = cv2.imread(str(data / "faces" / rows[index]["image"]), cv2.IMREAD_GRAYSCALE)
        crop = grey[top : top + side, left : left + side]
        if min(left, top) >= 0 and crop.shape == (side, side):
            crops.append(cv2.resize(crop, (WINDOW, WINDOW), interpolation=cv2.INTER_AREA))
        if len(crops) == CROPS:
            break
    return np.array(crops)


def split_backgrounds(data):
    """Return the backgrounds to train on, and a tenth that neither trainer sees."""
    paths = sorted((data / "backgrounds").resolve().rglob("*.jpg"))
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]
    return paths[len(paths) // 10 :], paths[: len(paths) // 10]


def run_peer(program, crops, backgrounds, work):
    """Train for PEER_SECONDS of CPU time. Return the CPU time at the end of each stage."""
    record = work / "stage_seconds.json"
    if record.exists():
        return json.loads(record.read_text())
    samples = b"".join(b"\0" + crop.astype("<i2").tobytes() for crop in crops)
    (work / "faces.vec").write_bytes(struct.pack("<iihh", len(crops), WINDOW**2, 0, 0) + samples)
    (work / "bg.txt").write_text("".join(f"{path}\n" for path in backgrounds))
    for stale in [*work.glob("stage*.xml"), *work.glob("params.xml")]:
        stale.unlink()
    command = [program, "-data", ".", "-vec", "faces.vec", "-bg", "bg.txt", "-numThreads", "1"]
    seconds = []
    with (work / "peer.log").open("w") as log, psutil.Popen(command, cwd=work, stdout=log) as peer:
        while True:
            used = sum(peer.cpu_times()[:2])
            if used > PEER_SECONDS:
                break
            if (work / f"stage{len(seconds)}.xml").exists():
                seconds.append(used)
                print(f"opencv_traincascade: stage {len(seconds)} at {used:.0f} s", flush=True)
            elif peer.status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.2)
        peer.kill()
    # Asked for the stages that it already has, the program only joins them into cascade.xml.
    subprocess.run([*command, "-numStages", str(len(seconds))], cwd=work, check=True)
    record.write_text(json.dumps(seconds))
    return seconds


def background_photos(paths):
    return [photo for path in paths for photo in read_backgrounds(path)]


def false_alarm_rate(model, images):
    """The share of all windows, in a whole scan of each image, that a model accepts."""
    cascade = read_cascade(model, "the model")
    scanner, accepted, scanned = Scanner(cascade), 0, 0
    for grey in images:
        levels = plan_levels(grey.shape[::-1], cascade.window)
        accepted += len(scanner.scan(grey, levels).x)
        scanned += scanner.count(levels)
    return accepted / scanned


def our_stages(crops, backgrounds):
    """Yield each stage's cascade, with the CPU time up to it, reading the files included."""
    spent, start = 0, time.process_time()
    photos = [as_crop(Photo(str(n), crop.copy, (WINDOW, WINDOW))) for n, crop in enumerate(crops)]
    photos += background_photos(backgrounds)
    for snapshot in ClassicTrainer().grow(photos, [], None, 1, lambda status: None):
        spent += time.process_time() - start
        yield Run(snapshot.model, len(snapshot.rounds), spent)
        start = time.process_time()


def print_table(runs, unseen, scores):
    def row(name, figures, target=""):
        print(f"| {name} | {' | '.join(figures)} | {target} |")

    row("", runs, "target")
    print("|---" * (len(runs) + 2) + "|")
    runs = list(runs.values())
    row("stages", [str(run.stages) for run in runs])
    rates = [f"{false_alarm_rate(run.model, unseen):.1e}" for run in runs]
    row("false-alarm rate on unseen backgrounds", rates, "no higher")
    row("CPU seconds", [f"{run.seconds:.1f}" for run in runs])
    row("speed", [f"{runs[0].seconds / run.seconds:.0f}×" for run in runs], f"{TARGET}×")
    for count in (144, 1449, 14_490):
        recalls = [f"{score.recall_at(count):.3f}" for score in scores]
        row(f"fddb-1-5 recall at {count:,} false positives", recalls, "no lower")
    row("fddb-1-5 recall, all detections", [f"{s.recall.max():.3f}" for s in scores], "no lower")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="keeps the peer's result for later runs")
    parser.add_argument("--peer", default="opencv_traincascade")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    data = Path(os.environ["HAARCADE_DATA"])
    cv2.setNumThreads(1)
    crops = face_crops(data)
    backgrounds, unseen = split_backgrounds(data)
    unseen = [photo.load() for photo in background_photos(unseen)]

    peer_seconds = run_peer(options.peer, crops, backgrounds, options.work)
    peer = Run((options.work / "cascade.xml").read_bytes(), len(peer_seconds), peer_seconds[-1])
    peer_rate = false_alarm_rate(peer.model, unseen)
    next(our_stages(crops, backgrounds))  # Compiling happens once an installation: leave it out.
    matched = in_budget = None
    for run in our_stages(crops, backgrounds):
        if not matched and false_alarm_rate(run.model, unseen) <= peer_rate:
            matched = run
        if run.seconds <= peer.seconds / TARGET:
            in_budget = run
        elif matched:
            break
    runs = {
        "opencv_traincascade": peer,
        "Haarcade, to the same rate": matched or run,
        f"Haarcade, in 1/{TARGET} of the time": in_budget or run,
    }
    paths = [options.work / f"compared{number}.xml" for number in range(len(runs))]
    for path, run in zip(paths, runs.values(), strict=True):
        path.write_bytes(run.model)
    print_table(runs, unseen, compare(data / "fddb-1-5/faces.csv", paths, quiet=True))


if __name__ == "__main__":
    main()
