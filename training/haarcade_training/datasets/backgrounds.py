"""Images that hold no object: a folder, a list, one image or a video."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import cv2

from haarcade.arrays import Array, Pixels
from haarcade.errors import HaarcadeError
from haarcade.labels.checks import measured
from haarcade.labels.finding import ImageFinder, is_image, suffix_of
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.reading import PathLike, existing
from haarcade.media.formats import VIDEO_SUFFIXES
from haarcade_training.datasets.assembly import assemble
from haarcade_training.datasets.photo import Photo
from haarcade_training.datasets.unlabelled import unlabelled_pictures

MOST_FRAMES = 200
_LEAST_GAP = 0.2
"""Seconds between the frames that are kept."""
_STRETCHES = 10
"""A video is cut into this many for the split, because neighbouring frames are nearly copies."""


def gather_backgrounds(name: PathLike, problems: Problems) -> list[Photo]:
    photos: list[Photo] = []
    with problems.at():
        path, known = existing(name), len(problems.errors)
        finder = ImageFinder(path if path.is_dir() else path.parent)
        files = finder.files if path.is_dir() else [str(path)]
        videos = [file for file in files if suffix_of(file) in VIDEO_SUFFIXES]
        if videos and not any(map(is_image, files)):
            photos = [each for video in videos for each in _frames(video, finder.name_of(video))]
        else:
            if videos:  # Phones keep a clip beside each photo.
                problems.notes.append(f"{path}: only its images are used; name videos one by one.")
            pictures = unlabelled_pictures(path, files, finder, problems, "backgrounds")
            photos = list(assemble(measured(pictures, finder, problems), finder))
        if len(problems.errors) == known and not photos:
            problems.add(path, "holds no images")
    return [replace(photo, name=f"{finder.root.name}/{photo.name}") for photo in photos]


def _frames(video: str, name: str) -> list[Photo]:
    """Return frames from all along the video. They are kept in memory, as JPEG."""
    from haarcade.media.video import open_video  # PyAV is slow to import.

    kept: list[tuple[int, tuple[int, int], Array]] = []
    gap, due = _LEAST_GAP, float("-inf")
    try:
        with open_video(Path(video)) as reader:
            for number, (pixels, time) in enumerate(reader.frames(colour=True)):
                if time >= due:
                    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])
                    kept.append((number, (pixels.shape[1], pixels.shape[0]), jpeg))
                    if len(kept) > MOST_FRAMES:
                        kept, gap = kept[::2], 2 * gap
                    due = float(time) + gap - 1e-6
    except HaarcadeError as error:
        raise DatasetError(str(error)) from error
    return [
        Photo(
            f"{name}, frame {number}",
            partial(_decode, jpeg, cv2.IMREAD_GRAYSCALE),
            size,
            load_colour=partial(_decode, jpeg, cv2.IMREAD_COLOR),
            source=f"{name}, stretch {index * _STRETCHES // len(kept)}",
        )
        for index, (number, size, jpeg) in enumerate(kept)
    ]


def _decode(jpeg: Array, mode: int) -> Pixels:
    return cast(Pixels, cv2.imdecode(jpeg, mode))
