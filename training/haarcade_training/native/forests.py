"""Growing forests on far more patches and features than one table could hold.

Trees grow in groups. Each group gets a fresh draw of features, measured on a fresh weighted draw
of the patches, and `haarcade_training.boosting` fits that table.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.trees import DEPTH, LEAVES
from haarcade.native.kernels.window import LANES, Window
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import FEATURE, Forest
from haarcade.threads import map_runs
from haarcade_training.boosting import AdaBoost, GradientBoosting, Tree
from haarcade_training.native.features import (
    Measured,
    draw_features,
    measure,
    rectangle_count,
    snap_to,
)
from haarcade_training.native.kernels import predict_patches
from haarcade_training.native.recipe import Growth
from haarcade_training.native.refit import SOFTMAX, Task

_SCORE_UNIT = 1 / 1024
_SOFTMAX_STEP = 4
"""The inverse of the loss's greatest curvature."""


class History(NamedTuple):
    """After each tree, with half of the weight on each class."""

    errors: list[float]
    bounds: list[float]
    """The mean exponential loss."""

    def followed_by(self, later: "History") -> "History":
        return History(self.errors + later.errors, self.bounds + later.bounds)


@dataclass(frozen=True)
class ForestGrower:
    window: Window
    growth: Growth
    rectangles: int
    """About how many distinct ones the forest may use, those of `beside` included."""
    random: np.random.Generator
    threads: int
    tick: Callable[[], None]
    """Called before each group."""
    beside: Sequence[Forest] = ()
    """Other forests of the same stage."""

    def classifier(
        self, task: Task, trees: int, variant: str, start: Forest | None = None
    ) -> tuple[Forest, History]:
        """Grow a forest to `trees` trees, from those of `start`. The history is of the new ones."""
        signs = np.where(task.targets[:, 0] > 0.5, 1, -1)
        parts = [replace(start, base=np.zeros(1, np.float32))] if start else []
        scores = self._predict(task, parts[0])[:, 0] if parts else np.zeros(len(signs), np.float32)
        balanced = 0.5 / np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
        history, middle = History([], []), 0.0
        for grown in range(len(start.features) if start else 0, trees, self.growth.group):
            weights, middle = _balanced_weights(scores, signs, middle)
            stricter = _capped_weights(middle + np.log(task.negative_weight) - scores[signs < 0])
            weights[signs < 0] = stricter * (weights[signs > 0].sum() / stricter.sum())
            drawn, drawn_weights = self._draw(weights)
            measured = self._measure(task, drawn, parts, grown / trees)
            settings = self._tree_settings(trees - grown, len(drawn))
            booster = AdaBoost(variant, screened=self.growth.screened, **settings)
            booster.fit(measured.table, signs[drawn], drawn_weights)
            most = self.growth.most_vote
            group = [replace(t, leaves=t.leaves.clip(-most, most)) for t in booster.trees_]
            # Discrete AdaBoost stops when no tree beats chance; the front needs whole groups.
            flat = Tree(np.zeros(DEPTH, int), np.zeros(DEPTH), np.zeros(LEAVES))
            group += [flat] * (booster.rounds - len(group))
            parts.append(_forest(measured, group, 1))
            del measured  # The next table is as large.
            scores += self._predict(task, parts[-1])[:, 0]
            margins = signs * (scores - middle)
            history.errors.extend([float(balanced[margins <= 0].sum())] * len(group))
            history.bounds.extend(
                [float((balanced * np.exp(-margins.clip(-50))).sum())] * len(group)
            )
        middle = _balanced_weights(scores, signs, middle)[1]
        return replace(_joined(parts), base=np.array([-middle], np.float32)), history

    def regressor(self, task: Task, trees: int, importance: Array) -> Forest:
        """For a HUBER or SOFTMAX task. `importance` weighs each output in choosing questions."""
        outputs, parts = np.zeros_like(task.targets), list[Forest]()
        for grown in range(0, trees, self.growth.group):
            if task.loss == SOFTMAX:
                chances = np.exp(outputs - outputs.max(axis=1, keepdims=True))
                residuals = _SOFTMAX_STEP * (task.targets - chances / chances.sum(1, keepdims=True))
            else:
                residuals = np.nan_to_num(task.targets - outputs)
            residuals *= importance
            misses = np.linalg.norm(residuals, axis=1) + 1e-9
            # Huber's weights: a wrong label or a hopeless patch must not steer the trees.
            huber = np.minimum(task.reach * np.median(misses) / misses, 1)
            drawn, weights = self._draw(misses + 0.02 if task.loss == SOFTMAX else huber)
            measured = self._measure(task, drawn, parts, grown / trees)
            booster = GradientBoosting(**self._tree_settings(trees - grown, len(drawn)))
            booster.fit(measured.table, residuals[drawn], weights)
            group = [replace(t, leaves=t.leaves / importance) for t in booster.trees_]
            base = (booster.base_ / importance).astype(np.float32)
            parts.append(replace(_forest(measured, group, len(base)), base=base))
            outputs += self._predict(task, parts[-1])
        return _joined(parts)

    def _tree_settings(self, trees: int, samples: int) -> dict[str, Any]:
        return {
            "rounds": min(self.growth.group, trees),
            "depth": DEPTH,
            "shrinkage": self.growth.shrinkage,
            "features_per_level": self.growth.features_per_level,
            "smoothing": samples / 1000,
            "seed": int(self.random.integers(2**32)),
            "threads": self.threads,
        }

    def _predict(self, task: Task, forest: Forest) -> Array:
        return predict(task.patches, task.rows, self.window, [forest], self.threads)

    def _draw(self, weights: Array) -> tuple[Array, Array]:
        """Draw rows by weight, each at most once, with weights that undo the preference."""
        chances = np.minimum(weights * (self.growth.samples / weights.sum()), 1)
        chances = np.minimum(chances * (self.growth.samples / chances.sum()), 1)
        drawn = np.flatnonzero(self.random.random(len(weights), np.float32) < chances)
        spare = -len(drawn) % LANES
        return np.pad(drawn, (0, spare)), np.pad(weights[drawn] / chances[drawn], (0, spare))

    def _measure(self, task: Task, drawn: Array, parts: list[Forest], done: float) -> Measured:
        self.tick()
        own = np.concatenate([np.zeros(0, FEATURE), *(part.features.ravel() for part in parts)])
        features = draw_features(self.window, self.growth, own, self.random)
        used = np.concatenate([own, *(forest.features.ravel() for forest in self.beside)])
        # New rectangles are let in gradually, so that late trees have a say in them too.
        if len(used) and rectangle_count(used, self.window) > self.rectangles * (0.4 + done) / 1.5:
            snap_to(features, used)
        return measure(task.patches, task.rows[drawn], self.window, features, self.threads)


def predict(
    patches: Array, rows: Array, window: Window, forests: Sequence[Forest], threads: int
) -> Array:
    """Every output of the forests, for the patches in `rows`."""
    laid_out = lay_out_forests(window, forests)
    runs = map_runs(
        lambda run: predict_patches(patches, rows[run], laid_out), len(rows), 8192, threads
    )
    return np.concatenate(runs)


def _capped_weights(margins: Array) -> Array:
    """They fall as AdaBoost's do, but level off at 1: the worst examples are often mislabelled."""
    return np.asarray(1 / (1 + np.exp(margins.astype(np.float32).clip(-30, 30))))


def _balanced_weights(scores: Array, signs: Array, middle: float) -> tuple[Array, float]:
    """Weights that are equal in sum for both classes, and the score that divides the classes so."""
    for _ in range(30):
        weights = _capped_weights(signs * (scores - middle))
        against, in_favour = np.bincount(signs > 0, weights)
        step = 0.6 * float(np.log(against / in_favour))
        if abs(step) < 0.02:
            break
        middle += step
    return weights, middle


def _forest(measured: Measured, trees: Sequence[Tree], outputs: int) -> Forest:
    leaves = np.array([tree.leaves.reshape(LEAVES, -1) / _SCORE_UNIT for tree in trees])
    return Forest(
        np.array([measured.features_of(tree) for tree in trees]),
        np.ascontiguousarray(leaves.round().clip(-32767, 32767).transpose(0, 2, 1), np.int16),
        np.full(outputs, _SCORE_UNIT, np.float32),
        np.zeros(outputs, np.float32),
    )


def _joined(parts: Sequence[Forest]) -> Forest:
    return Forest(
        np.concatenate([part.features for part in parts]),
        np.concatenate([part.leaves for part in parts]),
        parts[0].scale,
        np.array([part.base for part in parts]).sum(axis=0),
    )
