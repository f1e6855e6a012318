"""Telling which labels a file or a folder holds."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from haarcade.labels.finding import ImageFinder, is_image, suffix_of
from haarcade.labels.format import Format
from haarcade.labels.parsing import read_start
from haarcade.labels.problems import DatasetError
from haarcade.labels.registry import FORMATS

LABEL_SUFFIXES = {suffix for format in FORMATS.values() for suffix in format.suffixes}


class LabelFiles(NamedTuple):
    """What one call of a format's reader takes."""

    format: Format
    files: list[Path]
    name: Path
    """What a user gives to choose them."""


def format_of(path: Path, any_suffix: bool = False) -> Format | None:
    suffix = suffix_of(path.name)
    formats = [format for format in FORMATS.values() if suffix in format.suffixes]
    start = read_start(path)
    formats += FORMATS.values() if any_suffix else []
    return next((format for format in formats if format.recognises(start)), None)


def labels_in_file(path: Path) -> list[LabelFiles]:
    if is_image(path.name):
        return []
    format = format_of(path, any_suffix=True)
    if format is FORMATS["yolo"]:
        raise DatasetError(f"{path}: this labels one image; name its folder")
    if format is None and suffix_of(path.name) in FORMATS["csv"].suffixes:
        format = FORMATS["csv"]  # Its reader says what the file lacks.
    return [LabelFiles(format, [path], path)] if format else []


def labels_among(folder: Path, names: Sequence[str], finder: ImageFinder) -> list[LabelFiles]:
    files = [Path(name) for name in names if suffix_of(name) in LABEL_SUFFIXES]
    recognised = defaultdict(list)
    # COCO lists in these the images whose labels it keeps secret.
    for file in (file for file in files if not file.name.startswith("image_info_")):
        recognised[format_of(file)].append(file)
    found = []
    for format in (format for format in FORMATS.values() if format in recognised):
        if format.file_per_picture:
            # An empty or damaged file is known by the image that shares its name.
            others = [file for file in recognised[None] if suffix_of(file.name) in format.suffixes]
            own = sorted([*recognised[format], *filter(finder.is_paired, others)])
            found.append(LabelFiles(format, own, folder / f"*{format.suffixes[0]}"))
        else:
            found += [LabelFiles(format, [file], file) for file in recognised[format]]
    # Photo managers leave XMP beside photos whatever else labels them.
    found = [each for each in found if each.format is not FORMATS["xmp"]] or found
    tables = [file for file in files if suffix_of(file.name) in FORMATS["csv"].suffixes]
    superseded = _superseded([each.name for each in found])
    found = [each for each in found if each.name not in superseded]
    return found or [LabelFiles(FORMATS["csv"], [table], table) for table in tables[:1]]


def _superseded(files: Sequence[Path]) -> set[Path]:
    """Return the files that published sets ship beside a fuller one for the same images."""
    present = set(files)

    def better(file: Path) -> list[str]:
        task, _, split = file.stem.rpartition("_")
        return [
            f"{file.stem}_with_face_landmarks",  # dlib
            *([f"instances_{split}"] if task not in ("", "instances") else []),  # COCO
            *([file.stem.replace("trainval", "train")] if "trainval" in file.stem else []),
        ]

    return {file for file in files if any(file.with_stem(stem) in present for stem in better(file))}
