"""Time the tutorial and its variations as whole processes, and score them on unseen scenes.

Needs no data. `--only TEXT` runs just the rows whose name holds TEXT.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from haarcade_training import evaluate
from haarcade_training.datasets import read_set
from make_tutorial_scenes import draw_clutter

PROGRAM = [sys.executable, "-c", "from haarcade.commands.main import main; main()"]


def write_crops(root: Path, count: int) -> None:
    (root / "crops").mkdir()
    marks = [(photo, box) for photo in read_set(root / "train") for box in photo.boxes.astype(int)]
    for index, (photo, (x, y, width, height)) in enumerate(marks[:count]):
        cv2.imwrite(str(root / f"crops/{index}.png"), photo.load()[y : y + height, x : x + width])


def write_wide(root: Path) -> None:
    """The training scenes, stretched so that the object is twice as wide as it is high."""
    for name in ("train", "test"):
        (root / f"wide-{name}").mkdir()
        lines = []
        for photo in read_set(root / name):
            wide = cv2.resize(photo.load(), None, fx=3, fy=1.5)
            cv2.imwrite(str(root / f"wide-{name}" / photo.name), wide)
            boxes = [",".join(map(str, box)) for box in photo.boxes * (3, 1.5, 3, 1.5)]
            lines += [f"{photo.name},{box}\n" for box in boxes or [",,,"]]
        (root / f"wide-{name}/boxes.csv").write_text("image,x,y,width,height\n" + "".join(lines))


def write_large(folder: Path, count: int) -> None:
    """Backgrounds of 3 megapixels."""
    folder.mkdir()
    random = np.random.default_rng(count)
    tiles = np.array([cv2.cvtColor(draw_clutter(random), cv2.COLOR_BGR2GRAY) for _ in range(200)])
    for index in range(count):
        mosaic = np.vstack([np.hstack(row) for row in tiles[random.integers(200, size=(5, 5))]])
        cv2.imwrite(str(folder / f"{index}.jpg"), mosaic, [cv2.IMWRITE_JPEG_QUALITY, 70])


def measure(arguments: str, root: Path, cache: Path) -> tuple[float, float, float]:
    """Return the seconds, the processor seconds and the peak megabytes of one training."""
    start = time.perf_counter()
    with (root / "log").open("w") as log:
        process = subprocess.Popen(
            [*PROGRAM, "train", *arguments.split(), "--restart"],
            cwd=root,
            stderr=log,
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((root / "log").read_text())
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        script = Path(__file__).with_name("make_tutorial_scenes.py")
        subprocess.run([sys.executable, script, root], check=True)
        quick = "under 60 s, recall 0.95"
        rows = [
            ("tutorial, compiling included", quick, "train -o m.npz", None),
            ("tutorial, compiled", quick, "train -o m.npz", None),
            ("tutorial, classic XML", "", "train -o m.xml", None),
            ("one picture", "", "sign.png backgrounds -o m.npz", None),
            ("50 crops", "", "crops backgrounds -o m.npz", lambda: write_crops(root, 50)),
            ("80×40 window", "under 2,000 MB", "wide-train --window 80x40 -o m.npz",
             lambda: write_wide(root)),
            ("3,000 MB of background pixels", "under 2,500 MB", "train large -o m.npz",
             lambda: write_large(root / "large", 1000)),
        ]  # fmt: skip
        print("| training | target | seconds | CPU seconds | peak MB | recall at 1 in 10 images |")
        print("|---|---|---|---|---|---|")
        for name, target, arguments, prepare in rows:
            if only not in name:
                continue
            if prepare:
                prepare()
            seconds, cpu, megabytes = measure(arguments, root, root / "cache")
            test = root / ("wide-test" if arguments.startswith("wide") else "test")
            result = evaluate(test, root / arguments.split()[-1], quiet=True)
            figures = f"{seconds:.0f} | {cpu:.0f} | {megabytes:,.0f}"
            recall = result.recall_at(result.images / 10)
            print(f"| {name} | {target} | {figures} | {recall:.3f} |", flush=True)


if __name__ == "__main__":
    main()
