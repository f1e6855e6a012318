"""Base learners from elsewhere: anything with scikit-learn's `fit` and `predict`."""

import copy
import inspect
from typing import Any

import numpy as np

from haarcade.arrays import Array
from haarcade_training.boosting.binning import Features


def fitted_copy(
    learner: Any, X: Features, y: Array, weights: Array, random: np.random.Generator
) -> Any:
    """Fit a copy of `learner` to weighted samples, by resampling if it takes no weights."""
    learner = copy.deepcopy(learner)
    if "sample_weight" in inspect.signature(learner.fit).parameters:
        learner.fit(X, y, sample_weight=weights)
        return learner
    if weights.dtype.kind == "i":
        rows = np.repeat(np.arange(len(y)), weights)
    else:
        rows = random.choice(len(y), len(y), p=weights / weights.sum())
    learner.fit(X[rows], y[rows])
    return learner
