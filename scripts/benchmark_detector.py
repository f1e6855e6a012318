"""Recall and time for each preset and each peer, in one run on one thread.

Needs HAARCADE_DATA, with tools/yunet.py beside it, OpenCV 4, and Debian's opencv-data.
"""

import argparse
import os
import runpy
import sys
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from haarcade import Detections, Detector
from haarcade.simd.lanes import vector_bits
from haarcade_training.datasets import read_set
from haarcade_training.evaluation.scoring import score

DATA = Path(os.environ["HAARCADE_DATA"])
LBP = "/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}
LOW_THRESHOLD = 0.2
"""Under that of the last false positive that counts."""
TURN = 50
"""Photos that each detector takes in turn, so that all meet the same state of the machine."""
RUNTIME, IN_OPENCV = "YuNet on ONNX Runtime", "YuNet in OpenCV"
ZOOMS, SIZES = (1, 0.7, 0.5, 0.35), (16, 24, 34, 48)


def ours(model, preset, min_size=24, threshold=LOW_THRESHOLD):
    return Detector(model, preset, min_size, threshold, threads=1).detect


def table(rows):
    rows = np.float32(rows).reshape(-1, 5)
    return Detections(rows[:, :4], rows[:, 4])


def opencv(path):
    classifier = cv2.CascadeClassifier(path)

    def detect(image):
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        boxes, counts = classifier.detectMultiScale2(grey, 1.1, 1, minSize=(24, 24))
        return table(np.c_[np.reshape(boxes, (-1, 4)), counts])

    return detect


def yunet(zoom, threshold=0.3):
    detect = runpy.run_path(str(DATA.parent / "tools/yunet.py"))["detector"](zoom, threshold)
    return lambda image: table(detect(image))


def yunet_in_opencv(zoom):
    path = DATA / "peers" / "face_detection_yunet_2023mar.onnx"
    network = cv2.FaceDetectorYN.create(str(path), "", (320, 320), 0.3)

    def detect(image):
        if zoom != 1:
            image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        network.setInputSize(image.shape[1::-1])
        faces = network.detect(image)[1]
        return table([] if faces is None else np.c_[faces[:, :4] / zoom, faces[:, -1]])

    return detect


def run(detectors, paths, turn=TURN):
    """Each detector's results, and its milliseconds a photo."""
    found, seconds = {name: [] for name in detectors}, dict.fromkeys(detectors, 0.0)
    for detect in detectors.values():
        detect(cv2.imread(str(paths[0])))
    for first in range(0, len(paths), turn):
        images = [cv2.imread(str(path)) for path in paths[first : first + turn]]
        for name, detect in detectors.items():
            start = time.perf_counter()
            found[name] += [detect(image) for image in images]
            seconds[name] += time.perf_counter() - start
    return {name: (found[name], 1000 * seconds[name] / len(paths)) for name in detectors}


@cache
def labelled(name):
    return read_set(DATA / name)


def measure(detectors, name, false_positives):
    """Each detector's recall, and its milliseconds a photo."""
    photos, results = labelled(name), {}
    for model, (found, time_taken) in run(detectors, [photo.path for photo in photos]).items():
        evaluation = score(model, 0, list(zip(photos, found, strict=True)))
        results[model] = evaluation.recall_at(false_positives), time_taken
    return results


def show(results, heading):
    full, half = results[RUNTIME, 1][1], results[RUNTIME, 0.5][1]
    print(f"\n| | {heading} | ms a photo | speed over YuNet | over it at half size |")
    print("|---" * 5 + "|")
    for (name, size), (figure, each) in results.items():
        figure = f"{figure:.3f}" if isinstance(figure, float) else figure
        print(
            f"| {name}, {size} | {figure} | {each:.2f} | {full / each:.2f}× | {half / each:.2f}× |"
        )


def plot(results, path):
    import matplotlib.pyplot as plt
    from matplotlib.ticker import LogLocator

    figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    for name in dict.fromkeys(name for name, _ in results if not name.startswith("OpenCV")):
        sizes = [size for other, size in results if other == name]
        recalls, times = np.transpose([results[name, size] for size in sizes])
        axes.plot(times, recalls, "s--" if "YuNet" in name else "o-", label=name, markersize=4)
        for size, *place in zip(sizes, times, recalls, strict=True):
            text = f"×{size}" if "YuNet" in name else f"{size} px"
            axes.annotate(text, place, (4, -9), textcoords="offset points", fontsize=7)
    axes.set(xscale="log", xlabel="milliseconds a photo, one thread")
    axes.set(ylabel="recall at 144 false positives", title="FDDB, folds 1 to 5")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.legend(loc="upper left")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="face")
    parser.add_argument("--plot", help="a picture to write; adds other sizes and OpenCV's peers")
    parser.add_argument("--avx2", action="store_true", help="compile for AVX2 alone")
    options = parser.parse_args()
    if options.avx2 and os.environ | AVX2 != os.environ:
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | AVX2)
    cv2.setNumThreads(1)
    print(f"OpenCV {cv2.__version__}, kernels compiled for {vector_bits()}-bit vectors")
    model, peers = options.model, {(RUNTIME, zoom): yunet(zoom) for zoom in (1, 0.5)}
    rows = [("fast", 24), ("default", 24), ("thorough", 16)]
    detectors = {row: ours(model, *row) for row in rows} | peers
    show(measure(detectors, "crowds", 45), "crowds: recall at 45")
    if options.plot:
        rows = [(preset, size) for preset, _ in rows for size in SIZES]
        detectors = {row: ours(model, *row) for row in rows}
        detectors |= {(RUNTIME, zoom): yunet(zoom) for zoom in ZOOMS}
        detectors |= {(IN_OPENCV, zoom): yunet_in_opencv(zoom) for zoom in ZOOMS}
        haar = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
        detectors |= {("OpenCV Haar", 24): opencv(haar), ("OpenCV LBP", 24): opencv(LBP)}
    results = measure(detectors, "fddb-1-5", 144)
    show(results, "FDDB: recall at 144")
    if options.plot:
        plot(results, options.plot)

    detectors = {
        (preset, 24): ours(model, preset, threshold=None) for preset in ("fast", "default")
    }
    detectors |= {(RUNTIME, zoom): yunet(zoom, threshold=0.7) for zoom in (1, 0.5)}
    paths = sorted(path for path in (DATA / "camera-sized").rglob("*") if path.is_file())
    results = run(detectors, [path for path in paths if cv2.haveImageReader(str(path))], 1)
    counts = {name: (sum(map(len, found)), each) for name, (found, each) in results.items()}
    show(counts, "camera-sized: false alarms")


if __name__ == "__main__":
    main()
