"""The check before training: from the user's paths to two sets of photos that are known to load."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from haarcade.labels.problems import DatasetError, Problems
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo, count_classes
from haarcade_training.datasets.reading import Parts
from haarcade_training.datasets.splitting import split
from haarcade_training.datasets.synthesis import Angles, synthesise

_SYNTHESISED = (2000, 300)
"""Samples made from a single picture: for training, and held out."""
_FEWEST_OF_A_CLASS = 3


def digest_pixels(
    photos: Sequence[Photo], problems: Problems, threads: int, show: Callable[[str], None]
) -> dict[Photo, str]:
    """Decode every photo, so that a damaged one is found now, and return a digest of each.

    The part before the colon is the same for an image and its mirror image.
    """
    digests = {}

    def visit(photo: Photo) -> None:
        with problems.at():
            pixels = photo.load()
            plain, mirrored = (
                hashlib.sha256(b"%d " % len(view) + view.tobytes()).hexdigest()[:20]
                for view in (pixels, pixels[:, ::-1])
            )
            digests[photo] = f"{min(plain, mirrored)}:{plain > mirrored:d}"
            show(f"Checking images: {len(digests):,} of {len(photos):,}")

    map_threads(visit, photos, threads)
    return digests


def prepare(
    parts: Parts,
    digests: Mapping[Photo, str],
    seed: int,
    max_angles: Angles,
    say: Callable[[str], None],
) -> tuple[list[Photo], list[Photo]]:
    """Return the training and the held-out photos: never the test part, nor a copy of it.

    The validation part is held out if there is one. A lone picture is made into many.
    """
    content = {photo: digests[photo].partition(":")[0] for photo in parts.photos}
    photos, validation = _without_copies(parts, content, say)
    positives = [photo for photo in photos if photo.object_count]
    if not positives:
        raise DatasetError("only the validation and test parts hold objects: none is left to learn")
    if not any(photo.has_background for photo in photos):
        raise DatasetError(
            "no backgrounds: after the positives, name a folder or list of images "
            "that do not show the object"
        )

    lone = positives[0] if len(positives) == 1 and positives[0].is_crop and not validation else None
    to_split = set(parts.backgrounds if validation else photos) - {lone}
    divided = [photo for photo in photos if photo in to_split]
    _, aside = split(divided, seed, [content[photo] for photo in divided])
    unused = {*aside, lone}
    training, held_out = [photo for photo in photos if photo not in unused], [*validation, *aside]
    if lone:
        say(f"Making {sum(_SYNTHESISED):,} samples from {lone.name}.")
        random = np.random.default_rng(seed)
        for side, count in zip((training, held_out), _SYNTHESISED, strict=True):
            side += synthesise(lone, side, count, random, max_angles)
    elif not any(photo.object_count for photo in held_out):
        raise DatasetError(
            f"{positives[0].name} is the only image with objects, and some must be held out: "
            "add more, or crop one object and train from that picture"
        )
    if rare := _rare_classes(training, held_out):
        say(f"Ignored, as too rare to learn: {', '.join(rare)}.")
    return _ignoring(rare, training), _ignoring(rare, held_out)


def _without_copies(
    parts: Parts, content: Mapping[Photo, str], say: Callable[[str], None]
) -> tuple[list[Photo], list[Photo]]:
    """Return the photos that may be trained on, and those for validation."""

    def without(photos: list[Photo], originals: list[Photo], what: str) -> list[Photo]:
        taken = {content[photo] for photo in originals}
        copies = {photo for photo in photos if content[photo] in taken}
        if copies:
            say(f"Left out {what}: {len(copies):,}, such as {min(each.name for each in copies)}.")
        return [photo for photo in photos if photo not in copies]

    validation = without(
        parts.validation, parts.test, "validation images that are also test images"
    )
    photos = without([*parts.training, *parts.backgrounds], parts.test, "copies of test images")
    # A validation part that only repeats the training part says nothing.
    learned = {content[photo] for photo in photos}
    if any(photo.object_count and content[photo] not in learned for photo in validation):
        photos = without(photos, validation, "copies of validation images")
    else:
        photos, validation = photos + [each for each in validation if not each.object_count], []
    # An object among the backgrounds would be learned as both.
    bare = [photo for photo in photos if not len(photo.boxes)]
    positives = [photo for photo in photos if photo.object_count]
    twins = set(bare) - set(without(bare, positives, "backgrounds that are also positives"))
    return [photo for photo in photos if photo not in twins], validation


def _rare_classes(training: Sequence[Photo], held_out: Sequence[Photo]) -> list[str]:
    """Published sets have stray classes, such as one piece whose colour was left out."""
    counts = count_classes(training)
    least = min(_FEWEST_OF_A_CLASS, max(counts.values(), default=0) / 10)
    return sorted(name for name in counts | count_classes(held_out) if counts[name] < least)


def _ignoring(classes: list[str], photos: list[Photo]) -> list[Photo]:
    def changed(photo: Photo) -> Photo:
        if (
            not classes
            or photo.labels is None
            or not (rare := np.isin(photo.labels, classes)).any()
        ):
            return photo
        return replace(photo, ignored=photo.ignored | rare)

    return list(map(changed, photos))
