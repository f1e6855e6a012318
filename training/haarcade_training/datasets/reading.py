"""Telling what kind of input a path is, and reading it into photos."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from haarcade.media.images import IMAGE_SUFFIXES
from haarcade_training.datasets.assembly import assemble
from haarcade_training.datasets.coco import is_coco, read_coco
from haarcade_training.datasets.finding import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    ImageFinder,
    images_among,
    list_files,
    suffix_of,
)
from haarcade_training.datasets.labels import Entry
from haarcade_training.datasets.opencv_files import (
    LIST_SUFFIXES,
    is_info,
    read_info,
    read_list,
    read_vec,
)
from haarcade_training.datasets.photo import Photo, as_crop
from haarcade_training.datasets.problems import DatasetError, Problems
from haarcade_training.datasets.table import has_box_columns, read_table
from haarcade_training.datasets.voc import is_voc, read_voc
from haarcade_training.datasets.yolo import is_yolo, read_yolo

PathLike = str | os.PathLike[str]
Reader = Callable[[ImageFinder, Problems], list[Entry]]

POSITIVE_FOLDERS = ("p", "pos", "positive", "positives")
NEGATIVE_FOLDERS = ("n", "neg", "negative", "negatives", "bg", "backgrounds")
BACKGROUND_LISTS = ("bg.txt", "neg.txt", "negatives.txt")
_TABLE_SUFFIXES = (".csv", ".tsv")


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
        folder = None if images is None else _existing(Path(images))
        photos = _read_positives(_existing(source), problems, label, folder, window, others)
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
        path = _existing(path)
        known = len(problems.errors)
        finder = ImageFinder(path if path.is_dir() else path.parent)
        if path.is_dir():
            entries = [Entry(image, image) for image in images_among(list_files(path))]
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            entries = [Entry(str(path), str(path))]
        else:
            entries = read_list(path, finder, problems)
        photos = assemble(entries, finder, None, problems)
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
    root = path if path.is_dir() else path.parent
    root = next((up.parent for up in (root, root.parent) if up.name.lower() in LABEL_FOLDERS), root)
    finder = ImageFinder(root, images, skipped)
    files = list_files(path, skipped) if path.is_dir() else [str(path)]
    if reader := _label_reader(path, files):
        return assemble(reader(finder, problems), finder, label, problems)

    if path.is_dir():
        _refuse_labelled_images(path)
        finder = ImageFinder(_child(path, POSITIVE_FOLDERS) or path, skipped=skipped)
        crops = images_among(list_files(finder.root, skipped))
        vecs = [Path(file) for file in files if suffix_of(file) == ".vec"]
        if vecs and not crops:
            return [photo for vec in vecs for photo in read_vec(vec, window, problems)]
        entries = [Entry(image, image) for image in crops]
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        entries = [Entry(str(path), str(path))]
    else:
        entries = read_list(path, finder, problems)
    return [as_crop(photo) for photo in assemble(entries, finder, label, problems)]


def _label_reader(path: Path, files: Sequence[str]) -> Reader | None:
    """Return the reader of the one set of labels among `files`, or None if there are no labels."""

    def ending(*suffixes: str) -> list[str]:
        return [file for file in files if suffix_of(file) in suffixes]

    named = not path.is_dir()
    readers: dict[str, Reader] = {}
    for file in ending(*_TABLE_SUFFIXES, *([".txt"] if named else [])):
        if has_box_columns(Path(file)):
            readers[file] = partial(read_table, Path(file))
    for file in ending(".json"):
        if named or is_coco(Path(file)):
            readers[file] = partial(read_coco, Path(file))
    for file in files if named and not readers else ending(*LIST_SUFFIXES):
        if suffix_of(file) not in (*IMAGE_SUFFIXES, ".xml") and is_info(file):
            readers[file] = partial(read_info, Path(file))
    if first := next(filter(is_voc, ending(".xml")), None):
        readers[f"{Path(first).parent} (VOC)"] = partial(read_voc, ending(".xml"))
    if first := next(filter(is_yolo, ending(".txt")), None):
        if named:
            raise DatasetError(f"{path}: this labels one image; name its folder")
        readers[f"{Path(first).parent} (YOLO)"] = partial(read_yolo, ending(".txt"))

    if len(readers) > 1:
        # Only one of them may have been corrected, and some may be meant for testing.
        listing = ", ".join(list(readers)[:20])
        raise DatasetError(f"{path}: holds several sets of labels; name one of {listing}")
    if not readers and (tables := ending(*_TABLE_SUFFIXES)):
        return partial(read_table, Path(tables[0]))  # It says what the file lacks.
    return next(iter(readers.values()), None)


def _refuse_labelled_images(folder: Path) -> None:
    """The image folder of a labelled set would otherwise pass for a folder of crops."""
    for above in (folder, folder.parent):
        if above.name.lower() in IMAGE_FOLDERS:
            tables = filter(has_box_columns, sorted(above.parent.glob("*.csv")))
            if labels := _child(above.parent, LABEL_FOLDERS) or next(tables, None):
                raise DatasetError(f"{folder}: these photos have labels in {labels}; name those")


def _existing(path: Path) -> Path:
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _child(folder: Path, names: Collection[str]) -> Path | None:
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((child for child in children if child.name.lower() in names), None)
