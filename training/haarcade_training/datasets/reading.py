"""Telling what kind of input a path is, and reading it into photos."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from haarcade.labels.checks import measured
from haarcade.labels.finding import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    ImageFinder,
    images_among,
    list_files,
    suffix_of,
)
from haarcade.labels.parsing import read_lines, read_start
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.reading import existing, find_labels, finder_for
from haarcade.labels.records import Picture
from haarcade.labels.registry import FORMATS
from haarcade.media.images import IMAGE_SUFFIXES
from haarcade_training.datasets.assembly import assemble
from haarcade_training.datasets.photo import Photo, as_crop
from haarcade_training.datasets.vec import read_vec

PathLike = str | os.PathLike[str]

POSITIVE_FOLDERS = ("p", "pos", "positive", "positives")
NEGATIVE_FOLDERS = ("n", "neg", "negative", "negatives", "bg", "backgrounds")
BACKGROUND_LISTS = ("bg.txt", "neg.txt", "negatives.txt")


def read_set(
    path: PathLike, *, label: str | None = None, images: PathLike | None = None
) -> list[Photo]:
    """Read labelled photos or crops, with the backgrounds that their folder holds.

    `label` picks one of several classes. `images` is the images' folder, if the labels lie apart.
    Raises DatasetError, which names every problem.
    """
    problems = Problems()
    photos = gather(path, (), problems, label, images)
    problems.raise_any()
    return photos


def read_backgrounds(path: PathLike) -> list[Photo]:
    """Read images that hold no object: a folder, a list such as bg.txt, or one image."""
    problems = Problems()
    photos = _gather_backgrounds(Path(path), problems)
    problems.raise_any()
    return photos


def gather(
    positives: PathLike,
    backgrounds: PathLike | Iterable[PathLike],
    problems: Problems,
    label: str | None = None,
    images: PathLike | None = None,
    window: tuple[int, int] | None = None,
) -> list[Photo]:
    """Read a set and its backgrounds, collecting the problems of all of them."""
    named = [backgrounds] if isinstance(backgrounds, str | os.PathLike) else backgrounds
    others = [Path(path) for path in named]
    source = Path(positives)
    if inner := _child(source, NEGATIVE_FOLDERS) or _child(source, BACKGROUND_LISTS):
        others.append(inner)
    by_path: dict[object, Photo] = {}
    for path in others:
        for photo in _gather_backgrounds(path, problems):
            by_path.setdefault(photo.path, photo)

    photos: list[Photo] = []
    with problems.at():
        known = len(problems.errors)
        folder = None if images is None else existing(Path(images))
        photos = _read_positives(existing(source), problems, label, folder, window, others)
        if len(problems.errors) == known and not any(photo.object_count for photo in photos):
            problems.add(source, "holds no images of objects, and no boxes")
    if inner and inner.is_file() and not _child(source, POSITIVE_FOLDERS):
        # Every image in the folder was taken for a crop, those of its own bg.txt too.
        photos = [photo for photo in photos if not (photo.is_crop and photo.path in by_path)]
    for photo in photos:
        by_path.pop(photo.path, None)
    return [*photos, *by_path.values()]


def _gather_backgrounds(path: Path, problems: Problems) -> list[Photo]:
    photos: list[Photo] = []
    with problems.at():
        path = existing(path)
        known = len(problems.errors)
        finder = ImageFinder(path if path.is_dir() else path.parent)
        if path.is_dir():
            entries = [Picture(image) for image in images_among(list_files(path))]
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            entries = [Picture(str(path))]
        else:
            entries = read_list(path, finder, problems)
        photos = assemble(measured(entries, finder, problems), finder, None, problems)
        if len(problems.errors) == known and not photos:
            problems.add(path, "holds no images")
    return [replace(photo, name=f"{finder.root.name}/{photo.name}") for photo in photos]


def _read_positives(
    path: Path,
    problems: Problems,
    label: str | None,
    images: Path | None,
    window: tuple[int, int] | None,
    skipped: Collection[Path],
) -> list[Photo]:
    if path.suffix.lower() == ".vec" and not path.is_dir():
        return read_vec(path, window, problems)
    finder = finder_for(path, images, skipped)
    if (pictures := find_labels(path, finder, problems, skipped)) is not None:
        return assemble(pictures, finder, label, problems)

    if path.is_dir():
        _refuse_labelled_images(path)
        finder = ImageFinder(_child(path, POSITIVE_FOLDERS) or path, skipped=skipped)
        crops = images_among(list_files(finder.root, skipped))
        vecs = [Path(file) for file in list_files(path, skipped) if suffix_of(file) == ".vec"]
        if vecs and not crops:
            return [photo for vec in vecs for photo in read_vec(vec, window, problems)]
        entries = [Picture(image) for image in crops]
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        entries = [Picture(str(path))]
    else:
        entries = read_list(path, finder, problems)
    return [
        as_crop(photo)
        for photo in assemble(measured(entries, finder, problems), finder, label, problems)
    ]


def read_list(path: Path, finder: ImageFinder, problems: Problems) -> list[Picture]:
    pictures = []
    for where, line in read_lines(path):
        with problems.at(where):
            if not Path(line).name.startswith(".") and Path(line).name != "Thumbs.db":
                pictures.append(Picture(finder.find(line, path), where=where))
    return pictures


def _refuse_labelled_images(folder: Path) -> None:
    """The image folder of a labelled set would otherwise pass for a folder of crops."""
    for above in (folder, folder.parent):
        if above.name.lower() in IMAGE_FOLDERS:
            tables = (
                f
                for f in sorted(above.parent.glob("*.csv"))
                if FORMATS["csv"].recognises(read_start(f))
            )
            if labels := _child(above.parent, LABEL_FOLDERS) or next(tables, None):
                raise DatasetError(f"{folder}: these photos have labels in {labels}; name those")


def _child(folder: Path, names: Collection[str]) -> Path | None:
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((child for child in children if child.name.lower() in names), None)
