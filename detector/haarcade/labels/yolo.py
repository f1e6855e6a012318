"""YOLO's text files: one for each photo, with boxes, polygons or poses in shares of its size."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from haarcade.labels.escaping import path_cell, write_rows
from haarcade.labels.finding import ORIGINALS, ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import number, read_lines
from haarcade.labels.parts import assign_parts, part_named
from haarcade.labels.problems import MissingImageError, Problems
from haarcade.labels.records import NO_POINTS, Box, LabelSet, Picture, Points, Sidecar, named_points
from haarcade.labels.shapes import around
from haarcade.labels.yolo_config import YoloConfig, find_config, read_config

_ROW = re.compile(r"^[ \t]*\d+(\.0*)?([ \t]+[-+.,\deE]+){4,}[ \t]*$", re.MULTILINE)
_OUTSIDE = 2
"""No share of the image's size is larger. Neither is a point's visibility."""


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    config = _config(files[0], finder)
    pictures = []
    for file in files:
        with problems.at(file):
            if (image := finder.paired_with(file)) is None:
                raise MissingImageError(f"cannot find an image called {file.stem}")
            pictures.append(picture := Picture(image, finder.size_of(image), where=str(file)))
            for where, line in read_lines(file):
                with problems.at(where):
                    values = [number(word, "a value") for word in line.replace(",", ".").split()]
                    picture.boxes.append(_box(values, picture.size, config, where))
    if not config.class_names and all(box.label == "0" for each in pictures for box in each.boxes):
        for picture in pictures:  # A lone number is no name.
            picture.boxes = [box._replace(label="") for box in picture.boxes]
    pictures += _backgrounds({picture.path for picture in pictures}, finder, problems)
    assign_parts(pictures, config.members(finder), problems)
    return pictures


def _config(first: Path, finder: ImageFinder) -> YoloConfig:
    folders = [folder for folder in first.parents if folder.is_relative_to(finder.root)]
    folders += filter(Path.is_dir, [finder.root / "labels"])
    # One part of a set may be named alone.
    folders += [finder.root.parent] if part_named(finder.root.name) else []
    path = finder.config or find_config(folders)
    return read_config(path) if path else YoloConfig()


def _backgrounds(labelled: set[str], finder: ImageFinder, problems: Problems) -> list[Picture]:
    # Images in other folders belong to another part of the set, whose labels were not asked for.
    folders = {Path(image).parent for image in labelled}
    others = (image for image in finder.all_images if image not in labelled)
    bare = [Picture(image) for image in others if Path(image).parent in folders]
    if bare:
        problems.notes.append(
            f"Images with no label file count as backgrounds, as in YOLO: {len(bare):,}, "
            f"such as {bare[0].path}."
        )
    return bare


def _box(row: list[float], size: tuple[int, int], config: YoloConfig, where: str) -> Box:
    """A row is a class, then a box and its points, or else a polygon. A score may follow a box."""
    kind, values, (across, down) = int(row[0]), row[1:], size
    label = config.class_names.get(kind) or str(kind)
    length = 4 + config.point_count * config.values_per_point
    if max(values[:4] if len(values) == 5 else values, default=0) > _OUTSIDE:
        raise ValueError("YOLO's values are shares of the image's size, but these look like pixels")
    if len(values) in (4, 5, length, length + 1):
        x, y, width, height = values[:4]
        edges = (x - width / 2) * across, (y - height / 2) * down, width * across, height * down
        points = _points(values[4:length], size, config, kind) if len(values) > 5 else NO_POINTS
        score = values[-1] if len(values) in (5, length + 1) else None
        return Box(*edges, label, score, points=points, where=where)
    if config.point_count or len(values) < 6 or len(values) % 2 or _has_visibility(values[4:]):
        raise ValueError(
            f"{len(row)} values, where a box has 5 and a polygon a class and pairs of x and y; "
            "a pose needs a data.yaml whose kpt_shape fits it"
        )
    outline = [(x * across, y * down) for x, y in zip(values[::2], values[1::2], strict=True)]
    return Box(*around(outline), label, where=where)


def _has_visibility(values: list[float]) -> bool:
    """Whether these are points with 0, 1 or 2 after each, which would pass for a polygon."""
    return len(values) % 3 == 0 and 2 in values[2::3] and set(values[2::3]) <= {0, 1, 2}


def _points(values: list[float], size: tuple[int, int], config: YoloConfig, kind: int) -> Points:
    step = config.values_per_point
    places = [
        (x * size[0], y * size[1]) for x, y in zip(values[::step], values[1::step], strict=True)
    ]
    placed = all(values[2::3]) if step == 3 else min(values) >= 0
    return named_points(places, config.point_names.get(kind, ())) if placed else NO_POINTS


def sidecar(photo: Picture, class_names: Sequence[str]) -> Sidecar:
    across, down = photo.size
    lines = [
        f"{class_names.index(box.label)} {(box.x + box.width / 2) / across:.6f} "
        f"{(box.y + box.height / 2) / down:.6f} {box.width / across:.6f} {box.height / down:.6f}\n"
        for box in photo.boxes_inside()
    ]
    return Sidecar(f"{photo.stem}.txt", "".join(lines).encode())


def _write_classes(file: TextIO, labels: LabelSet) -> None:
    file.writelines(f"{' '.join(name.splitlines())}\n" for name in labels.class_names)


def _write_originals(file: TextIO, labels: LabelSet) -> None:
    """A label cannot name its image, and the copy beside it has been drawn on."""
    rows = ([f"./{photo.stem}.txt", path_cell(photo.path)] for photo in labels.photos())
    write_rows(file, chain([["label", "original"]], rows))


FORMAT = Format(
    "YOLO",
    (".txt",),
    _ROW.search,
    read,
    file_per_picture=True,
    tables={"classes.txt": _write_classes, ORIGINALS: _write_originals},
    sidecar=sidecar,
)
