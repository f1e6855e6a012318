"""FDDB's ellipse lists: an image's path without its suffix, a count, then a line for each face."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import numbers, read_lines
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.records import Box, Picture
from haarcade.labels.shapes import around_ellipse

_START = re.compile(r"\s*\S+\s*\n\s*\d+\s*\n\s*(?:-?\d+\.\d+[ \t]+){5}1\s")


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> Iterator[Picture]:
    for path in files:
        lines = read_lines(path)
        for where, name in lines:
            count = next(lines, ("", ""))[1]
            faces = list(islice(lines, int(count))) if re.fullmatch("[0-9]{1,9}", count) else None
            if faces is None or len(faces) < int(count):
                raise DatasetError(f"{where}: expected a path, a count, and that many ellipses")
            boxes = []
            for place, line in faces:
                with problems.at(place):
                    boxes.append(_face(line, place))
            with problems.at(where):
                yield Picture(finder.find(name, path), boxes=boxes, where=where)


def _face(line: str, where: str) -> Box:
    *ellipse, _ = numbers(line.split(), 6, "an ellipse")
    major, minor, angle, x, y = ellipse
    edges = around_ellipse((x, y), (major, minor), math.degrees(angle))
    return Box(*edges, "face", ellipse=ellipse, where=where)


FORMAT = Format("FDDB's ellipse lists", (".txt",), _START.match, read, file_per_picture=True)
