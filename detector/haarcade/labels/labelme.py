"""LabelMe's JSON: a file for each photo."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import number_pairs, read_json, records, stated_size
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture
from haarcade.labels.shapes import LoosePoint, Point, around, attach

_SIGN = re.compile(r'"shapes"\s*:\s*\[|"imagePath"\s*:')
_WITHOUT_AREA = ("line", "linestrip", "points")
_IGNORED, _BACKGROUND = "__ignore__", "_background_"
"""Labels that LabelMe's own converters reserve."""


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    pictures = []
    for file in files:
        with problems.at(file):
            document = read_json(file)
            boxes = _boxes(records(document, "shapes"), str(file))
            size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
            image = finder.paired_with(file) or finder.find(
                str(document.get("imagePath") or ""), file
            )
            pictures.append(Picture(image, size, boxes, where=str(file)))
    return pictures


def _boxes(shapes: list[dict[str, Any]], where: str) -> list[Box]:
    """Shapes with one label and one group are pieces of one object."""
    outlines: dict[tuple[str, str], list[Point]] = defaultdict(list)
    landmarks = []
    for index, shape in enumerate(shapes):
        points = number_pairs(shape.get("points"), f"the points of shapes[{index}]")
        kind, label, group = shape.get("shape_type"), str(shape.get("label")), shape.get("group_id")
        group = f"shapes[{index}]" if group is None else f"group {group}"
        if label == _BACKGROUND:
            continue
        if kind == "point":
            landmarks += [(label, point, group) for point in points]
        elif kind == "circle" and len(points) == 2:
            (x, y), radius = points[0], math.dist(*points)
            outlines[label, group] += [(x - radius, y - radius), (x + radius, y + radius)]
        elif kind not in _WITHOUT_AREA:
            outlines[label, group] += points
    boxes = [
        Box(*around(outline), label, where=f"{where}: {group}")
        for (label, group), outline in outlines.items()
    ]
    boxes = [
        box._replace(label="", ignored=True) if box.label == _IGNORED else box for box in boxes
    ]
    owners = {group: index for index, (_, group) in enumerate(outlines)}
    attach(boxes, (LoosePoint(name, at, owners.get(group)) for name, at, group in landmarks))
    return boxes


FORMAT = Format("LabelMe JSON", (".json",), _SIGN.search, read, file_per_picture=True)
