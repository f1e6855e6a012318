"""What opencv_traincascade's users have: info.dat, bg.txt and .vec files."""

import re
import struct
from pathlib import Path

import numpy as np

from haarcade.arrays import Array
from haarcade.media.images import IMAGE_SUFFIXES
from haarcade_training.datasets.finding import ImageFinder, suffix_of
from haarcade_training.datasets.labels import Entry, Mark, number, read_label_bytes, read_lines
from haarcade_training.datasets.photo import Photo, as_crop
from haarcade_training.datasets.problems import DatasetError, Problems

LIST_SUFFIXES = (".dat", ".info", ".lst", ".txt")
# A path may hold spaces without quotes, so it runs to the last thing that ends a file name.
_INFO_LINE = re.compile(r"""(".+"|'.+'|.*\.[A-Za-z]\w*|\S+)\s+(\d+(?:\s.*)?)""")
_VEC_HEADER = struct.Struct("<iihh")
_LEAST_SIDE = 4


def is_info(file: str) -> bool:
    with Path(file).open(encoding="utf-8-sig", errors="replace") as stream:
        lines = (line.strip() for line in stream.read(4096).replace("\0", "").splitlines())
    matches = (_INFO_LINE.fullmatch(line) for line in lines if not line.startswith("#"))
    return any(match and suffix_of(match[1].strip("\"'")) in IMAGE_SUFFIXES for match in matches)


def read_info(path: Path, finder: ImageFinder, problems: Problems) -> list[Entry]:
    entries = []
    for where, line in read_lines(path):
        with problems.at(where):
            match = _INFO_LINE.fullmatch(line)
            if not match:
                raise ValueError("expected a path, a count, then x y width height for each object")
            count, *values = (number(word, "a value") for word in match[2].split())
            if len(values) != 4 * count:
                raise ValueError(
                    f"a count of {count:g} needs {4 * count:g} numbers after it, not {len(values)}"
                )
            marks = [Mark(where, values[start : start + 4]) for start in range(0, len(values), 4)]
            # OpenCV never looked outside these boxes, so people leave objects there unmarked.
            image = finder.find(match[1], path)
            entries.append(Entry(where, image, marks, has_background=not marks))
    return entries


def read_list(path: Path, finder: ImageFinder, problems: Problems) -> list[Entry]:
    entries = []
    for where, line in read_lines(path):
        with problems.at(where):
            if not Path(line).name.startswith(".") and Path(line).name != "Thumbs.db":
                entries.append(Entry(where, finder.find(line, path)))
    return entries


def read_vec(path: Path, window: tuple[int, int] | None, problems: Problems) -> list[Photo]:
    content = read_label_bytes(path)
    count, area, *_ = _VEC_HEADER.unpack_from(content.ljust(_VEC_HEADER.size, b"\0"))
    room = len(content) - _VEC_HEADER.size
    if count <= 0 or not _LEAST_SIDE**2 <= area <= (room - 1) // 2:
        raise DatasetError(f"{path}: not a .vec file, or one with no samples")
    layout = np.dtype([("pad", "u1"), ("pixels", "<i2", area)])
    present = min(count, room // layout.itemsize)
    values = np.frombuffer(content, layout, present, _VEC_HEADER.size)["pixels"]
    if values.min() < 0 or values.max() > 255:
        raise DatasetError(f"{path}: not a .vec file, or damaged: its pixels are not 0 to 255")
    if present < count:
        problems.notes.append(f"{path} promises {count:,} samples and holds {present:,}.")
    if window and window[0] * window[1] == area:
        width = window[0]
    else:
        width = _row_length(values[:200], path)
        problems.notes.append(f"The samples in {path} look {width}×{area // width}.")
    samples = values.astype(np.uint8).reshape(present, -1, width)
    return [
        as_crop(Photo(f"sample {index + 1}", sample.copy, (width, area // width)))
        for index, sample in enumerate(samples)
    ]


def _row_length(values: Array, path: Path) -> int:
    """The file holds only the area. At the true width, a pixel is most like the one below it."""
    area = values.shape[1]
    widths = [
        width
        for width in range(_LEAST_SIDE, min(area // _LEAST_SIDE, 4096) + 1)
        if area % width == 0 and 1 / 10 <= width * width / area <= 10
    ]
    if not widths:
        raise DatasetError(f"{path}: cannot tell the shape of {area} pixels; give --window")
    return min(widths, key=lambda width: np.abs(values[:, width:] - values[:, :-width]).mean())
