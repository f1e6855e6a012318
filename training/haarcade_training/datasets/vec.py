"""OpenCV's .vec files of grey samples."""

import struct
from pathlib import Path

import numpy as np

from haarcade.arrays import Array
from haarcade.labels.parsing import read_label_bytes
from haarcade.labels.problems import DatasetError, Problems
from haarcade_training.datasets.photo import Photo, as_crop

_VEC_HEADER = struct.Struct("<iihh")
_LEAST_SIDE = 4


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
