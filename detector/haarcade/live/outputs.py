"""What a live run writes: the recording, the log, events and snapshots.

Files are opened at the first frame, so a source that fails leaves them as they were.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import IO, Protocol

import av
import cv2

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError, UsageError
from haarcade.files import write_atomically
from haarcade.live.events import Event, Presence
from haarcade.live.feed import Feed
from haarcade.live.picture import picture
from haarcade.media.formats import FORMAT_SUFFIXES
from haarcade.media.video_writer import CONTAINERS, VideoWriter
from haarcade.tracking.tracker import Frame

STANDARD_OUTPUT = Path("-")


class Output(Protocol):
    """Making one refuses a wrong path, and touches nothing."""

    def write(self, frame: Frame, style: str) -> None: ...

    def close(self) -> None: ...


def check_apart(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuse an output that is a folder, an input or another output."""
    if outputs.count(STANDARD_OUTPUT) > 1:
        raise UsageError("only one of --log, --events and --record can be -")
    taken = list(inputs)
    for path in (path for path in outputs if path != STANDARD_OUTPUT):
        if any(_same_file(path, other) for other in taken):
            raise UsageError(f"{path}: this run already reads or writes that file")
        if path.is_dir():
            raise UsageError(f"{path}: is a folder; name a file")
        taken.append(path)


def _same_file(first: Path, second: Path) -> bool:
    # os.path, unlike Path, takes a name that is too long for the disk as simply absent.
    if os.path.exists(first) and os.path.exists(second):  # noqa: PTH110
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _holds_data(path: Path) -> bool:
    return path != STANDARD_OUTPUT and path.is_file() and path.stat().st_size > 0


def _standard_output() -> IO[bytes]:
    """With no buffer, so that nothing is left to fail at exit if the reader has gone."""
    return open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == STANDARD_OUTPUT else path
        raise HaarcadeError(f"{name}: {error.strerror}") from None


class Recording:
    """Grows in place: after a kill, a recording that is a second short beats none."""

    def __init__(self, path: Path, feed: Feed) -> None:
        self._path, self._feed = path, feed
        self._writer: VideoWriter | None = None
        if path == STANDARD_OUTPUT:
            if sys.stdout.isatty():
                raise UsageError("--record - writes video: pipe it into a program or a file")
        elif path.suffix.lower() not in CONTAINERS:
            raise UsageError(f"{path}: a recording's name must end in {', '.join(CONTAINERS)}")
        self._check_new()

    def write(self, frame: Frame, style: str) -> None:
        with _writing(self._path):
            self._writer = self._writer or self._open(frame.image)
            try:
                self._writer.write(picture(frame, style), frame.time)
            except OSError:
                writer, self._writer = self._writer, None
                with suppress(OSError, av.FFmpegError):  # It fails again, and says less.
                    writer.close()
                raise

    def close(self) -> None:
        if self._writer:
            with _writing(self._path):
                self._writer.close()

    def _check_new(self) -> None:
        # What a camera saw cannot be made again.
        if _holds_data(self._path):
            raise UsageError(f"{self._path}: exists, and a recording is never overwritten")

    def _open(self, first: Pixels) -> VideoWriter:
        self._check_new()  # Again: the first frame may have been long in coming.
        size = first.shape[1], first.shape[0]
        rate = Fraction(self._feed.rate).limit_denominator(1001)
        if self._path == STANDARD_OUTPUT:
            return VideoWriter(_standard_output(), size, rate, live=True)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return VideoWriter(self._path, size, rate, live=True)


class _JsonLines:
    """Adds to a file whose lines all start with `first_key`, flushing each for its readers."""

    def __init__(self, path: Path, first_key: str) -> None:
        self._path = path
        self._file: IO[bytes] | None = None
        start = f'{{"{first_key}":'.encode()
        if _holds_data(path):
            with _writing(path), path.open("rb") as file:
                if file.read(len(start)) != start:
                    raise UsageError(f"{path}: exists, and is not a log of {first_key}s to add to")
        if any(path.suffix.lower() in names for names in (CONTAINERS, *FORMAT_SUFFIXES.values())):
            raise UsageError(f"{path}: a log is text; name it like {first_key}s.jsonl")

    def _add(self, *records: Mapping[str, object]) -> None:
        with _writing(self._path):
            self._file = self._file or self._open()
            self._file.write("".join(json.dumps(record) + "\n" for record in records).encode())
            self._file.flush()

    def close(self) -> None:
        if self._file:
            with _writing(self._path):
                self._file.close()

    def _open(self) -> IO[bytes]:
        if self._path == STANDARD_OUTPUT:
            return _standard_output()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not _holds_data(self._path):
            return self._path.open("ab")
        file = self._path.open("a+b")
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":  # A crash cut the last line short.
            file.write(b"\n")
        return file


class FrameLog(_JsonLines):
    def __init__(self, path: Path, feed: Feed) -> None:
        super().__init__(path, "frame")
        self._feed = feed

    def write(self, frame: Frame, style: str) -> None:
        detections = [
            {
                "id": number,
                "box": row["box"],
                "score": round(row["score"], 4),
                "label": row["label"],
            }
            for number, row in zip(frame.ids.tolist(), frame.detections.to_list(), strict=True)
        ]
        when = _when(self._feed, frame.time)
        self._add({"frame": frame.index, **when, "detections": detections})


class EventLog(_JsonLines):
    def __init__(self, path: Path, feed: Feed, min_duration: float) -> None:
        super().__init__(path, "event")
        self._feed, self._presence = feed, Presence(min_duration)

    def write(self, frame: Frame, style: str) -> None:
        self._add(*map(self._record, self._presence.update(frame)))

    def close(self) -> None:
        try:
            if self._file:
                self._add(*map(self._record, self._presence.end()))
        finally:
            super().close()

    def _record(self, event: Event) -> dict[str, object]:
        kind, time, visit = event
        record = {"event": kind, "id": visit.number, **_when(self._feed, time)}
        record |= {"box": [round(value, 2) for value in visit.box], "label": visit.label}
        return record | ({"duration": round(visit.duration, 3)} if kind == "leave" else {})


def _when(feed: Feed, time: float) -> dict[str, object]:
    return {"time": round(time, 4), "at": feed.time_of_day(time).isoformat(timespec="milliseconds")}


def save_snapshot(image: Pixels) -> Path:
    """Write a PNG under a new name in the working folder."""
    stem = f"haarcade-{datetime.now():%Y%m%d-%H%M%S}"
    names = (Path(f"{stem}-{number}.png") for number in count(1))
    path = next(name for name in names if not name.exists())
    with _writing(path):
        write_atomically(path, cv2.imencode(".png", image)[1].tobytes())
    return path
