"""Formats with a file for each photo: YOLO, Pascal VOC and XMP."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from haarcade.annotation.findings import Findings, corners_inside
from haarcade.annotation.task import Task
from haarcade.media.orientation import inverse, turn_unit_points, turned_size

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_XMP_NAMESPACES = {
    "xmlns:mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "xmlns:stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "xmlns:stArea": "http://ns.adobe.com/xmp/sType/Area#",
}
_STRUCTURE = {"rdf:parseType": "Resource"}


def yolo(task: Task, findings: Findings, label: str) -> tuple[str, bytes]:
    lines = [
        "0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*area) for area in _unit_areas(findings, turn=1)
    ]
    return f"{task.stem}.txt", "".join(lines).encode()


def voc(task: Task, findings: Findings, label: str) -> tuple[str, bytes]:
    root, path = Element("annotation"), Path(task.source.path)
    _add(root, {"folder": path.parent.name, "filename": path.name, "path": path})
    _add(SubElement(root, "size"), {"width": findings.width, "height": findings.height, "depth": 3})
    for left, top, right, bottom, _ in corners_inside(findings):
        cut = min(left, top) == 0 or right == findings.width or bottom == findings.height
        found = SubElement(root, "object")
        _add(found, {"name": label, "pose": "Unspecified", "truncated": int(cut), "difficult": 0})
        # VOC numbers pixels from 1, and includes both ends.
        first, last = (math.floor(left) + 1, math.floor(top) + 1), map(math.ceil, (right, bottom))
        corners = zip(("xmin", "ymin", "xmax", "ymax"), (*first, *last), strict=True)
        _add(SubElement(found, "bndbox"), dict(corners))
    return f"{task.stem}.xml", _document(root)


def xmp(task: Task, findings: Findings, label: str) -> tuple[str, bytes]:
    """Regions as the Metadata Working Group defines them: in the stored, unrotated image."""
    root = Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/"})
    rdf = SubElement(root, "rdf:RDF", {"xmlns:rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#"})
    description = SubElement(rdf, "rdf:Description", {"rdf:about": "", **_XMP_NAMESPACES})
    regions = SubElement(description, "mwg-rs:Regions", _STRUCTURE)
    width, height = turned_size((findings.width, findings.height), findings.orientation)
    dimensions = {"stDim:w": width, "stDim:h": height, "stDim:unit": "pixel"}
    _add(SubElement(regions, "mwg-rs:AppliedToDimensions", _STRUCTURE), dimensions)
    bag = SubElement(SubElement(regions, "mwg-rs:RegionList"), "rdf:Bag")
    for area in _unit_areas(findings, turn=inverse(findings.orientation)):
        region = SubElement(bag, "rdf:li", _STRUCTURE)
        _add(region, {"mwg-rs:Type": "Face"} if label == "face" else {"mwg-rs:Description": label})
        values = {f"stArea:{key}": f"{value:.6f}" for key, value in zip("xywh", area, strict=True)}
        _add(SubElement(region, "mwg-rs:Area", _STRUCTURE), values | {"stArea:unit": "normalized"})
    return f"{task.name}.xmp", _document(root)


LABELS: dict[str, Callable[[Task, Findings, str], tuple[str, bytes]]] = {
    "yolo": yolo,
    "voc": voc,
    "xmp": xmp,
}


def _unit_areas(findings: Findings, turn: int) -> list[list[float]]:
    """Return the centre and size of each box, as shares of the image after an orientation."""
    corners = np.array([box[:4] for box in corners_inside(findings)]).reshape(-1, 2, 2)
    corners = turn_unit_points(corners / (findings.width, findings.height), turn)
    areas: list[list[float]] = np.hstack([corners.mean(axis=1), np.ptp(corners, axis=1)]).tolist()
    return areas


def _add(parent: Element, values: Mapping[str, object]) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = _NOT_IN_XML.sub("\ufffd", str(value))


def _document(root: Element) -> bytes:
    ElementTree.indent(root)
    return f"{ElementTree.tostring(root, encoding='unicode')}\n".encode()
