"""Discrete AdaBoost (Freund and Schapire), Real (Schapire and Singer) and Gentle (Friedman,
Hastie and Tibshirani)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError
from haarcade_training.boosting import histograms, inputs
from haarcade_training.boosting.binning import Features, as_table
from haarcade_training.boosting.grower import Grower, TreeSettings
from haarcade_training.boosting.learners import fitted_copy
from haarcade_training.boosting.tree import Tree

VARIANTS = {
    "discrete": histograms.ERROR,
    "real": histograms.EXPONENTIAL,
    "gentle": histograms.SQUARES,
}
"""Each variant, and the loss by which it chooses splits."""
_TINY = 1e-12


@dataclass(eq=False)
class AdaBoost(TreeSettings):
    """A classifier of two classes. A score above 0 means `classes_[1]`.

    After fitting, these lists have an entry for each round:
    `trees_` (leaves include α and shrinkage) or, with a `learner`, `learners_`;
    `alphas_`; `learner_errors_` (ε); `errors_` (training error under the first weights);
    `bounds_` (the product of the normalisers, which is the mean exponential loss).
    `weights_` holds the weights that the next round would use.
    """

    variant: str = "discrete"
    learner: Any = None
    """Replaces the trees. Discrete needs a classifier, real `predict_proba`, gentle a regressor."""
    balance: bool = False
    """Start with half of the weight on each class."""
    trim: float = 0.0
    """The split search skips the lightest samples, up to this share of the weight."""
    screened: int = 0
    """If not 0, each tree draws so many features, and a level tries those that look best."""

    def __post_init__(self) -> None:
        self._layout: str | None = None

    def check(self) -> None:
        super().check()
        if self.variant not in VARIANTS:
            raise UsageError(f"variant must be one of {', '.join(VARIANTS)}, not {self.variant!r}")
        if not 0 <= self.trim < 1:
            raise UsageError(f"trim must be at least 0 and below 1, not {self.trim}")
        if self.screened < 0 or (self.screened and not self.features_per_level):
            raise UsageError("screened must be 0, or positive and with a features_per_level")
        if self.variant == "real" and self.learner is not None:  # noqa: SIM102
            if not hasattr(self.learner, "predict_proba"):
                raise UsageError("Real AdaBoost needs a learner with predict_proba")

    def fit(self, X: Features, y: Array, sample_weight: Array | None = None) -> Self:
        for _ in self.staged_fit(X, y, sample_weight):
            pass
        return self

    def staged_fit(
        self, X: Features, y: Array, sample_weight: Array | None = None
    ) -> Iterator[Array]:
        """Fit, yielding the training scores after each round. The caller may stop at any."""
        self.check()
        X = inputs.checked_features(X)
        self.classes_, positive = inputs.two_classes(y)
        first_weights = self._first_weights(inputs.checked_weights(X, y, sample_weight), positive)
        self._layout = inputs.layout_of(X)
        self.weights_ = first_weights
        self.trees_: list[Tree] = []
        self.learners_: list[Any] = []
        self.alphas_: list[float] = []
        self.learner_errors_: list[float] = []
        self.errors_: list[float] = []
        self.bounds_: list[float] = []

        grower = Grower(X, self) if self.learner is None else None
        random = np.random.default_rng(self.seed)
        signs = np.where(positive, 1, -1)
        scores = np.zeros(len(signs))
        bound = 1.0
        for _ in range(self.rounds):
            if grower is None:
                weights = self.weights_ * len(signs)
                learner = fitted_copy(self.learner, as_table(X), signs, weights, random)
                votes = self._votes_of(learner, X)
            else:
                learner, votes = self._grow_tree(grower, positive)
            error = float((self.weights_ * ((votes > 0) != positive)).sum())
            alpha = self.shrinkage
            if self.variant == "discrete":
                if error >= 0.5 - _TINY:
                    return
                alpha *= 0.5 * np.log((1 - error) / (error or _TINY))
                if error == 0:
                    # α is infinite in theory. Outvoting all earlier rounds has the same effect.
                    alpha += sum(self.alphas_)

            weights = self.weights_ * np.exp(np.minimum(-alpha * signs * votes, 700))
            normaliser = float(weights.sum())
            self.weights_ = weights / normaliser if normaliser else self.weights_
            scores = scores + alpha * votes
            bound *= normaliser

            if grower is None:
                self.learners_.append(learner)
            else:
                self.trees_.append(
                    Tree(learner.features, learner.thresholds, alpha * learner.leaves)
                )
            self.alphas_.append(float(alpha))
            self.learner_errors_.append(error)
            self.errors_.append(float((first_weights * ((scores > 0) != positive)).sum()))
            self.bounds_.append(bound)
            yield scores
            if error == 0 and self.variant == "discrete":
                return

    def staged_decision_function(self, X: Features) -> Iterator[Array]:
        X = inputs.matching_features(X, self._layout)
        scores = np.zeros(len(X))
        for tree in self.trees_:
            yield (scores := scores + tree.predict(X))
        for learner, alpha in zip(self.learners_, self.alphas_, strict=False):
            yield (scores := scores + alpha * self._votes_of(learner, X))

    def decision_function(self, X: Features) -> Array:
        """Σ α·h, which estimates half the log-odds of `classes_[1]`."""
        scores: Array = np.zeros(len(X))
        for scores in self.staged_decision_function(X):  # noqa: B007
            pass
        return scores

    def staged_predict(self, X: Features) -> Iterator[Array]:
        for scores in self.staged_decision_function(X):
            yield self.classes_.take(scores > 0)

    def predict(self, X: Features) -> Array:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0)

    def _first_weights(self, weights: Array, positive: Array) -> Array:
        weights = weights / weights.max()
        if self.balance:
            totals = np.bincount(positive, weights)
            weights = weights / np.where(totals > 0, totals, 1).take(positive)
        normalised: Array = weights / weights.sum()
        return normalised

    def _grow_tree(self, grower: Grower, positive: Array) -> tuple[Tree, Array]:
        """Return a tree fitted to the present weights, and its votes on the training samples."""
        searched = self.weights_
        if self.trim:
            ranked = np.sort(searched)
            lightest_kept = ranked.take(np.searchsorted(ranked.cumsum(), self.trim), mode="clip")
            searched = searched * (searched >= lightest_kept)
        features, thresholds, leaf = grower.split_classes(
            positive, searched, VARIANTS[self.variant], self.screened
        )
        cells = np.bincount(leaf * np.intp(2) + positive, self.weights_, 2 << self.depth)
        against, in_favour = cells.reshape(-1, 2).T
        if self.variant == "discrete":
            leaves = np.where(in_favour > against, 1.0, -1.0)
        elif self.variant == "real":
            leaves = 0.5 * np.log((in_favour + grower.smoothing) / (against + grower.smoothing))
        else:
            leaves = (in_favour - against) / (in_favour + against + 2 * grower.smoothing)
        return Tree(features, thresholds, leaves), leaves.take(leaf)

    def _votes_of(self, learner: Any, X: Features) -> Array:
        table = as_table(X)
        if self.variant == "discrete":
            return np.where(learner.predict(table) > 0, 1.0, -1.0)
        if self.variant == "gentle":
            return np.asarray(learner.predict(table), np.float64)
        # A resample may hold a single class, so the columns are told apart by their labels.
        chance = learner.predict_proba(table) @ (np.asarray(learner.classes_) > 0)
        smoothing = max(self.smoothing / len(self.weights_), _TINY)
        return np.asarray(0.5 * np.log((chance + smoothing) / (1 - chance + smoothing)))
