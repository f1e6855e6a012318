"""Learning all of a forest's leaves together, with its questions fixed.

Boosting sets each tree's leaves once, knowing only the trees before. Fitted jointly, fewer trees
do as well (Ren, Cao, Wei and Sun, "Global Refinement of Random Forest").
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.trees import LEAVES
from haarcade.native.kernels.window import LANES, Window
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import Forest
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import convert, load, splat, store
from haarcade.simd.lookup import lookup
from haarcade.threads import map_runs
from haarcade_training.native.kernels import find_patch_leaves
from haarcade_training.native.recipe import Refit

LOGISTIC, HUBER, SOFTMAX = range(3)
_ONE = 2**12
"""A leaf is an int32 whose high half counts these parts of a unit. Integers add in any order."""
_LEAST_GRADIENT = 1 / 64
_STORED_STEPS = 24
"""A stored leaf has so many steps to its standard deviation, which loses nothing and packs well."""
_CHUNK_BYTES = 2**23
_RUN = 8 * LANES


class Task(NamedTuple):
    """What a forest should give for the patches in `rows`."""

    patches: Array
    rows: Array
    targets: Array
    """float32 [row, output]: chances for LOGISTIC and SOFTMAX; for HUBER, NaN where unknown."""
    loss: int
    negative_weight: float = 1.0
    reach: float = 1.0
    """For HUBER: past about so many typical errors, a sample's pull stops growing."""


class _Loss(NamedTuple):
    kind: int
    negative_weight: float
    margin: float
    most_pull: float


@inlined
def _pull(outputs: Array, targets: Array, how: _Loss) -> float:
    """Turn one sample's outputs into the negative gradient of its loss, and return its size."""
    loss, negative_weight, margin, most_pull = how
    top, total = -np.inf, 0.0
    if loss == SOFTMAX:
        for value in outputs:
            top = max(top, value)
        for value in outputs:
            total += np.exp(value - top)
    size = 0.0
    for output in range(len(outputs)):
        value, target = outputs[output], targets[output]
        if loss == LOGISTIC:
            value -= margin if target else -margin
            pull = (target - 1 / (1 + np.exp(-value))) * (1 if target else negative_weight)
        elif loss == SOFTMAX:
            pull = target - np.exp(value - top) / total
        else:
            pull = min(max(target - value, -most_pull), most_pull) if target == target else 0.0
        outputs[output], size = pull, max(size, abs(pull))
    return size


@kernel
def _descend(
    leaves: Array, targets: Array, loss: _Loss, base: Array, rate: float, weights: Array
) -> None:
    """Take a step for each block of `leaves`. `weights` is int32 [tree, output, leaf]."""
    trees, count, flat = len(weights), weights.shape[1], weights.reshape(-1)
    totals, pulls = np.empty((count, LANES), np.int32), np.empty(count)
    steps, lanes = np.empty((count, LANES), np.int32), np.empty(LANES, np.uint64)
    owed = 0.0
    for block in range((len(targets) + LANES - 1) // LANES):
        reached = leaves[block]
        for output in range(count):
            total = splat(np.int32(0), LANES)
            for tree in range(trees):
                table = convert(
                    load(flat, (tree * count + output) * LEAVES, LEAVES) >> 16, np.int16
                )
                found = lookup(table, convert(load(reached, tree * LANES, LANES), np.int16))
                total += convert(found, np.int32)
            store(totals, output * LANES, total)
        active = 0
        for lane in range(min(LANES, len(targets) - block * LANES)):
            for output in range(count):
                pulls[output] = base[output] + totals[output, lane] / _ONE
            size = _pull(pulls, targets[block * LANES + lane], loss)
            gain = rate / trees * _ONE * 2**16
            # Most samples pull very little, so now and then one of them pulls for them all.
            if size < _LEAST_GRADIENT:
                owed += size
                if owed < _LEAST_GRADIENT:
                    continue
                owed, gain = owed - _LEAST_GRADIENT, gain * _LEAST_GRADIENT / size
            for output in range(count):
                steps[output, active] = np.rint(gain * pulls[output])
            lanes[active], active = lane, active + 1
        for first in range(0, trees, 32):  # So that the tables stay in the first-level cache.
            for turn in range(active):
                for output in range(count):
                    step, lane = steps[output, turn], lanes[turn]
                    for tree in range(first, min(first + 32, trees)):
                        start = np.uint64((tree * count + output) * LEAVES)
                        flat[start + reached[np.uint64(tree), lane]] += step


def refit(
    forest: Forest,
    window: Window,
    task: Task,
    how: Refit,
    random: np.random.Generator,
    threads: int,
) -> Forest:
    """The rate falls evenly to nothing. A HUBER task's targets should have a spread of about 1."""
    laid_out, trees = lay_out_forests(window, [forest]), len(forest.features)
    start = forest.leaves * (forest.scale[:, None] * how.kept)
    # Rounding down to the high half loses half a step on average.
    weights = ((start.clip(-4, 4) * _ONE + 0.5) * 2**16).astype(np.int32)
    base = forest.base.astype(float) * how.kept
    loss = _Loss(task.loss, float(task.negative_weight), float(how.margin), task.reach / 2)
    chunk = max(min(_CHUNK_BYTES // trees, len(task.rows) // 16) // _RUN, 2) * _RUN
    leaves = np.empty((chunk // LANES, trees, LANES), np.uint8)
    order = np.concatenate([random.permutation(len(task.rows)) for _ in range(how.passes)])
    for first in range(0, len(order), chunk):
        some = order[first : first + chunk]
        rows = task.rows[some]

        def find(run: slice, rows: Array = rows) -> None:
            find_patch_leaves(task.patches, rows[run], laid_out, leaves[run.start // LANES :])

        map_runs(find, len(rows), _RUN, threads)
        rate = how.rate * (1 - first / len(order))
        _descend(leaves, task.targets[some], loss, base, rate, weights)
    values = (weights / 2**16 - 0.5) / _ONE
    spread = np.maximum(values.std(axis=(0, 2)), np.abs(values).max(axis=(0, 2)) / 1000)
    scale = np.maximum(spread / _STORED_STEPS, 1e-9).astype(np.float32)
    stored = np.rint(values / scale[:, None]).astype(np.int16)
    return replace(forest, leaves=stored, scale=scale, base=base.astype(np.float32))
