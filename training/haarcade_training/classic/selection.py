"""Choosing how many stages to keep, and the default threshold, on held-out photos."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from haarcade.opencv.model import ClassicCascade
from haarcade.opencv.writer import cascade_xml
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.scanning import scan, trial_detector

_LENGTHS_TRIED = 5
_MOST_PIXELS = 20_000_000
_FEWEST_OBJECTS = 20
_CLEARLY_BETTER = 0.02
"""In F1. Less may be chance, and the stricter model is the safer one on unseen backgrounds."""


def choose_on(
    held_out: Sequence[Photo],
    cascade: ClassicCascade,
    seed: int,
    threads: int,
    tick: Callable[[], None],
) -> ClassicCascade:
    """Too few held-out objects, or no held-out background, leave the cascade as it is."""
    photos = [held_out[row] for row in np.random.default_rng(seed).permutation(len(held_out))]
    before = np.cumsum([0] + [photo.size[0] * photo.size[1] for photo in photos])
    photos = photos[: np.searchsorted(before, _MOST_PIXELS)]
    objects = sum(photo.object_count for photo in photos)
    if objects < _FEWEST_OBJECTS or not any(photo.has_background for photo in photos):
        return cascade
    lengths = range(len(cascade.stages), 0, -1)[:_LENGTHS_TRIED]
    choices = [replace(cascade, stages=cascade.stages[:length]) for length in lengths]
    detectors = {
        str(len(choice.stages)): trial_detector(cascade_xml(choice), photos) for choice in choices
    }
    evaluations = scan(photos, detectors, threads, show=lambda _: tick())
    options = [
        (evaluation.f1_at(threshold), replace(choice, threshold=threshold))
        for choice, evaluation in zip(choices, evaluations, strict=True)
        for threshold in (cascade.threshold, evaluation.suggested_threshold)
    ]
    best = max(f1 for f1, _ in options)
    return next(choice for f1, choice in options if f1 >= best - _CLEARLY_BETTER)
