"""The check before training: from the user's paths to two sets of photos that are known to load."""

import hashlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from haarcade.labels.problems import DatasetError, Problems
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.datasets.splitting import split
from haarcade_training.datasets.synthesis import Angles, synthesise

_SYNTHESISED = (2000, 300)
"""Samples made from a single picture: for training, and held out."""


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
    photos: Sequence[Photo],
    digests: Mapping[Photo, str],
    seed: int,
    max_angles: Angles,
    say: Callable[[str], None],
) -> tuple[list[Photo], list[Photo]]:
    """Return the training and the held-out photos. A lone picture is made into many."""
    content = {photo: digests[photo].partition(":")[0] for photo in photos}
    positives = [photo for photo in photos if photo.object_count]
    # An object among the backgrounds would be learned as both.
    shown = {content[photo] for photo in positives}
    twins = {photo for photo in photos if not len(photo.boxes) and content[photo] in shown}
    if twins:
        example = min(photo.name for photo in twins)
        say(f"Left out backgrounds that are also positives: {len(twins):,}, such as {example}.")
    photos = [photo for photo in photos if photo not in twins]
    if not any(photo.has_background for photo in photos):
        raise DatasetError(
            "no backgrounds: after the positives, name a folder or list of images "
            "that do not show the object"
        )

    lone = positives[0] if len(positives) == 1 and positives[0].is_crop else None
    photos = [photo for photo in photos if photo is not lone]
    training, held_out = split(photos, seed, [content[photo] for photo in photos])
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
    return training, held_out
