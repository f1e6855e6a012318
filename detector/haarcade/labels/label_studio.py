"""Label Studio's JSON and JSON-MIN exports. Coordinates are percentages of the image's size."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from haarcade.labels.finding import ImageFinder, is_image
from haarcade.labels.format import Format
from haarcade.labels.parsing import number, number_pairs, read_json, records
from haarcade.labels.problems import MissingImageError, Problems
from haarcade.labels.records import Box, Picture
from haarcade.labels.shapes import (
    Edges,
    LoosePoint,
    around,
    around_ellipse,
    around_rectangle,
    attach,
)

_SIGN = re.compile(r'\s*\[.*"(original_width|was_cancelled|from_name|file_upload)"\s*:', re.DOTALL)
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")

Region = dict[str, Any]


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    pictures = []
    for task in records({"tasks": read_json(path)}, "tasks"):
        with problems.at(where := f"{path}: task {task.get('id')}"):
            if (regions := _regions(task)) is not None:
                image = _image(task, path, finder)
                size = finder.size_of(image)
                pictures.append(Picture(image, size, _boxes(regions, size, where), where=where))
    return pictures


def _regions(task: dict[str, Any]) -> list[Region] | None:
    """Return those of the newest annotation, or None if nobody has labelled the task."""
    if not isinstance(task.get("data"), dict):  # JSON-MIN has a list of regions for each tool.
        listed = (item for value in task.values() if isinstance(value, list) for item in value)
        found = [item for item in listed if isinstance(item, dict) and "original_width" in item]
        return found if found or task.get("annotation_id") else None
    given = records(task, "annotations", True) or records(task, "completions", True)
    given = [each for each in given if not each.get("was_cancelled") and not each.get("skipped")]
    if not given:
        return None
    newest = max(reversed(given), key=lambda each: str(each.get("created_at")))
    regions: dict[str, Region] = {}
    for index, result in enumerate(records(newest, "result", True)):
        if isinstance(value := result.get("value"), dict):
            # A shape and its label may be two results with one id.
            key = str(result.get("id", index))
            regions.setdefault(key, {"id": key, "parent": result.get("parentID")}).update(value)
    return list(regions.values())


def _image(task: dict[str, Any], path: Path, finder: ImageFinder) -> str:
    """The export holds addresses on Label Studio's server. Only their ends are used."""
    fields = task["data"] if isinstance(task.get("data"), dict) else task
    addresses = (urlsplit(value) for value in fields.values() if isinstance(value, str))
    names = (parse_qs(url.query).get("d", [unquote(url.path)])[0] for url in addresses)
    name = next(filter(is_image, names), "")
    # An upload's folder says nothing of where the user keeps the file, nor does its prefix.
    uploaded = name.startswith("/data/upload/")
    try:
        return finder.find(Path(name).name if uploaded else name, path)
    except MissingImageError:
        if not uploaded:
            raise
        return finder.find(Path(_UPLOAD_PREFIX.sub("", name)).name, path)


def _boxes(regions: list[Region], size: tuple[int, int], where: str) -> list[Box]:
    if any("rle" in region for region in regions):
        raise ValueError("brush masks are not read; draw rectangles, ellipses or polygons")
    objects = [region for region in regions if region.keys() & {"height", "radiusX", "points"}]
    boxes = [Box(*_edges(region, size), _label(region), where=where) for region in objects]
    owners = {str(region.get("id")): row for row, region in enumerate(objects) if "id" in region}
    keypoints = (
        each for each in regions if "x" in each and not each.keys() & {"height", "radiusX"}
    )
    for point in keypoints:
        place, owner = _pixels(point, "x", "y", size), owners.get(str(point.get("parent")))
        attach(boxes, [LoosePoint(_label(point), place, owner)])
    return boxes


def _edges(region: Region, size: tuple[int, int]) -> Edges:
    if "points" in region:
        points = number_pairs(region["points"], "points")
        return around([(x * size[0] / 100, y * size[1] / 100) for x, y in points])
    place, degrees = (
        _pixels(region, "x", "y", size),
        number(region.get("rotation") or 0, "rotation"),
    )
    if "radiusX" in region:
        return around_ellipse(place, _pixels(region, "radiusX", "radiusY", size), degrees)
    return around_rectangle((*place, *_pixels(region, "width", "height", size)), degrees, place)


def _pixels(region: Region, across: str, down: str, size: tuple[int, int]) -> tuple[float, float]:
    x, y = number(region.get(across), across), number(region.get(down), down)
    return x * size[0] / 100, y * size[1] / 100


def _label(region: Region) -> str:
    lists = (value for key, value in region.items() if key.endswith("labels"))
    return next((str(names[0]) for names in lists if isinstance(names, list) and names), "")


FORMAT = Format("Label Studio JSON", (".json",), _SIGN.match, read)
