"""Boxes in YOLO's text files: one for each image, in shares of the image's size."""

import re
from collections.abc import Sequence
from pathlib import Path

from haarcade_training.datasets.finding import ImageFinder
from haarcade_training.datasets.labels import Entry, Mark, number, read_lines, read_text
from haarcade_training.datasets.problems import Problems

_ROW = re.compile(r"^\s*\d+(\.0*)?([ \t]+[-+.,\deE]+){4,}\s*$", re.MULTILINE)
_FIELDS = ("the class", "x", "y", "the width", "the height")
_CLASS_FILES = ("classes.txt", "obj.names")


def is_yolo(file: str) -> bool:
    with Path(file).open(encoding="utf-8-sig", errors="replace") as stream:
        return _ROW.search(stream.read(4096)) is not None


def read_yolo(files: Sequence[str], finder: ImageFinder, problems: Problems) -> list[Entry]:
    places = (Path(files[0]).parent, finder.root / "labels", finder.root)
    listed = next(filter(Path.is_file, (at / name for at in places for name in _CLASS_FILES)), None)
    labels = dict(enumerate(map(str.strip, read_text(listed).splitlines()))) if listed else {}
    entries = []
    for file in files:
        with problems.at(file):
            image = finder.paired_with(file)
            if image is None:
                if is_yolo(file):
                    raise ValueError("no image has this name; give their folder with --images")
                continue
            entries.append(entry := Entry(file, image, relative=True))
            for where, line in read_lines(Path(file)):
                with problems.at(where):
                    entry.marks.append(_mark(line.replace(",", ".").split(), labels, where))
    labelled = {entry.image for entry in entries}
    # Images in other folders belong to another part of the set, whose labels were not asked for.
    folders = {Path(image).parent for image in labelled}
    others = (image for image in finder.all_images if image not in labelled)
    bare = [Entry(image, image) for image in others if Path(image).parent in folders]
    if bare:
        problems.notes.append(
            f"Images with no label file count as backgrounds, as in YOLO: {len(bare):,}, "
            f"such as {bare[0].image}."
        )
    return entries + bare


def _mark(words: list[str], labels: dict[int, str], where: str) -> Mark:
    if len(words) not in (5, 6):  # A sixth is a detector's confidence.
        raise ValueError(f"{len(words)} values, where a box has 5: class, x, y, width, height")
    kind, x, y, width, height = map(number, words, _FIELDS)
    if max(x, y, width, height) > 2:
        raise ValueError("YOLO's values are shares of the image's size, but these look like pixels")
    box = (x - width / 2, y - height / 2, width, height)
    return Mark(where, box, labels.get(int(kind)) or str(int(kind)))
