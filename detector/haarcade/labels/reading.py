"""Reading a label file or folder of any format."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from haarcade.labels.checks import check_boxes, measured
from haarcade.labels.finding import (
    LABEL_FOLDERS,
    ImageFinder,
    annotate_output,
    list_files,
    suffix_of,
)
from haarcade.labels.lists import listed_parts
from haarcade.labels.parts import assign_parts, part_named
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.recognition import LabelFiles, labels_among, labels_in_file
from haarcade.labels.records import Box, Picture
from haarcade.labels.registry import FORMATS
from haarcade.labels.yolo_config import is_config

PathLike = str | os.PathLike[str]

_ROUNDING = 1.01
"""Pixels by which two formats may differ on one box: VOC holds whole numbers."""


class FoundLabels(NamedTuple):
    pictures: list[Picture]
    form: str
    """The format's title, for the user."""
    finder: ImageFinder


def read_labels(path: PathLike, images: PathLike | None = None) -> list[Picture]:
    """Read a label file or folder of any format: a record for each photo and each listed frame.

    Paths are absolute. `images` is the pictures' folder, if the labels lie apart from it.
    Raises DatasetError, which names every problem.
    """
    source, problems = existing(path), Problems()
    found = find_labels(source, images, problems)
    if found is None:
        titles = ", ".join(format.title for format in FORMATS.values())
        raise DatasetError(f"{source}: holds no labels in any of these formats: {titles}")
    check_boxes(found.pictures, problems)
    problems.raise_any()
    return found.pictures


def existing(name: PathLike) -> Path:
    """Return the absolute path of a file, a folder, or a folder's `*.suffix`."""
    path = Path(name)
    if path.is_dir():
        return path.resolve()
    if not path.is_file() and not (path.stem == "*" and path.parent.is_dir()):
        cause = "not an ordinary file" if path.exists() else "no such file or folder"
        raise DatasetError(f"{path}: {cause}")
    return path.parent.resolve() / path.name


def find_labels(
    path: Path, images: PathLike | None, problems: Problems, skipped: Collection[Path] = ()
) -> FoundLabels | None:
    """Return what the labels at `path` say, or None if there are none."""
    folder = path if path.is_dir() else path.parent
    above = (up.parent for up in (folder, folder.parent) if up.name.lower() in LABEL_FOLDERS)
    finder = ImageFinder(next(above, folder), None if images is None else existing(images), skipped)
    if path.is_file() and is_config(path):
        finder.config, path = path, folder / "*.txt"
    if path.is_file():
        found = labels_in_file(path)
    else:
        files = finder.files if folder == finder.root else list_files(folder, skipped)
        if path != folder:
            files = [file for file in files if suffix_of(file) == suffix_of(path.name)]
        found = labels_among(folder, files, finder)
    if not found:
        if finder.config:
            raise DatasetError(f"{finder.config}: no YOLO labels lie in its folder")
        return None

    by_part = defaultdict(list)
    for labels in found:
        named = not labels.format.file_per_picture
        by_part[part_named(*labels.name.relative_to(folder).parts) if named else ""].append(labels)
    if len(found) == len(by_part) and (len(found) == 1 or "" not in by_part):
        pictures = []
        for part, (labels,) in by_part.items():
            pictures += _read(labels, part, finder, problems)
        pictures = measured(pictures, finder, problems)
    elif annotate_output(folder):
        found, pictures = found[:1], _read_agreeing(found, folder, finder, problems)
    else:
        raise DatasetError(f"{path}: holds several sets of labels; name one of {_names(found)}")
    if not any(picture.part for picture in pictures):
        if found[0].format.file_per_picture and path == finder.root:
            assign_parts(pictures, listed_parts(finder), problems)
        part_by_folder(pictures, finder)
    return FoundLabels(pictures, ", ".join({each.format.title: 0 for each in found}), finder)


def part_by_folder(pictures: Sequence[Picture], finder: ImageFinder) -> None:
    for picture in pictures:
        picture.part = picture.part or part_named(*finder.name_of(picture.path).split("/")[:-1])


def _read(labels: LabelFiles, part: str, finder: ImageFinder, problems: Problems) -> list[Picture]:
    pictures: list[Picture] = []
    with problems.at(labels.name):
        pictures += labels.format.read(labels.files, finder, problems)
    for picture in pictures:
        picture.part = part or picture.part
    return pictures


def _read_agreeing(
    found: Sequence[LabelFiles], folder: Path, finder: ImageFinder, problems: Problems
) -> list[Picture]:
    """Read the first of `annotate`'s formats, unless a correction has made them differ."""
    readings = (measured(_read(each, "", finder, problems), finder, problems) for each in found)
    first = next(readings)
    for labels in found[1:]:
        other = [] if problems.errors else next(readings)
        if not problems.errors and (differing := _first_difference(first, other)):
            raise DatasetError(
                f"{folder}: {labels.name.name} and {found[0].name.name} differ on {differing}; "
                f"name the one that you corrected, of {_names(found)}"
            )
    return first


def _first_difference(first: Sequence[Picture], second: Sequence[Picture]) -> str | None:
    with_frames = all(any(each.frame is not None for each in side) for side in (first, second))
    ours, theirs = (
        {(each.path, each.frame): each for each in side if with_frames or each.frame is None}
        for side in (first, second)
    )
    for key in ours | theirs:
        if key not in ours or key not in theirs:
            return key[0]
        size = max(ours[key].size, theirs[key].size)
        a, b = (list(Picture("", size, side[key].boxes).boxes_inside()) for side in (ours, theirs))
        if len(a) != len(b) or not all(map(_is_same, a, b)):
            return key[0]
    return None


def _is_same(a: Box, b: Box) -> bool:
    gaps = a.x - b.x, a.y - b.y, a.x + a.width - b.x - b.width, a.y + a.height - b.y - b.height
    return max(map(abs, gaps)) <= _ROUNDING and (a.label == b.label or not a.label or not b.label)


def _names(found: Sequence[LabelFiles]) -> str:
    return ", ".join(
        f"'{each.name}' ({each.format.title})" if each.format.file_per_picture else str(each.name)
        for each in found[:20]
    )
