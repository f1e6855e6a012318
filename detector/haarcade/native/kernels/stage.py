"""The later stages of the cascade: what follows for a candidate from the forests' outputs."""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.forests import Series, predict
from haarcade.native.kernels.merge import Merging, merge_candidates
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.window import ANGLE, HEIGHT, MIRROR, SCORE, WIDTH, X, Y
from haarcade.simd.compiler import inlined, kernel

# The outputs of a move.
SHIFT_X, SHIFT_Y = 0, 1
"""In heights, along the window's own axes. A stretched window takes its box for a square."""
LOG_ASPECT, LOG_GROWTH, TURN, YAW = 2, 3, 4, 5
MOVE_SIZE = 6
GATE = np.dtype(
    [("views", "i8"), ("column", "i8"), ("is_stretched", "?"), ("thinning", "f8", 4)], align=True
)
"""`column` is the candidates' for the first view's score. `thinning` is a Merging, or zeros."""


class Gates(NamedTuple):
    """How candidates leave each stage, in one preset."""

    stages: Array
    """A GATE for each."""
    thresholds: Array
    """[stage, band]. It may end before the last stage."""
    band_heights: Array
    carry: np.float32
    least_turn: float


@inlined
def to_image(pose: Array, across: float, down: float) -> tuple[float, float]:
    """Where a point lies that is so many heights from the centre of the pose's window."""
    cos, sin = np.cos(np.float64(pose[ANGLE])), np.sin(np.float64(pose[ANGLE]))
    across, down = across * pose[HEIGHT] * pose[MIRROR], down * pose[HEIGHT]
    return pose[X] + across * cos - down * sin, pose[Y] + across * sin + down * cos


@inlined
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def apply_move(pose: Array, move: Array) -> None:
    """All but the mirroring."""
    pose[X], pose[Y] = to_image(pose, _within(move[SHIFT_X], 1.0), _within(move[SHIFT_Y], 1.0))
    pose[HEIGHT] *= np.exp(_within(move[LOG_GROWTH], 1.0))
    pose[WIDTH] = pose[HEIGHT] * np.exp(_within(move[LOG_ASPECT], 4.0))
    pose[ANGLE] += move[TURN] * pose[MIRROR]


@inlined
def band_of(height: float, band_heights: Array) -> int:
    band = 0
    while band < len(band_heights) and height >= band_heights[band]:
        band += 1
    return band


@kernel
def pass_gate(candidates: Array, results: Array, gates: Gates, number: int) -> Array:
    """Return those whose running score reaches the threshold, moved if the stage moves them."""
    gate, thresholds = gates.stages[number], gates.thresholds[number]
    views, passed, count = gate["views"], np.empty_like(candidates), 0
    for row in range(len(candidates)):
        best = results[row, 0]
        for view in range(views):
            best = max(best, results[row, view])
        score = best + gates.carry * candidates[row, SCORE]
        if score >= thresholds[band_of(candidates[row, HEIGHT], gates.band_heights)]:
            candidate, count = passed[count], count + 1
            for column in range(len(candidate)):
                candidate[column] = candidates[row, column]
            for view in range(views):
                candidate[gate["column"] + view] = results[row, view]
            candidate[SCORE] = score
            if results.shape[1] > views:
                if gate["is_stretched"]:
                    aspect = candidate[WIDTH] / candidate[HEIGHT]
                    results[row, views + SHIFT_X] *= aspect
                    results[row, views + LOG_ASPECT] += np.log(aspect)
                apply_move(candidate, results[row, views:])
                if results[row, views + YAW] < 0:
                    candidate[MIRROR] = -candidate[MIRROR]
                if abs(candidate[ANGLE]) < gates.least_turn:
                    candidate[ANGLE] = 0
    return passed[:count]


@kernel
def thin(candidates: Array, gates: Gates, number: int) -> Array:
    how = gates.stages[number]["thinning"]
    if len(candidates) > 1 and how[0]:
        return merge_candidates(candidates, Merging(how[0], how[1], how[2], how[3]))
    return candidates


@kernel
def run_stages(
    octaves: Octaves, candidates: Array, series: Series, gates: Gates, first: int
) -> Array:
    """Those that pass every stage from `first` on."""
    for number in range(first, len(gates.thresholds)):
        results = predict(octaves, candidates, series, number)
        candidates = thin(pass_gate(candidates, results, gates, number), gates, number)
    return candidates
