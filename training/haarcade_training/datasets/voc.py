"""Boxes in Pascal VOC's XML: a file for each image."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import ParseError, fromstring

from haarcade_training.datasets.finding import ImageFinder
from haarcade_training.datasets.labels import Entry, Mark, flag, number, read_label_bytes
from haarcade_training.datasets.problems import Problems


def is_voc(file: str) -> bool:
    with Path(file).open("rb") as stream:
        return b"<annotation" in stream.read(4096).replace(b"\0", b"")


def read_voc(files: Sequence[str], finder: ImageFinder, problems: Problems) -> list[Entry]:
    entries = []
    for file in files:
        with problems.at(file):
            if not is_voc(file) and not finder.paired_with(file):
                continue
            try:
                root = fromstring(read_label_bytes(Path(file)))
            except (ParseError, LookupError) as error:
                raise ValueError(f"not valid XML: {error}") from None
            if root.tag != "annotation":
                raise ValueError(f"not Pascal VOC: it holds <{root.tag}>, not <annotation>")
            # Its own name first: renaming a pair of files leaves the names inside stale.
            name = root.findtext("path") or root.findtext("filename") or ""
            image = finder.paired_with(file) or finder.find(name, Path(file))
            size = [
                number(root.findtext(f"size/{side}") or 0, side) for side in ("width", "height")
            ]
            entries.append(entry := Entry(file, image, size=size))
            for index, element in enumerate(root.iterfind("object"), 1):
                with problems.at(where := f"{file}: object {index}"):
                    entry.marks.append(_mark(element, where))
    return entries


def _mark(element: Element, where: str) -> Mark:
    left, top, right, bottom = (
        number(element.findtext(f"bndbox/{edge}"), edge)
        for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    # VOC counts pixels from 1, and includes the last one.
    box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
    label = (element.findtext("name") or "").strip()
    return Mark(where, box, label, flag(element.findtext("difficult"), "difficult"))
