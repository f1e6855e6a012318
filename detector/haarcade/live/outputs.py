"""The files that a live run writes: the recording, the log and snapshots."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from fractions import Fraction
from itertools import count
from pathlib import Path

import cv2

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError, UsageError
from haarcade.files import write_atomically
from haarcade.live.watch import Frame
from haarcade.media.video_writer import CONTAINERS, VideoWriter


def check_outputs(record: Path | None, log: Path | None, inputs: list[Path]) -> None:
    """Refuse before the source is opened, and so before anything is written."""
    taken = list(inputs)
    for path in filter(None, (record, log)):
        if any(_same_file(path, other) for other in taken):
            raise UsageError(f"{path}: this run already reads or writes that file")
        if path.is_dir():
            raise UsageError(f"{path}: is a folder; name a file")
        taken.append(path)
    if record and record.suffix.lower() not in CONTAINERS:
        raise UsageError(f"{record}: a recording's name must end in {', '.join(CONTAINERS)}")
    # What a camera saw cannot be made again.
    if record and record.is_file() and record.stat().st_size:
        raise UsageError(f"{record}: exists, and a recording is never overwritten")
    if log and log.suffix.lower() in CONTAINERS:
        raise UsageError(f"{log}: the log is text; name it like detections.jsonl")


def _same_file(first: Path, second: Path) -> bool:
    # os.path, unlike Path, takes a name that is too long for the disk as simply absent.
    if os.path.exists(first) and os.path.exists(second):  # noqa: PTH110
        return first.samefile(second)
    return first.resolve() == second.resolve()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HaarcadeError(f"{path}: {error.strerror}") from None


class Recording:
    """Grows in place: after a kill, a recording that is a second short beats none."""

    def __init__(self, path: Path, first: Pixels, rate: float) -> None:
        self._path = path
        height, width = first.shape[:2]
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            nominal = Fraction(rate).limit_denominator(1001)
            self._writer = VideoWriter(path, (width, height), nominal, live=True)

    def write(self, image: Pixels, time: float) -> None:
        with _writing(self._path):
            self._writer.write(image, time)

    def close(self) -> None:
        with _writing(self._path):
            self._writer.close()


class Log:
    """JSON Lines, flushed a line at a time so that another program can follow it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", buffering=1, encoding="utf-8", newline="\n")

    def write(self, frame: Frame) -> None:
        detections = [
            {"id": number, "box": [round(v, 2) for v in box.tolist()], "score": round(score, 4)}
            for number, (box, score, _) in zip(frame.ids.tolist(), frame.detections, strict=True)
        ]
        line = {"frame": frame.index, "time": round(frame.time, 4), "detections": detections}
        with _writing(self._path):
            self._file.write(json.dumps(line) + "\n")

    def close(self) -> None:
        with _writing(self._path):
            self._file.close()


def save_snapshot(image: Pixels) -> Path:
    """Write a PNG under a new name in the working folder."""
    stem = f"haarcade-{datetime.now():%Y%m%d-%H%M%S}"
    names = (Path(f"{stem}-{number}.png") for number in count(1))
    path = next(name for name in names if not name.exists())
    with _writing(path):
        write_atomically(path, cv2.imencode(".png", image)[1].tobytes())
    return path
