"""Bagging (Breiman): the mean of models fitted to bootstrap samples."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError
from haarcade_training.boosting import inputs
from haarcade_training.boosting.binning import Features
from haarcade_training.boosting.grower import TreeSettings
from haarcade_training.boosting.learners import fitted_copy


@dataclass(eq=False)
class Bagging:
    """Fits `estimators_`, copies of a regressor or classifier.

    A bootstrap sample is not copied out: `counts_[bag]`, how often each sample was drawn,
    multiplies the samples' weights.
    """

    estimator: Any
    bags: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        self._layout: str | None = None

    def fit(self, X: Features, y: Array, sample_weight: Array | None = None) -> Self:
        if self.bags < 1:
            raise UsageError(f"bags must be at least 1, not {self.bags}")
        X, y = inputs.checked_features(X), np.asarray(y)
        weights = inputs.checked_weights(X, y, sample_weight)
        random = np.random.default_rng(self.seed)
        present = weights > 0
        self.counts_ = random.multinomial(present.sum(), present / present.sum(), self.bags)
        self.estimators_ = []
        for counts in self.counts_:
            estimator = self.estimator
            if isinstance(estimator, TreeSettings):
                # Otherwise every bag would try the same features at the same levels.
                estimator = replace(estimator, seed=int(random.integers(2**32)))
            drawn = counts if sample_weight is None else counts * weights
            self.estimators_.append(fitted_copy(estimator, X, y, drawn, random))
        self._layout = inputs.layout_of(X)
        return self

    def decision_function(self, X: Features) -> Array:
        """The mean of the classifiers' scores."""
        X = inputs.matching_features(X, self._layout)
        return np.asarray(np.mean([model.decision_function(X) for model in self.estimators_], 0))

    def predict(self, X: Features) -> Array:
        """The mean of regressors, or the majority of classifiers."""
        X = inputs.matching_features(X, self._layout)
        predictions = np.array([model.predict(X) for model in self.estimators_])
        if not hasattr(self.estimators_[0], "classes_"):
            return np.asarray(predictions.mean(0))
        classes = np.unique(np.concatenate([model.classes_ for model in self.estimators_]))
        return np.asarray(classes[(predictions[..., None] == classes).sum(0).argmax(-1)])
