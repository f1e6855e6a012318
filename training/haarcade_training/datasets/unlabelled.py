"""Images without labels, and whether they can be taken for crops."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from haarcade.labels.finding import IMAGE_FOLDERS, LABEL_FOLDERS, ImageFinder, is_image, suffix_of
from haarcade.labels.lists import read_list
from haarcade.labels.parsing import read_start
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.recognition import LABEL_SUFFIXES, format_of
from haarcade.labels.records import Picture
from haarcade.media.images import read_grey
from haarcade_training.datasets.patches import resize
from haarcade_training.datasets.wrong_files import UNREAD_LABELS, describe

_INSIST = "If each image is one object, edge to edge, add --crops"
_UNREAD_SUFFIXES = {suffix for suffixes in UNREAD_LABELS.values() for suffix in suffixes}
_TEXT_SUFFIXES = (".json", ".jsonl", ".xml", ".txt", ".yaml", ".yml", ".pts", ".idl", ".odgt")
_SMALL_SIDE, _CAMERA_SIDE = 100, 320
_LEAST_LIKENESS, _LEAST_LIKENESS_IF_LARGE = 0.04, 0.12
"""Scenes from moving cameras mostly score under 0.04, and crops of one object 0.05 to 0.3."""
_FEWEST_COMPARED, _MOST_COMPARED = 5, 30


def unlabelled_pictures(
    path: Path, files: Sequence[str], finder: ImageFinder, problems: Problems, wanted: str
) -> list[Picture]:
    """Return the images of a folder, those that a file lists, or the one image."""
    if path.is_dir() or is_image(path.name):
        return [Picture(file) for file in files if is_image(file)]
    lines = _first_lines(path)
    if format_of(path) or (lines and not any(map(is_image, lines))):
        raise DatasetError(f"{path} is {describe(path)}, which cannot serve as {wanted}")
    return read_list(path, finder, problems)


def check_no_labels(folder: Path, files: Sequence[str]) -> None:
    """Refuse a folder whose images seem to have labels, which have not been read."""
    names = {Path(file).name for file in files if is_image(file)}
    if beside := _labels_beside(folder, names):
        raise DatasetError(f"{folder}: these photos have labels in {beside}; name those. {_INSIST}")
    stems = {name.rpartition(".")[0] for name in names}
    for path in (Path(file) for file in files if not is_image(file)):
        suffix = suffix_of(path.name)
        if suffix in _UNREAD_SUFFIXES or (
            suffix in _TEXT_SUFFIXES and _is_about(path, names, stems)
        ):
            raise DatasetError(
                f"{path} may hold labels, but it is {describe(path)}, which is not read. " + _INSIST
            )


def _labels_beside(folder: Path, names: set[str]) -> Path | None:
    """The image folder of a labelled set would otherwise pass for a folder of crops."""
    for above in (folder, folder.parent):
        is_layout = above.name.lower() in IMAGE_FOLDERS
        # These lie outside what was named, and may be closed to the user.
        with suppress(OSError):
            for sibling in sorted(above.parent.iterdir()) if is_layout or above == folder else ():
                if is_layout and sibling.name.lower() in LABEL_FOLDERS:
                    return sibling
                if (
                    suffix_of(sibling.name) in LABEL_SUFFIXES
                    and sibling.is_file()
                    and format_of(sibling)
                ):
                    mentioned = re.findall(
                        rf"\b{re.escape(folder.name)}[/\\]([^\s,;\"'<]+)", read_start(sibling)
                    )
                    if is_layout or names.intersection(mentioned):
                        return sibling
    return None


def _is_about(path: Path, names: set[str], stems: set[str]) -> bool:
    """Whether a text file shares an image's name, or says more of images than their paths."""
    if path.stem in stems or path.stem in names:
        return True
    if all(map(is_image, _first_lines(path))):
        return False
    words = re.findall(r"[^\s\"'<>,;=/\\]+", read_start(path))
    return len(names.intersection(words)) >= min(len(names), 2) > 0


def _first_lines(path: Path) -> list[str]:
    lines = (line.strip(" \t\"'") for line in read_start(path).splitlines()[:200])
    return [line for line in lines if line and not line.startswith("#")]


def check_no_backgrounds(finder: ImageFinder, files: Sequence[str]) -> None:
    """Refuse a layout such as train/pos and train/neg, whose backgrounds would be learned."""
    for name in map(finder.name_of, filter(is_image, files)):
        if {"neg", "negative", "negatives"}.intersection(name.lower().split("/")[:-1]):
            raise DatasetError(
                f"{finder.root}: {name} seems to be a background; name the folder of the crops, "
                f"then that of the backgrounds. {_INSIST}"
            )


def check_crops(path: Path, pictures: Sequence[Picture]) -> None:
    """Refuse images that look like whole scenes."""
    side = np.median([max(picture.size) for picture in pictures])
    if side <= _SMALL_SIDE:
        return
    (size, count), *_ = Counter(picture.size for picture in pictures).most_common()
    few = len(pictures) < _FEWEST_COMPARED
    large = side >= _CAMERA_SIDE
    if large and (few or 2 * count > len(pictures)):
        reason = f"they are as large as {size[0]}×{size[1]}"
    elif not few and _likeness(pictures) < (_LEAST_LIKENESS_IF_LARGE if large else _LEAST_LIKENESS):
        reason = "they have no shape in common"
    else:
        return
    raise DatasetError(
        f"{path}: no labels were found, and the images look like whole scenes, not crops: "
        f"{reason}. Draw boxes on them, or name their labels. {_INSIST}"
    )


def _likeness(pictures: Sequence[Picture]) -> float:
    """Return the mean correlation between the edges of two of the images, seen small."""
    sample = pictures[:: -(-len(pictures) // _MOST_COMPARED)]
    small = (resize(read_grey(picture.path), (18, 18)).astype(float) for picture in sample)
    edges = np.array([np.abs(np.gradient(pixels))[:, 1:-1, 1:-1].ravel() for pixels in small])
    edges -= edges.mean(axis=1, keepdims=True)
    edges /= np.maximum(np.linalg.norm(edges, axis=1, keepdims=True), 1e-9)
    return float((edges @ edges.T)[np.triu_indices(len(sample), 1)].mean())
