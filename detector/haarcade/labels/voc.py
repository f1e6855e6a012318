"""Pascal VOC's XML: a file for each photo. Pixels count from 1, and both ends are included."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from haarcade.labels.escaping import xml_text
from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import flag, number, read_xml, stated_size
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture, Sidecar

_SIGN = re.compile(r"<annotation[\s>]")
_DOCUMENT = """\
<annotation>
  <folder>{folder}</folder>
  <filename>{filename}</filename>
  <path>{path}</path>
  <size>
    <width>{size[0]}</width>
    <height>{size[1]}</height>
    <depth>3</depth>
  </size>
{objects}</annotation>
"""
_OBJECT = """\
  <object>
    <name>{name}</name>
    <pose>Unspecified</pose>
    <truncated>{truncated:d}</truncated>
    <difficult>{difficult:d}</difficult>
    <bndbox>
      <xmin>{}</xmin>
      <ymin>{}</ymin>
      <xmax>{}</xmax>
      <ymax>{}</ymax>
    </bndbox>
  </object>
"""


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    pictures = []
    for file in files:
        with problems.at(file):
            root = read_xml(file, "annotation")
            name = root.findtext("path") or root.findtext("filename") or ""
            size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
            # Its own name first: renaming a pair of files leaves the names inside stale.
            image = finder.paired_with(file) or finder.find(name, file)
            pictures.append(Picture(image, size, where=str(file)))
            for index, element in enumerate(root.iterfind("object"), 1):
                with problems.at(where := f"{file}: object {index}"):
                    pictures[-1].boxes.append(_box(element, where))
    return pictures


def _box(element: Element, where: str) -> Box:
    left, top, right, bottom = (
        number(element.findtext(f"bndbox/{edge}"), edge)
        for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    return Box(
        *(left - 1, top - 1, right - left + 1, bottom - top + 1),
        label=(element.findtext("name") or "").strip(),
        ignored=flag(element.findtext("difficult"), "difficult"),
        where=where,
    )


def sidecar(photo: Picture, class_names: Sequence[str]) -> Sidecar:
    path = Path(photo.path)
    text = _DOCUMENT.format(
        folder=xml_text(path.parent.name),
        filename=xml_text(path.name),
        path=xml_text(photo.path),
        size=photo.size,
        objects="".join(_object(box, photo.size) for box in photo.boxes_inside()),
    )
    return Sidecar(f"{photo.stem}.xml", text.encode())


def _object(box: Box, size: tuple[int, int]) -> str:
    right, bottom = round(box.x + box.width, 4), round(box.y + box.height, 4)
    return _OBJECT.format(
        *(math.floor(box.x) + 1, math.floor(box.y) + 1, math.ceil(right), math.ceil(bottom)),
        name=xml_text(box.label),
        truncated=min(box.x, box.y) == 0 or right == size[0] or bottom == size[1],
        difficult=box.ignored,
    )


FORMAT = Format("Pascal VOC", (".xml",), _SIGN.search, read, file_per_picture=True, sidecar=sidecar)
