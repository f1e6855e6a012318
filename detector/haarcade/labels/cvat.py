"""CVAT's XML, version 1.1, for images and for video."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from haarcade.labels.finding import ImageFinder, is_image
from haarcade.labels.format import Format
from haarcade.labels.parsing import attributes, number, number_pairs, read_xml, stated_size
from haarcade.labels.parts import part_named
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture, Points, named_points
from haarcade.labels.shapes import (
    Edges,
    LoosePoint,
    around,
    around_ellipse,
    around_rectangle,
    attach,
)

_WITH_AREA = ("box", "polygon", "ellipse", "mask", "skeleton")


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    root = read_xml(path, "annotations")
    pictures = []
    for image in root.iterfind("image"):
        with problems.at(where := f"{path}: image {image.get('id')}"):
            size = stated_size(image.get("width"), image.get("height"))
            found, part = finder.find(image.get("name", ""), path), image.get("subset", "")
            boxes = _boxes(image, where)
            pictures.append(Picture(found, size, boxes, where=where, part=part_named(part)))
    return [*pictures, *_frames(root, path, finder, problems)]


def _frames(
    root: Element, path: Path, finder: ImageFinder, problems: Problems
) -> Iterator[Picture]:
    """Tracks refer to the frames that were exported with them, or else to the video."""
    if root.find("track") is None:
        return
    shapes = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track:
            shape.attrib |= {"label": track.get("label", ""), "track": track.get("id", "")}
            shape.attrib["group_id"] = track.get("group_id", "")
            shapes[round(number(shape.get("frame"), "frame"))].append(shape)
    size = stated_size(*(root.findtext(f".//original_size/{side}") for side in ("width", "height")))
    video = root.findtext("meta//source") or ""
    exported = any(Path(image).stem.startswith("frame_") for image in finder.all_images)
    for frame in sorted(shapes):
        with problems.at(where := f"{path}: frame {frame}"):
            boxes = _boxes(shapes[frame], where)
            if exported or not video or is_image(video):
                yield Picture(finder.find(f"frame_{frame:06d}", path), size, boxes, where=where)
            else:
                yield Picture(finder.find(video, path, video=True), size, boxes, frame, where=where)


def _boxes(shapes: Iterable[Element], where: str) -> list[Box]:
    shapes = [shape for shape in shapes if shape.get("outside") != "1"]
    objects = [shape for shape in shapes if shape.tag in _WITH_AREA]
    boxes = [
        Box(
            *_edges(shape),
            label=shape.get("label", ""),
            track=int(shape.attrib["track"]) if shape.get("track") else None,
            points=_joints(shape),
            where=where,
        )
        for shape in objects
    ]
    owners = {
        shape.get("group_id"): row for row, shape in enumerate(objects) if shape.get("group_id")
    }
    for shape in (shape for shape in shapes if shape.tag == "points"):
        named = named_points(_points(shape), [shape.get("label", "")])
        owner = owners.get(shape.get("group_id"))
        attach(boxes, (LoosePoint(name, place, owner) for name, place in named.items()))
    return boxes


def _edges(shape: Element) -> Edges:
    degrees = number(shape.get("rotation", 0), "rotation")
    if shape.tag == "box":
        left, top, right, bottom = attributes(shape, "xtl", "ytl", "xbr", "ybr")
        centre = (left + right) / 2, (top + bottom) / 2
        return around_rectangle((left, top, right - left, bottom - top), degrees, centre)
    if shape.tag == "ellipse":
        return around_ellipse(attributes(shape, "cx", "cy"), attributes(shape, "rx", "ry"), degrees)
    if shape.tag == "mask":
        x, y, width, height = attributes(shape, "left", "top", "width", "height")
        return x, y, width, height
    return around(list(_joints(shape).values()) if shape.tag == "skeleton" else _points(shape))


def _joints(skeleton: Element) -> Points:
    shown = (joint for joint in skeleton.iterfind("points") if joint.get("outside") != "1")
    return {joint.get("label", ""): _points(joint)[0] for joint in shown}


def _points(shape: Element) -> list[list[float]]:
    return number_pairs([pair.split(",") for pair in shape.get("points", "").split(";")], "points")


FORMAT = Format("CVAT XML", (".xml",), re.compile(r"<annotations[\s>]").search, read)
