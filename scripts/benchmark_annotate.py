"""Time `haarcade annotate` beside two-process scripts on YuNet and OpenCV, and measure its memory.

    HAARCADE_DATA=... python scripts/benchmark_annotate.py [PART...]

The parts are fddb, large and start; and files, huge, blur and opencv, which run only when named.
Everything runs as whole processes on the same two cores. Needs Linux, ONNX Runtime, and
`tools/yunet.py` beside the data folder; the last part needs OpenCV 4.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

PEER = """
import csv, functools, multiprocessing, sys
from pathlib import Path
import cv2

peer, source, output, tools = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4]
cv2.setNumThreads(1)
if peer == "YuNet":
    sys.path.append(tools)
    import yunet

@functools.cache
def detector():
    if peer == "YuNet":
        return yunet.detector(threshold=0.7)
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    return lambda image: cascade.detectMultiScale(image, 1.1, minSize=(24, 24))

def annotate(path):
    return [[path, *box] for box in detector()(cv2.imread(str(path)))]

output.mkdir()
paths = sorted(source.rglob("*.jpg"))
with multiprocessing.get_context("fork").Pool(2) as pool:
    with open(output / "detections.csv", "w", newline="") as file:
        for rows in pool.imap_unordered(annotate, paths, 1 + len(paths) // 100):
            csv.writer(file).writerows(rows)
"""
LARGE_PHOTOS = 12

Row = tuple[str, str, str]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, CPU {self.cpu_seconds:.2f} s"


def run(*command: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {command}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, cpu_seconds, usage.ru_maxrss * 1024 / 1e6)


def make_photos(source: Path, folder: Path, count: int, width: int, height: int) -> None:
    """Tile enlarged photos, four by four, and add a sensor's noise, which decoding pays for."""
    import cv2
    import numpy as np

    folder.mkdir()
    tiles = (cv2.imread(str(path)) for path in sorted(source.rglob("*.jpg")))
    noise = np.random.default_rng(0).normal(0, 2.5, (height // 4, width // 4, 3)).astype(np.float32)
    for number in range(count):
        cells = [cv2.resize(next(tiles), noise.shape[1::-1]) + noise for _ in range(16)]
        cells = [cell.clip(0, 255).astype(np.uint8) for cell in cells]
        photo = np.vstack([np.hstack(cells[start : start + 4]) for start in range(0, 16, 4)])
        cv2.imwrite(str(folder / f"{number}.jpg"), photo, [cv2.IMWRITE_JPEG_QUALITY, 92])


class Benchmark:
    def __init__(self, scratch: Path) -> None:
        data = Path(os.environ["HAARCADE_DATA"]).resolve()
        self.scratch, self.photos, self.tools = (
            scratch,
            data / "fddb-1-5/images",
            data.parent / "tools",
        )
        self.sample = Path(__file__).parents[1] / "data" / "astronaut.jpg"

    def fresh_output(self) -> Path:
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        return self.scratch / "out"

    def ours(self, source: Path, *options: str) -> Cost:
        command = sys.executable, "-m", "haarcade", "annotate", source, "-o", self.fresh_output()
        return run(*command, *options)

    def peer(self, name: str, source: Path) -> Cost:
        return run(sys.executable, "-c", PEER, name, source, self.fresh_output(), self.tools)

    def made(self, name: str, count: int, width: int, height: int) -> Path:
        # In another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(
                make_photos, self.photos, self.scratch / name, count, width, height
            ).result()
        return self.scratch / name

    def to_csv(self, title: str, source: Path, name: str, target: str) -> Row:
        peer, ours = self.peer(name, source), self.ours(source, "--no-images")
        figure = f"{peer.seconds / ours.seconds:.2f}× ({ours}; {name} {peer})"
        return f"{title}, to CSV, speed over {name}", target, figure

    def throughput(self, title: str, source: Path) -> Iterator[Row]:
        yield self.to_csv(title, source, "YuNet", "≥ 2×")
        boxes, blur = self.ours(source), self.ours(source, "--style", "blur")
        figure = f"{blur.seconds / boxes.seconds:.2f}× ({blur}; boxes {boxes})"
        yield f"{title}, redaction's time over that of boxes", "≤ 2×", figure

    def opencv(self) -> Iterator[Row]:
        yield self.to_csv("FDDB photos", self.photos, "OpenCV", "≥ 10×")

    def fddb(self) -> Iterator[Row]:
        return self.throughput("FDDB photos", self.photos)

    def large(self) -> Iterator[Row]:
        source = self.made("large", LARGE_PHOTOS, 4000, 3000)
        return self.throughput(f"{LARGE_PHOTOS} photos of 12 megapixels", source)

    def start(self) -> Iterator[Row]:
        imports = sys.executable, "-c", "import cv2, numba"
        pairs = [(self.ours(self.sample).seconds, run(*imports).seconds) for _ in range(7)]
        ours, bare = map(statistics.median, zip(*pairs, strict=True))
        figure = f"{ours / bare:.2f}× ({ours:.2f} s; imports {bare:.2f} s)"
        yield "One photo, over `import cv2, numba`", "≤ 3×", figure

    def files(self) -> Iterator[Row]:
        """All in one folder, which is the hardest case for a walk."""
        small = (self.made("small", 1, 48, 32) / "0.jpg").read_bytes()
        folder, costs = self.scratch / "many", []
        folder.mkdir()
        for numbers in range(10_000), range(10_000, 100_000):
            for number in numbers:
                (folder / f"{number}.jpg").write_bytes(small)
            costs.append(self.ours(folder, "--no-images"))
        figure = " and ".join(f"{cost.megabytes:.0f} MB ({cost.seconds:.0f} s)" for cost in costs)
        yield "Peak memory at 10,000 and 100,000 files", "flat", figure

    def huge(self, style: str = "box") -> Iterator[Row]:
        cost = self.ours(self.made(style, 1, 12_000, 8400), "--style", style)
        figure = f"{cost.megabytes:.0f} MB ({cost.seconds:.1f} s)"
        yield f"Peak memory for 100 megapixels, {style}", "< 2,000 MB", figure

    def blur(self) -> Iterator[Row]:
        return self.huge("blur")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["fddb", "large", "start"])
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch))
        benchmark.ours(benchmark.sample, "--style", "blur")  # Fills the cache of compiled code.
        print("| | target | measured |\n|---|---|---|")
        for name in options.parts:
            part: Callable[[], Iterator[Row]] = getattr(benchmark, name)
            for row in part():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
