"""From the evidence for each merged candidate to the chance that it is an object."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.window import HEIGHT, MEAN_SCORE, STAGE_SCORES, SUPPORT, WIDTH
from haarcade.simd.compiler import inlined, kernel

_BINS_AN_OCTAVE, _BINS = 4, 96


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
def score_candidates(candidates: Array, blend: Array, scoring: Scoring, area: float) -> Array:
    """`blend` weighs the stages' scores, the mean score, the log of the support, and 1."""
    count = len(candidates)
    evidence, alone, rooms = np.empty(count), np.empty(count), np.empty(count)
    bins, found = np.empty(count, np.int64), np.zeros(_BINS + 2 * _BINS_AN_OCTAVE)
    for row in range(count):
        candidate = candidates[row]
        total = np.float64(blend[-1]) + blend[-2] * np.log(candidate[SUPPORT])
        total += blend[-3] * candidate[MEAN_SCORE]
        for column in range(len(blend) - 3):
            total += blend[column] * candidate[STAGE_SCORES + column]
        evidence[row], rooms[row] = total, area / (candidate[WIDTH] * candidate[HEIGHT])
        alone[row] = _chance(total + _prior(scoring, rooms[row], 0.0)) ** 2
        bins[row] = min(max(int(np.log2(candidate[HEIGHT]) * _BINS_AN_OCTAVE), 0), _BINS - 1)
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
