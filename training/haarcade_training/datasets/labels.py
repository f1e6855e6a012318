"""What label files say, whatever their format, and the small parsers that they share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from haarcade_training.datasets.problems import DatasetError

MAX_LABEL_BYTES = 2**30


class Mark(NamedTuple):
    """One labelled object."""

    where: str
    box: Sequence[float]
    label: str = ""
    ignored: bool = False
    points: Sequence[float] = ()
    """x and y in turn."""
    ellipse: Sequence[float] = ()
    rough_points: bool = False


@dataclass
class Entry:
    """An image as a label file describes it."""

    where: str
    image: str
    """The path at which it was found."""
    marks: list[Mark] = field(default_factory=list)
    size: Sequence[float] = ()
    """The width and height that the labels were drawn on, if the file says."""
    relative: bool = False
    """Whether coordinates are shares of the image's size."""
    has_background: bool = True


def read_label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise DatasetError(f"{path}: over the limit of 1 GB for a label file")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        return read_label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DatasetError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and text of each line that is neither blank nor a comment."""
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if (text := line.strip()) and not text.startswith("#"):
            yield f"{path}:{line_number}", text


def number(value: Any, meaning: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    if value is None or value == "":
        raise ValueError(f"{meaning} is missing")
    raise ValueError(f"{meaning} is {value!r}, not a number")


def flag(value: Any, meaning: str) -> bool:
    text = str(value or "").strip().lower()
    if text in ("", "0", "0.0", "false", "no", "n"):
        return False
    if text in ("1", "1.0", "true", "yes", "y"):
        return True
    raise ValueError(f"{meaning} is {value!r}, not 0 or 1")
