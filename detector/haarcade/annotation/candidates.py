"""Sorting a photo's candidates into what is found and what is a near miss."""

from collections.abc import Sequence

import numpy as np

from haarcade.annotation.findings import Annotation, places_of
from haarcade.annotation.tuning import TUNING, Tuning
from haarcade.boxes import areas
from haarcade.detections import scale_odds

# Heights within this ratio are alike.
LIKE_SIZE = 2


def lowest_score(threshold: float, heeds_crowds: bool, tuning: Tuning = TUNING) -> float:
    """How far under the threshold a search must reach."""
    return scale_odds(
        threshold, min(tuning.near_miss_odds, tuning.crowd_odds if heeds_crowds else 1)
    )


def sort_out(
    candidates: Sequence[Annotation],
    size: tuple[int, int],
    threshold: float,
    heeds_crowds: bool,
    tuning: Tuning = TUNING,
) -> tuple[list[Annotation], list[Annotation]]:
    """A faint candidate among faces of its size is likely one more. Alone, it seldom is.

    A large one needs more, up to the threshold from which a redaction's own was lowered.
    """
    needed = [threshold] * len(candidates)
    if heeds_crowds and candidates:
        places = places_of(candidates)
        heights, shares = places[:, 3], areas(places) / (size[0] * size[1])
        sure = np.flatnonzero([box.score >= threshold for box in candidates])
        sure = sure[np.argsort(heights[sure])]
        filled = np.r_[0, np.cumsum(shares[sure])]
        first, last = np.searchsorted(heights[sure], np.outer([1 / LIKE_SIZE, LIKE_SIZE], heights))
        odds = 1 / (1 + tuning.crowd_gain * (filled[last] - filled[first]))
        odds = np.maximum(odds, shares / tuning.small_share).clip(tuning.crowd_odds, 1)
        odds = np.maximum(odds, shares / tuning.large_share).clip(max=1 / tuning.odds)
        needed = [scale_odds(threshold, factor) for factor in odds.tolist()]
    found, near_misses, least = [], [], lowest_score(threshold, False, tuning)
    for box, score in zip(candidates, needed, strict=True):
        if box.score >= score:
            found.append(box)
        elif box.score >= least:
            near_misses.append(box)
    return found, near_misses
