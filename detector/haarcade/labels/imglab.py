"""The XML of dlib's imglab, with landmarks."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import attributes, flag, read_xml, stated_size
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    pictures = []
    for index, image in enumerate(read_xml(path, "dataset").iterfind("images/image"), 1):
        with problems.at(where := f"{path}: image {index}"):
            boxes = [_box(box, where) for box in image.iterfind("box")]
            size = stated_size(image.get("width"), image.get("height"))
            found = finder.find(image.get("file", ""), path)
            pictures.append(Picture(found, size, boxes, where=where))
    return pictures


def _box(element: Element, where: str) -> Box:
    x, y, width, height = attributes(element, "left", "top", "width", "height")
    parts = {part.get("name", ""): attributes(part, "x", "y") for part in element.iterfind("part")}
    return Box(
        *(x, y, width, height),
        label=(element.findtext("label") or "").strip(),
        points=dict(sorted(parts.items())),  # dlib numbers them in the order of their names.
        ignored=flag(element.get("ignore"), "ignore"),
        where=where,
    )


FORMAT = Format("imglab XML", (".xml",), re.compile(r"<dataset[\s>]").search, read)
