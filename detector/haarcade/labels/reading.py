"""Telling which labels a file or folder holds, and reading them."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from haarcade.labels.checks import check_boxes, measured
from haarcade.labels.finding import LABEL_FOLDERS, ImageFinder, is_image, list_files, suffix_of
from haarcade.labels.format import Format
from haarcade.labels.parsing import read_start
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.records import Picture
from haarcade.labels.registry import FORMATS

PathLike = str | os.PathLike[str]


class LabelFiles(NamedTuple):
    format: Format
    files: list[Path]
    name: str


def read_labels(path: PathLike, images: PathLike | None = None) -> list[Picture]:
    """Read a label file or folder of any format: a record for each photo and each listed frame.

    Paths are absolute. `images` is the pictures' folder, if the labels lie apart from it.
    Raises DatasetError, which names every problem.
    """
    source, problems = existing(path), Problems()
    finder = finder_for(source, images)
    pictures = find_labels(source, finder, problems)
    if pictures is None:
        raise DatasetError(f"{source}: holds no labels in a format that Haarcade reads")
    check_boxes(pictures, problems)
    problems.raise_any()
    return pictures


def existing(name: PathLike) -> Path:
    path = Path(name)
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    if not path.is_dir() and not path.is_file():
        raise DatasetError(f"{path}: not an ordinary file")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def finder_for(path: Path, images: PathLike | None, skipped: Collection[Path] = ()) -> ImageFinder:
    root = path if path.is_dir() else path.parent
    root = next((up.parent for up in (root, root.parent) if up.name.lower() in LABEL_FOLDERS), root)
    return ImageFinder(root, None if images is None else existing(images), skipped)


def find_labels(
    path: Path, finder: ImageFinder, problems: Problems, skipped: Collection[Path] = ()
) -> list[Picture] | None:
    """Return what the labels at `path` say, or None if there are none."""
    found = _in_folder(list_files(path, skipped)) if path.is_dir() else _in_file(path)
    if not found:
        return None
    if len(found) > 1:
        # Only one of them may have been corrected.
        listing = ", ".join(each.name for each in found[:20])
        raise DatasetError(f"{path}: holds several sets of labels; name one of {listing}")
    format, files, name = found[0]
    pictures: list[Picture] = []
    with problems.at(name):
        pictures += format.read(files, finder, problems)
    return measured(pictures, finder, problems)


def _in_folder(names: Sequence[str]) -> list[LabelFiles]:
    found = []
    for format in FORMATS.values():
        files = [Path(name) for name in names if suffix_of(name) in format.suffixes]
        recognised = (file for file in files if format.recognises(read_start(file)))
        if not format.file_per_picture:
            found += [LabelFiles(format, [file], str(file)) for file in recognised]
        elif first := next(recognised, None):
            found.append(LabelFiles(format, files, f"{first.parent} ({format.title})"))
    tables = [name for name in names if suffix_of(name) in FORMATS["csv"].suffixes]
    # The reader says what such a file lacks.
    return found or [LabelFiles(FORMATS["csv"], [Path(name)], name) for name in tables[:1]]


def _in_file(path: Path) -> list[LabelFiles]:
    if is_image(path.name):
        return []
    start, suffix = read_start(path), suffix_of(path.name)
    by_suffix = [format for format in FORMATS.values() if suffix in format.suffixes]
    format = next(
        (each for each in (*by_suffix, *FORMATS.values()) if each.recognises(start)), None
    )
    if format is FORMATS["yolo"]:
        raise DatasetError(f"{path}: this labels one image; name its folder")
    if format is None and suffix in (".csv", ".tsv", ".json"):
        format = by_suffix[0]
    return [LabelFiles(format, [path], str(path))] if format else []
