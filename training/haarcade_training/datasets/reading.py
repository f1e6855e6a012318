"""Telling what form a set has, and reading it into photos."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from haarcade.labels.checks import check_boxes, measured
from haarcade.labels.finding import ImageFinder, is_image, list_files, suffix_of
from haarcade.labels.parts import TEST, TRAINING, VALIDATION
from haarcade.labels.problems import Problems
from haarcade.labels.reading import FoundLabels, existing, find_labels, part_by_folder
from haarcade.labels.reading import PathLike as PathLike
from haarcade_training.datasets.assembly import assemble
from haarcade_training.datasets.backgrounds import gather_backgrounds
from haarcade_training.datasets.classes import (
    LabelChoice,
    choices_of,
    choose_classes,
    class_of_unnamed,
)
from haarcade_training.datasets.photo import Photo, as_crop, count_classes
from haarcade_training.datasets.unlabelled import (
    check_crops,
    check_no_backgrounds,
    check_no_labels,
    unlabelled_pictures,
)
from haarcade_training.datasets.vec import read_vec

POSITIVE_FOLDERS = ("p", "pos", "positive", "positives")
NEGATIVE_FOLDERS = ("n", "neg", "negative", "negatives", "bg", "backgrounds")
BACKGROUND_LISTS = ("bg.txt", "neg.txt", "negatives.txt")
_MOST_CLASSES_LISTED = 20


class Parts(NamedTuple):
    """A set as it was published. One that has no parts is all `training`."""

    training: list[Photo]
    validation: list[Photo]
    test: list[Photo]
    backgrounds: list[Photo]
    """Those that were given apart from the labelled images."""

    @property
    def photos(self) -> list[Photo]:
        return [photo for part in self for photo in part]

    def for_evaluation(self) -> tuple[str, list[Photo]]:
        """Return the name and photos of the part that no training has seen, and the backgrounds."""
        unseen = ((TEST, self.test), (VALIDATION, self.validation))
        name, photos = next((part for part in unseen if part[1]), ("", self.training))
        return name, [*photos, *self.backgrounds]


def read_set(
    path: PathLike,
    *,
    label: LabelChoice = None,
    images: PathLike | None = None,
    crops: bool = False,
) -> list[Photo]:
    """Read labelled photos or crops, of every part, with the backgrounds that their folder holds.

    `label` chooses or pools classes. `images` is the images' folder, if the labels lie apart.
    `crops` insists that each image is one object. Raises DatasetError, which names every problem.
    """
    return read_parts(path, label=label, images=images, crops=crops).photos


def read_parts(
    path: PathLike,
    *,
    label: LabelChoice = None,
    images: PathLike | None = None,
    crops: bool = False,
) -> Parts:
    """Read a set as `read_set` does, and keep its training, validation and test parts apart."""
    problems = Problems()
    parts = gather(path, (), problems, label, images, crops=crops)
    problems.raise_any()
    return parts


def read_backgrounds(path: PathLike) -> list[Photo]:
    """Read images that hold no object: a folder, a list such as bg.txt, one image or a video."""
    problems = Problems()
    photos = gather_backgrounds(path, problems)
    problems.raise_any()
    return photos


def gather(
    positives: PathLike,
    backgrounds: PathLike | Iterable[PathLike],
    problems: Problems,
    label: LabelChoice = None,
    images: PathLike | None = None,
    window: tuple[int, int] | None = None,
    crops: bool = False,
) -> Parts:
    """Read a set and its backgrounds, collecting the problems of all of them.

    The first of the notes then says which form was recognised.
    """
    choices, source = choices_of(label), Path(positives)
    named = [backgrounds] if isinstance(backgrounds, str | os.PathLike) else backgrounds
    others = [Path(path) for path in named]
    if inner := _child(source, NEGATIVE_FOLDERS) or _child(source, BACKGROUND_LISTS):
        others.append(inner)
    by_path: dict[object, Photo] = {}
    for path in others:
        for photo in gather_backgrounds(path, problems):
            by_path.setdefault(photo.path or photo, photo)

    found: dict[Photo, str] = {}
    form, known = "", len(problems.errors)
    with problems.at():
        source = existing(source)
        if not crops and (labelled := find_labels(source, images, problems, others)):
            # After errors, a class may be missing only because its rows were not read.
            classes = choices if len(problems.errors) == known else []
            form, found = labelled.form, _labelled_photos(labelled, classes, problems)
        else:
            # The images of its own bg.txt may lie among the crops.
            listed = by_path if inner and not _child(source, POSITIVE_FOLDERS) else ()
            finder = ImageFinder(_crop_root(source), existing(images) if images else None, others)
            form, found = _read_crops(source, finder, listed, window, crops, problems)
            if choices:
                labels = np.array([class_of_unnamed(choices)])
                found = {replace(photo, labels=labels): part for photo, part in found.items()}
        if len(problems.errors) == known and not any(photo.object_count for photo in found):
            problems.add(source, "holds no images of objects, and no boxes")
    for photo in found:
        by_path.pop(photo.path, None)
    parts = _divide(found, list(by_path.values()))
    problems.notes.insert(0, _summary(form, parts))
    return parts


def _labelled_photos(
    found: FoundLabels, choices: list[str], problems: Problems
) -> dict[Photo, str]:
    pictures = [picture for picture in found.pictures if picture.frame is None]
    if frames := len(found.pictures) - len(pictures):
        problems.notes.append(f"Labelled frames of videos are not used: {frames:,}.")
    boxed = {picture.part for picture in pictures if picture.boxes}
    if boxed and TEST not in boxed and any(picture.part == TEST for picture in pictures):
        problems.notes.append("The test part has no labels, and is not used.")
        pictures = [picture for picture in pictures if picture.part != TEST]
    choose_classes(pictures, choices, problems)
    check_boxes(pictures, problems)
    return assemble(pictures, found.finder)


def _crop_root(path: Path) -> Path:
    return (_child(path, POSITIVE_FOLDERS) or path) if path.is_dir() else path.parent


def _read_crops(
    path: Path,
    finder: ImageFinder,
    backgrounds: Collection[object],
    window: tuple[int, int] | None,
    insisted: bool,
    problems: Problems,
) -> tuple[str, dict[Photo, str]]:
    """Return the form's name, and each crop with its part."""
    files = finder.files if path.is_dir() else [str(path)]
    everything = list_files(path, finder.skipped) if path.is_dir() else files
    vecs = [Path(file) for file in everything if suffix_of(file) == ".vec"]
    if vecs and not any(map(is_image, files)):
        samples = (photo for vec in vecs for photo in read_vec(vec, window, problems))
        return "OpenCV's samples", dict.fromkeys(samples, "")
    if path.is_dir() and not insisted:
        check_no_labels(path, everything)
        check_no_backgrounds(finder, files)
    pictures = unlabelled_pictures(path, files, finder, problems, "labels or crops")
    pictures = measured(
        (each for each in pictures if each.path not in backgrounds), finder, problems
    )
    if pictures and not insisted and not is_image(str(path)):
        check_crops(path, pictures)
    part_by_folder(pictures, finder)
    photos = {as_crop(photo): part for photo, part in assemble(pictures, finder).items()}
    return "one picture" if len(photos) == 1 else "crops, each image one object", photos


def _divide(found: dict[Photo, str], backgrounds: list[Photo]) -> Parts:
    training, validation, test = (
        [photo for photo, part in found.items() if part in names]
        for names in (("", TRAINING), (VALIDATION,), (TEST,))
    )
    if not training:  # The user has named a folder that holds only these.
        training, validation, test = (validation, [], test) if validation else (test, [], [])
    return Parts(training, validation, test, backgrounds)


def _summary(form: str, parts: Parts) -> str:
    photos = [*parts.training, *parts.validation, *parts.test]
    objects = sum(photo.object_count for photo in photos)
    classes = count_classes(photos)
    lines = [f"Read as {form}. Images: {len(photos):,}. Objects: {objects:,}."]
    if classes:
        listed = [
            f"{name} ({count:,})" for name, count in classes.most_common(_MOST_CLASSES_LISTED)
        ]
        more = f" and {len(classes) - len(listed):,} more" if len(classes) > len(listed) else ""
        lines.append(f"Classes: {', '.join(listed)}{more}.")
    if parts.validation or parts.test:
        sizes = zip((TRAINING, VALIDATION, TEST), map(len, parts), strict=False)
        lines.append(f"Its own parts: {', '.join(f'{name} {n:,}' for name, n in sizes if n)}.")
    return "\n".join(lines)


def _child(folder: Path, names: Collection[str]) -> Path | None:
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((child for child in children if child.name.lower() in names), None)
