"""From the evidence for each merged candidate to the chance that it is an object."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.window import (
    HEIGHT,
    IMAGE,
    MEAN_SCORE,
    RIVALRY,
    STAGE_SCORES,
    SUPPORT,
    WIDTH,
)
from haarcade.simd.compiler import inlined, kernel

_BINS_AN_OCTAVE, _BINS = 4, 96
LIMITS = np.dtype(
    [("area", "f8"), ("least", "f4"), ("most", "f4"), ("threshold", "f4")], align=True
)
"""Of one image: the area of its picture, and the heights and scores that are wanted."""


class Scoring(NamedTuple):
    """A picture has room for more small false alarms than large ones, but no more small objects.

    So where it has room for n boxes of some size, and holds k other objects of about that size,
    the log-odds fall by `prior_weight` × log(n / (`usual_room` × (k + `expected`))), if that is
    positive.
    """

    prior_weight: float
    usual_room: float
    expected: float
    knee: float
    """Log-odds past about this grow only as their logarithm, so that sure hits still rank."""


@inlined
def _chance(log_odds: float) -> float:
    return float(1 / (1 + np.exp(-max(log_odds, -80))))


@inlined
def _prior(scoring: Scoring, room: float, company: float) -> float:
    crowding = scoring.usual_room * (max(company, 0) + scoring.expected) / room
    return float(scoring.prior_weight * min(np.log(crowding), 0))


@kernel
def score_candidates(candidates: Array, blend: Array, scoring: Scoring, limits: Array) -> Array:
    """`blend` weighs the stages' scores, the mean score, the log of the support, rivalry and 1."""
    count = len(candidates)
    evidence, alone, rooms = np.empty(count), np.empty(count), np.empty(count)
    image_bins = _BINS + 2 * _BINS_AN_OCTAVE
    bins, found = np.empty(count, np.int64), np.zeros(len(limits) * image_bins)
    for row in range(count):
        candidate = candidates[row]
        image = int(candidate[IMAGE])
        area = limits[image]["area"]
        total = np.float64(blend[-1]) + blend[-2] * candidate[RIVALRY]
        total += blend[-3] * np.log(candidate[SUPPORT]) + blend[-4] * candidate[MEAN_SCORE]
        for column in range(len(blend) - 4):
            total += blend[column] * candidate[STAGE_SCORES + column]
        evidence[row], rooms[row] = total, area / (candidate[WIDTH] * candidate[HEIGHT])
        alone[row] = _chance(total + _prior(scoring, rooms[row], 0.0)) ** 2
        bins[row] = min(max(int(np.log2(candidate[HEIGHT]) * _BINS_AN_OCTAVE), 0), _BINS - 1)
        bins[row] += image * image_bins
        found[bins[row] + _BINS_AN_OCTAVE] += alone[row]
    chances = np.empty(count, np.float32)
    for row in range(count):
        company = -alone[row]
        for apart in range(1 - _BINS_AN_OCTAVE, _BINS_AN_OCTAVE):
            likeness = 1 - abs(apart) / _BINS_AN_OCTAVE
            company += likeness * found[bins[row] + _BINS_AN_OCTAVE + apart]
        log_odds = evidence[row] + _prior(scoring, rooms[row], company)
        chances[row] = _chance(scoring.knee * np.arcsinh(log_odds / scoring.knee))
    return chances


@kernel
def rank_candidates(candidates: Array, scores: Array, limits: Array) -> tuple[Array, Array]:
    """The wanted rows, by image and best first; and where each image's start, and the last end."""
    rows, keys = np.empty(len(scores), np.int64), np.empty(len(scores))
    count, ends = 0, np.zeros(len(limits) + 1, np.int64)
    for row in range(len(scores)):
        image, height = int(candidates[row, IMAGE]), candidates[row, HEIGHT]
        own = limits[image]
        if scores[row] >= own["threshold"] and own["least"] <= height <= own["most"]:
            rows[count], keys[count] = row, 2.0 * image - scores[row]
            count, ends[image + 1] = count + 1, ends[image + 1] + 1
    for image in range(len(limits)):
        ends[image + 1] += ends[image]
    order = np.argsort(keys[:count], kind="mergesort")
    for rank in range(count):
        order[rank] = rows[order[rank]]
    return order, ends
