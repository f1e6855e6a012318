"""Growing forests on far more patches and features than one table could hold.

Trees grow in groups. Each group gets a fresh draw of features, measured on a fresh weighted draw
of the patches, and `haarcade_training.boosting` fits that table.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.channels import LANES
from haarcade.native.kernels.trees import DEPTH, LEAVES
from haarcade.native.kernels.window import Window
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import FEATURE_SIZE, Forest
from haarcade.threads import map_threads
from haarcade_training.boosting import AdaBoost, Bagging, GradientBoosting, Tree
from haarcade_training.native.features import Measured, draw_features, measure
from haarcade_training.native.kernels import predict_patches

_SCORE_UNIT = 1 / 1024
_MOST_VOTE = 3
_PATIENCE = 10
"""Groups without a better held-out loss, after which a classifier stops growing."""


class Examples(NamedTuple):
    patches: Array
    rows: Array
    """The patches in use."""
    signs: Array
    """For each of those: 1 for an object, -1 for background."""


@dataclass
class Forester:
    window: Window
    variant: str
    random: np.random.Generator
    threads: int
    report: Callable[[float], None]
    """Called with the share of a forest that is grown."""
    front: bool = False
    group: int = 64
    samples: int = 64_000
    features: int = 1536
    features_per_level: int = 128
    shrinkage: float = 0.45
    strictness: float = 0.0
    """How much further up the weights of false alarms level off. It favours high thresholds."""
    errors: list[float] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)

    def classifier(
        self,
        examples: Examples,
        trees: int,
        held_out: Examples | None = None,
        start: Forest | None = None,
    ) -> Forest:
        """Grow up to `trees` trees after `start`, and keep as many as suit `held_out` best."""
        patches, rows, signs = examples
        parts = [replace(start, base=np.zeros(1, np.float32))] if start else []
        scores = self.predict(patches, rows, parts)[:, 0] if parts else np.zeros(len(rows))
        held_scores = np.zeros(len(held_out.rows) if held_out else 0)
        balanced = 0.5 / np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
        best, best_loss, middle = 0, np.inf, 0.0
        for grown in range(0, trees, self.group):
            self.report(grown / trees)
            weights, middle = _balanced_weights(scores, signs, middle)
            stricter = _capped_weights(middle + self.strictness - scores[signs < 0])
            weights[signs < 0] = stricter * (weights[signs > 0].sum() / stricter.sum())
            drawn, drawn_weights = self._draw(weights)
            measured = self._measure(patches, rows[drawn], parts)
            booster = AdaBoost(
                self.variant,
                rounds=min(self.group, trees - grown),
                depth=DEPTH,
                shrinkage=self.shrinkage,
                features_per_level=self.features_per_level,
                smoothing=len(drawn) / 1000,
                seed=int(self.random.integers(2**32)),
                threads=self.threads,
            ).fit(measured.table, signs[drawn], drawn_weights)
            # Discrete AdaBoost stops when no tree beats chance; the front needs whole groups.
            flat = Tree(np.zeros(DEPTH, int), np.zeros(DEPTH), np.zeros(LEAVES))
            grove = [
                replace(t, leaves=t.leaves.clip(-_MOST_VOTE, _MOST_VOTE)) for t in booster.trees_
            ]
            grove += [flat] * (booster.rounds - len(grove))
            parts.append(_forest(measured, grove, np.array([_SCORE_UNIT])))
            scores = scores + self.predict(patches, rows, parts[-1:])[:, 0]
            margins = signs * (scores - middle)
            added = len(parts[-1].features)
            self.errors += [float(balanced @ (margins <= 0))] * added
            self.bounds += [float(balanced @ np.exp(np.minimum(-margins, 50)))] * added
            loss = -float(grown)
            if held_out:
                held_scores += self.predict(held_out.patches, held_out.rows, parts[-1:])[:, 0]
                loss = _ranking_loss(held_scores, held_out.signs)
            if loss <= best_loss:
                best, best_loss = len(parts), loss
            elif len(parts) - best >= _PATIENCE:
                break
        forest = _joined(parts[: best or None])
        middle = _balanced_weights(self.predict(patches, rows, [forest])[:, 0], signs, middle)[1]
        return replace(forest, base=np.array([-middle], np.float32))

    def regressor(
        self, patches: Array, targets: Array, importance: Array, trees: int, bags: int = 1
    ) -> Forest:
        """Fit the rows whose `targets` are known. `importance` puts the outputs in one unit."""
        rows = np.flatnonzero(np.isfinite(targets).all(axis=1))
        base = targets[rows].mean(axis=0)
        residuals = targets[rows] - base
        unit = np.maximum(residuals.std(axis=0), 1e-6) / 4096
        parts: list[Forest] = []
        for grown in range(0, trees, self.group):
            self.report(grown / trees)
            drawn, _ = self._draw(np.ones(len(rows)))
            measured = self._measure(patches, rows[drawn], parts)
            wanted = residuals[drawn] * importance
            # Huber's weights: a wrong label or a hopeless patch must not steer the trees.
            misses = np.linalg.norm(wanted, axis=1) + 1e-9
            weights = np.minimum(np.median(misses) / misses, 1)
            booster = GradientBoosting(
                rounds=max(min(self.group, trees - grown) // bags, 1),
                depth=DEPTH,
                shrinkage=min(self.shrinkage * bags, 1),
                features_per_level=self.features_per_level // 2,
                smoothing=len(drawn) / 1000,
                seed=int(self.random.integers(2**32)),
                threads=self.threads,
            )
            if bags > 1:
                bagging = Bagging(booster, bags, booster.seed)
                fitted = bagging.fit(measured.table, wanted, weights).estimators_
            else:
                fitted = [booster.fit(measured.table, wanted, weights)]
            share = 1 / (bags * importance)
            grove = [replace(t, leaves=t.leaves * share) for each in fitted for t in each.trees_]
            offset = sum(each.base_ for each in fitted) * share
            parts.append(replace(_forest(measured, grove, unit), base=offset.astype(np.float32)))
            residuals -= self.predict(patches, rows, parts[-1:])
        forest = _joined(parts)
        return replace(forest, base=(forest.base + base).astype(np.float32))

    def predict(self, patches: Array, rows: Array, forests: Sequence[Forest]) -> Array:
        laid_out = lay_out_forests(self.window, forests)
        runs = [rows[start : start + 8192] for start in range(0, max(len(rows), 1), 8192)]
        return np.concatenate(
            map_threads(lambda run: predict_patches(patches, run, laid_out), runs, self.threads)
        )

    def _draw(self, weights: Array) -> tuple[Array, Array]:
        """Draw rows by weight, each at most once, with weights that undo the preference."""
        chances = np.minimum(weights * (self.samples / weights.sum()), 1)
        chances = np.minimum(chances * (self.samples / chances.sum()), 1)
        drawn = np.flatnonzero(self.random.random(len(weights)) < chances)
        spare = -len(drawn) % LANES
        return np.pad(drawn, (0, spare)), np.pad(weights[drawn] / chances[drawn], (0, spare))

    def _measure(self, patches: Array, rows: Array, parts: list[Forest]) -> Measured:
        proven = np.zeros((0, FEATURE_SIZE), np.int16)
        if parts:
            proven = np.concatenate([part.features for part in parts]).reshape(-1, FEATURE_SIZE)
        features = draw_features(self.window, self.features, proven, self.front, self.random)
        return measure(patches, rows, self.window, features, self.threads)


def _capped_weights(margins: Array) -> Array:
    """They fall as AdaBoost's do, but level off at 1: the worst examples are often mislabelled."""
    return np.asarray(1 / (1 + np.exp(margins.clip(-30, 30))))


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


def _ranking_loss(scores: Array, signs: Array) -> float:
    """The mean share of objects missed, over false-alarm rates from 1 in 1,000 to 1 in 10."""
    limits = np.quantile(scores[signs < 0], 1 - np.geomspace(1e-3, 0.1, 7))
    return float((scores[signs > 0, None] <= limits).mean())


def _forest(measured: Measured, trees: Sequence[Tree], unit: Array) -> Forest:
    leaves = np.array([tree.leaves.reshape(len(tree.leaves), -1) / unit for tree in trees])
    return Forest(
        np.array([measured.features_of(tree) for tree in trees]),
        np.ascontiguousarray(leaves.round().clip(-32767, 32767).transpose(0, 2, 1), np.int16),
        unit.astype(np.float32),
        np.zeros(len(unit), np.float32),
    )


def _joined(parts: Sequence[Forest]) -> Forest:
    return Forest(
        np.concatenate([part.features for part in parts]),
        np.concatenate([part.leaves for part in parts]),
        parts[0].scale,
        np.array([part.base for part in parts]).sum(axis=0),
    )
