"""Gradient-boosted regression trees (Friedman), for squared error over any number of outputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from haarcade.arrays import Array
from haarcade_training.boosting import inputs
from haarcade_training.boosting.binning import Features
from haarcade_training.boosting.grower import Grower, TreeSettings
from haarcade_training.boosting.histograms import sum_by_leaf
from haarcade_training.boosting.tree import Tree


@dataclass(kw_only=True, eq=False)
class GradientBoosting(TreeSettings):
    """Predicts `base_` plus the sum of `trees_`, whose leaves include the step and shrinkage.

    `steps_` and `losses_` (the weighted mean of the squared error, summed over outputs) have an
    entry for each round. All outputs share the splits, so give them comparable units.
    """

    depth: int = 3
    shrinkage: float = 0.1

    def __post_init__(self) -> None:
        self._layout: str | None = None

    def fit(self, X: Features, y: Array, sample_weight: Array | None = None) -> Self:
        """`y` is [samples] or [samples, outputs]."""
        self.check()
        X, y = inputs.checked_features(X), inputs.checked_numbers(y, "y", (1, 2))
        weights = inputs.checked_weights(X, y, sample_weight)
        weights = weights / weights.sum()
        self._layout = inputs.layout_of(X)
        self.base_: Array = np.average(y, axis=0, weights=weights)
        self.trees_: list[Tree] = []
        self.steps_: list[float] = []
        self.losses_: list[float] = []

        grower = Grower(X, self)
        residuals = np.ascontiguousarray((y - self.base_).reshape(len(y), -1), np.float64)
        loss = float(np.einsum("i,ij,ij->", weights, residuals, residuals))
        for _ in range(self.rounds):
            features, thresholds, leaf = grower.split_targets(residuals, weights)
            totals = np.bincount(leaf, weights, 1 << self.depth)[:, None]
            sums = np.zeros((len(totals), residuals.shape[1]))
            sum_by_leaf(leaf, weights, residuals, sums)
            leaves = sums / (totals + grower.smoothing)
            # Along the tree the loss is a parabola in the step, so the search has a closed form.
            slope, curvature = (sums * leaves).sum(), (totals * leaves**2).sum()
            step = float(slope / curvature) if curvature else 0.0
            taken = self.shrinkage * step
            leaves *= taken
            residuals -= leaves.take(leaf, axis=0)
            loss -= 2 * taken * slope - taken**2 * curvature
            self.trees_.append(Tree(features, thresholds, leaves.reshape(-1, *y.shape[1:])))
            self.steps_.append(step)
            self.losses_.append(max(float(loss), 0.0))
        return self

    def staged_predict(self, X: Features) -> Iterator[Array]:
        X = inputs.matching_features(X, self._layout)
        predicted = self.base_
        for tree in self.trees_:
            yield (predicted := predicted + tree.predict(X))

    def predict(self, X: Features) -> Array:
        X = inputs.matching_features(X, self._layout)
        return np.asarray(sum((tree.predict(X) for tree in self.trees_), self.base_))
