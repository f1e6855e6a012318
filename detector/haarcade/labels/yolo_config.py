"""What a YOLO set says of itself, in data.yaml or in a list of class names."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haarcade.labels.finding import ImageFinder
from haarcade.labels.lists import listed_images
from haarcade.labels.parsing import number, numbers, read_start, read_text
from haarcade.labels.parts import part_named
from haarcade.labels.problems import DatasetError

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels")
_PART_KEYS = ("train", "val", "valid", "validation", "test")


@dataclass
class YoloConfig:
    class_names: dict[int, str] = field(default_factory=dict)
    point_count: int = 0
    values_per_point: int = 0
    """x and y, and perhaps visibility."""
    point_names: dict[int, list[str]] = field(default_factory=dict)
    """By class."""
    places: list[tuple[str, Path]] = field(default_factory=list)
    """Each part, with a folder or a list of its images."""

    def members(self, finder: ImageFinder) -> dict[str, set[str]]:
        members: dict[str, set[str]] = {part: set() for part, _ in self.places}
        for part, place in self.places:
            inside = (image for image in finder.all_images if image.startswith(f"{place}{os.sep}"))
            members[part].update(inside if place.is_dir() else listed_images(place, finder))
        return members


def is_config(path: Path) -> bool:
    if path.suffix.lower() in YAML_SUFFIXES:
        return any(line.startswith(("names", "nc:")) for line in read_start(path).splitlines())
    return any(map(Path(path.name.lower()).match, _NAME_LISTS))


def find_config(folders: Iterable[Path]) -> Path | None:
    """Return the nearest one. Beside a list of names, a YAML file says more."""
    for folder in folders:
        found = sorted(path for path in folder.iterdir() if path.is_file() and is_config(path))
        found = [path for path in found if not path.name.startswith(".")]
        found = [path for path in found if path.suffix.lower() in YAML_SUFFIXES] or found[:1]
        found = [path for path in found if path.stem.lower() == "data"] or found
        if len(found) > 1:
            raise DatasetError(f"{folder}: name one of {', '.join(map(str, found))}")
        if found:
            return found[0]
    return None


def read_config(path: Path) -> YoloConfig:
    text = read_text(path)
    if path.suffix.lower() not in YAML_SUFFIXES:
        return YoloConfig(dict(enumerate(map(str.strip, text.splitlines()))))
    import yaml  # It is slow to import, and few runs read such a file.

    try:
        # This loader makes only strings, so that a class called "no" or "007" keeps its name.
        return _from_yaml(yaml.load(text, yaml.BaseLoader), path.parent)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise DatasetError(f"{path}: not a valid YOLO data file: {cause}") from None


def _from_yaml(document: Any, folder: Path) -> YoloConfig:
    if not isinstance(document, dict):
        raise ValueError("it should hold keys and their values")
    config = YoloConfig(
        class_names={key: _text(name) for key, name in _numbered(document.get("names")).items()},
        point_names={
            key: list(map(_text, _numbered(names).values()))
            for key, names in _numbered(document.get("kpt_names")).items()
        },
    )
    if shape := document.get("kpt_shape"):
        config.point_count, config.values_per_point = map(round, numbers(shape, 2, "kpt_shape"))
        if config.values_per_point not in (2, 3):
            raise ValueError("kpt_shape should end in 2 or 3")
    base = _text(document.get("path", ""))
    for key in _PART_KEYS:
        entries = document.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if place := _locate(folder, base, _text(entry)):
                config.places.append((part_named(key), place))
    return config


def _numbered(values: Any) -> dict[int, Any]:
    if isinstance(values, dict):
        return {round(number(key, "a class's number")): value for key, value in values.items()}
    if values and not isinstance(values, list):
        raise ValueError("names should be a list, or numbers with a name each")
    return dict(enumerate(values or []))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a list stands where a name or a path should")
    return value


def _locate(folder: Path, base: str, entry: str) -> Path | None:
    """These paths are mostly of another machine, so their ends are first tried in the folder."""
    whole = Path(base.replace("\\", "/"), entry.replace("\\", "/"))
    steps = [step for step in whole.parts if step not in ("..", whole.anchor)]
    places = [folder.joinpath(*steps[start:]) for start in range(len(steps))] + [folder / whole]
    return next((Path(os.path.normpath(at)) for at in places if at.is_dir() or at.is_file()), None)
