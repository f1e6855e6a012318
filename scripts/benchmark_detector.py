"""Recall and time on FDDB, for each preset and each peer, in one run on one thread.

Needs HAARCADE_DATA, with the scorer in ../tools beside it, OpenCV 4, and Debian's opencv-data.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from haarcade import Detector
from haarcade.simd.lanes import vector_bits

DATA = Path(os.environ["HAARCADE_DATA"])
FDDB = DATA / "fddb-1-5"
LBP = "/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml"
MIN_SIZE = 24
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}
TURN = 50
"""Photos that each detector takes in turn, so that all meet the same state of the machine."""


def ours(model, preset):
    detector = Detector(model, preset, MIN_SIZE, threshold=0, threads=1)

    def detect(image):
        found = detector.detect(image)
        return found.boxes, found.scores

    return detect


def opencv(path):
    classifier = cv2.CascadeClassifier(path)
    return lambda image: classifier.detectMultiScale2(
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), 1.1, 1, minSize=(MIN_SIZE, MIN_SIZE)
    )


def yunet(scale):
    path = DATA / "peers" / "face_detection_yunet_2023mar.onnx"
    network = cv2.FaceDetectorYN.create(str(path), "", (320, 320), 0.3)

    def detect(image):
        if scale != 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        network.setInputSize(image.shape[1::-1])
        faces = network.detect(image)[1]
        return ((), ()) if faces is None else (faces[:, :4] / scale, faces[:, -1])

    return detect


def recall(rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "detections.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([["image", "x", "y", "width", "height", "score"], *rows])
        command = [sys.executable, DATA.parent / "tools" / "score.py", FDDB, path, "--at", "144"]
        return float(re.search(r": ([\d.]+)", subprocess.check_output(command, text=True))[1])


def measure(detectors):
    """Each detector's recall, and milliseconds a photo."""
    paths = sorted(FDDB.glob("images/*.jpg"))
    rows, seconds = {name: [] for name in detectors}, dict.fromkeys(detectors, 0.0)
    for detect in detectors.values():
        detect(cv2.imread(str(paths[0])))
    for first in range(0, len(paths), TURN):
        turn = paths[first : first + TURN]
        images = [cv2.imread(str(path)) for path in turn]
        for name, detect in detectors.items():
            start = time.perf_counter()
            results = [detect(image) for image in images]
            seconds[name] += time.perf_counter() - start
            for path, (boxes, scores) in zip(turn, results, strict=True):
                rows[name] += [[path, *b, float(s)] for b, s in zip(boxes, scores, strict=True)]
    return {name: (recall(rows[name]), 1000 * seconds[name] / len(paths)) for name in detectors}


def plot(results, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    presets = np.array([value for name, value in results.items() if "Haarcade" in name])
    axes.plot(presets[:, 1], presets[:, 0], color="tab:green", label="Haarcade")
    axes.legend()
    for name, (share, milliseconds) in results.items():
        axes.plot(milliseconds, share, "o", color="tab:green" if "Haarcade" in name else "grey")
        offset = (4, -13) if "Haarcade" in name else (-12, 7)
        label = name.removeprefix("Haarcade ")
        axes.annotate(label, (milliseconds, share), offset, textcoords="offset points")
    axes.set(xscale="log", xlim=(1, 250), ylim=(0.63, 1), xlabel="milliseconds a photo, one thread")
    axes.set(ylabel="recall at 144 false positives", title="FDDB, folds 1 to 5")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="face")
    parser.add_argument("--plot", help="a picture to write")
    parser.add_argument("--avx2", action="store_true", help="compile for AVX2 alone; fewer rows")
    options = parser.parse_args()
    if options.avx2 and os.environ | AVX2 != os.environ:
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | AVX2)
    cv2.setNumThreads(1)
    presets = ["default"] if options.avx2 else ["fast", "default", "thorough"]
    detectors = {f"Haarcade {preset}": ours(options.model, preset) for preset in presets}
    detectors["OpenCV default"] = opencv(
        cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
    )
    if not options.avx2:
        detectors |= {"OpenCV LBP": opencv(LBP), "YuNet": yunet(1), "YuNet, half size": yunet(0.5)}
    results = measure(detectors)

    peers = [name for name in results if "Haarcade" not in name]
    print(f"OpenCV {cv2.__version__}, kernels compiled for {vector_bits()}-bit vectors\n")
    print("| | recall | ms a photo |", *(f"speed over {name} |" for name in peers))
    print("|---" * (3 + len(peers)) + "|")
    for name, (share, milliseconds) in results.items():
        ratios = (f"{results[peer][1] / milliseconds:.2f}× |" for peer in peers)
        print(f"| {name} | {share:.3f} | {milliseconds:.2f} |", *ratios)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
