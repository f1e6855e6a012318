"""OpenCV's info.dat: a path, a count and the boxes on each line."""

import re
from collections.abc import Sequence
from pathlib import Path

from haarcade.labels.finding import ImageFinder, is_image
from haarcade.labels.format import Format
from haarcade.labels.parsing import number, read_lines
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture

# A path may hold spaces without quotes, so it runs to the last thing that ends a file name.
_LINE = re.compile(r"""(".+"|'.+'|.*\.[A-Za-z]\w*|\S+)\s+(\d+(?:\s.*)?)""")


def _recognises(start: str) -> bool:
    lines = map(str.strip, start[:4096].splitlines())
    matches = (_LINE.fullmatch(line) for line in lines if not line.startswith("#"))
    return any(match and is_image(match[1].strip("\"'")) for match in matches)


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    pictures = []
    for where, line in read_lines(path):
        with problems.at(where):
            match = _LINE.fullmatch(line)
            if not match:
                raise ValueError("expected a path, a count, then x y width height for each object")
            count, *values = (number(word, "a value") for word in match[2].split())
            if len(values) != 4 * count:
                raise ValueError(
                    f"a count of {count:g} needs {4 * count:g} numbers after it, not {len(values)}"
                )
            edges = zip(values[::4], values[1::4], values[2::4], values[3::4], strict=True)
            boxes = [Box(*four, where=where) for four in edges]
            # OpenCV never looked outside these boxes, so people leave objects there unmarked.
            image = finder.find(match[1], path)
            pictures.append(Picture(image, boxes=boxes, where=where, has_background=not boxes))
    return pictures


FORMAT = Format("OpenCV's info.dat", (".dat", ".info", ".lst", ".txt"), _recognises, read)
