"""Time `haarcade annotate` beside a two-process OpenCV script, and measure its memory.

    HAARCADE_DATA=... python scripts/benchmark_annotate.py [PART...]

The parts are fddb, large, start, files and huge, and blur, which runs only when named.
Everything runs as whole processes on the same two cores. Needs Linux and OpenCV 4.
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
import csv, multiprocessing, sys
from pathlib import Path
import cv2

source, output, min_size, copies = Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:])
cv2.setNumThreads(1)
cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")

def annotate(path):
    image = cv2.imread(str(path))
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    boxes = cascade.detectMultiScale(grey, 1.1, minSize=(min_size, min_size))
    if copies:
        for x, y, width, height in boxes:
            cv2.rectangle(image, (x, y), (x + width, y + height), (0, 255, 0), 2)
        target = output / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(target), image)
    return [[path, *box] for box in boxes]

output.mkdir()
with multiprocessing.get_context("fork").Pool(2) as pool:
    with open(output / "detections.csv", "w", newline="") as file:
        for rows in pool.imap_unordered(annotate, sorted(source.rglob("*.jpg"))):
            csv.writer(file).writerows(rows)
"""
LARGE_PHOTOS = 12

Row = tuple[str, str, str]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(*command: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {command}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)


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
    def __init__(self, scratch: Path, min_size: int, peer_copies: bool) -> None:
        self.scratch, self.min_size, self.peer_copies = scratch, min_size, peer_copies
        self.photos = Path(os.environ["HAARCADE_DATA"]) / "fddb-1-5" / "images"
        self.sample = Path(__file__).parents[1] / "data" / "astronaut.jpg"

    def fresh_output(self) -> Path:
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        return self.scratch / "out"

    def ours(self, source: Path, *options: str) -> Cost:
        command = sys.executable, "-m", "haarcade", "annotate", source, "-o", self.fresh_output()
        return run(*command, "--format", "csv", "--min-size", self.min_size, *options)

    def peer(self, source: Path, copies: bool) -> Cost:
        arguments = source, self.fresh_output(), self.min_size, int(copies)
        return run(sys.executable, "-c", PEER, *arguments)

    def made(self, name: str, count: int, width: int, height: int) -> Path:
        # In another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(
                make_photos, self.photos, self.scratch / name, count, width, height
            ).result()
        return self.scratch / name

    def throughput(self, title: str, source: Path) -> Iterator[Row]:
        peer = self.peer(source, copies=False).seconds
        ours = self.ours(source, "--no-images").seconds
        yield f"{title}, to CSV", "≥ 10×", f"{peer / ours:.1f}× ({ours:.2f} s; OpenCV {peer:.1f} s)"
        peer = self.peer(source, copies=True).seconds if self.peer_copies else peer
        ours = self.ours(source).seconds
        spared = "" if self.peer_copies else ", writing no copies"
        figure = f"{peer / ours:.1f}× ({ours:.2f} s; OpenCV {peer:.1f} s{spared})"
        yield f"{title}, with copies", "≥ 5×", figure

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
    parser.add_argument("parts", nargs="*", default=["fddb", "large", "start", "files", "huge"])
    parser.add_argument("--min-size", type=int, default=24)
    parser.add_argument(
        "--peer-copies",
        action="store_true",
        help="run OpenCV again with copies, instead of holding ours to its time without them",
    )
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), options.min_size, options.peer_copies)
        benchmark.ours(benchmark.sample)  # Fills the cache of compiled code.
        print(f"Faces from {options.min_size} px.\n\n| | target | measured |\n|---|---|---|")
        for name in options.parts:
            part: Callable[[], Iterator[Row]] = getattr(benchmark, name)
            for row in part():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
