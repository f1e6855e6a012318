"""YOLO's text files: one for each photo, in shares of its size."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from haarcade.labels.escaping import path_cell, write_rows
from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import number, read_lines, read_start, read_text
from haarcade.labels.problems import MissingImageError, Problems
from haarcade.labels.records import Box, LabelSet, Picture, Sidecar

_ROW = re.compile(r"^[ \t]*\d+(\.0*)?([ \t]+[-+.,\deE]+){4,}[ \t\r]*$", re.MULTILINE)
_FIELDS = ("the class", "x", "y", "the width", "the height")
_CLASS_FILES = ("classes.txt", "obj.names")


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    places = (files[0].parent, finder.root / "labels", finder.root)
    listed = next(filter(Path.is_file, (at / name for at in places for name in _CLASS_FILES)), None)
    names = dict(enumerate(map(str.strip, read_text(listed).splitlines()))) if listed else {}
    pictures = []
    for file in files:
        with problems.at(file):
            image = finder.paired_with(file)
            if image is None:
                if _ROW.search(read_start(file)):
                    raise MissingImageError(f"no image has the name {file.stem}")
                continue
            pictures.append(picture := Picture(image, finder.size_of(image), where=str(file)))
            for where, line in read_lines(file):
                with problems.at(where):
                    words = line.replace(",", ".").split()
                    picture.boxes.append(_box(words, picture.size, names, where))
    labelled = {picture.path for picture in pictures}
    # Images in other folders belong to another part of the set, whose labels were not asked for.
    folders = {Path(image).parent for image in labelled}
    others = (image for image in finder.all_images if image not in labelled)
    bare = [Picture(image) for image in others if Path(image).parent in folders]
    if bare:
        problems.notes.append(
            f"Images with no label file count as backgrounds, as in YOLO: {len(bare):,}, "
            f"such as {bare[0].path}."
        )
    return pictures + bare


def _box(words: list[str], size: tuple[int, int], names: dict[int, str], where: str) -> Box:
    if len(words) not in (5, 6):  # A sixth is a detector's confidence.
        raise ValueError(f"{len(words)} values, where a box has 5: class, x, y, width, height")
    kind, x, y, width, height = map(number, words, _FIELDS)
    if max(x, y, width, height) > 2:
        raise ValueError("YOLO's values are shares of the image's size, but these look like pixels")
    across, down = size
    edges = (x - width / 2) * across, (y - height / 2) * down, width * across, height * down
    return Box(*edges, names.get(int(kind)) or str(int(kind)), where=where)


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
    tables={"classes.txt": _write_classes, "originals.csv": _write_originals},
    sidecar=sidecar,
)
