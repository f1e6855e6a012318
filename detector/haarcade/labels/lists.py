"""Lists with an image on each line: OpenCV's bg.txt, Darknet's train.txt, VOC's ImageSets."""

from collections import defaultdict
from pathlib import Path

from haarcade.labels.finding import ImageFinder
from haarcade.labels.parsing import read_lines
from haarcade.labels.parts import part_named
from haarcade.labels.problems import Problems
from haarcade.labels.records import Picture

_PART_LISTS = tuple(
    f"{name}.txt" for name in ("train", "trainval", "val", "valid", "validation", "test")
)


def read_list(path: Path, finder: ImageFinder, problems: Problems) -> list[Picture]:
    pictures = []
    for where, line in read_lines(path):
        with problems.at(where):
            if not Path(line).name.startswith(".") and Path(line).name != "Thumbs.db":
                pictures.append(Picture(finder.find(line, path), where=where))
    return pictures


def listed_images(path: Path, finder: ImageFinder) -> set[str]:
    """A line that names no image has no part to be put in, and so is no problem."""
    return {picture.path for picture in read_list(path, finder, Problems())}


def listed_parts(finder: ImageFinder) -> dict[str, set[str]]:
    members: dict[str, set[str]] = defaultdict(set)
    for path in (Path(file) for file in finder.files if file.lower().endswith(_PART_LISTS)):
        # VOC's other folders of lists divide the images differently, for other tasks.
        other_task = path.parent.parent.name == "ImageSets" and path.parent.name != "Main"
        if path.name.lower() in _PART_LISTS and not other_task:
            members[part_named(path.name)] |= listed_images(path, finder)
    return members
