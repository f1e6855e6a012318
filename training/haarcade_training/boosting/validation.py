"""Cross-validation: choosing the number of rounds, and predictions to stack on."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError
from haarcade_training.boosting import inputs
from haarcade_training.boosting.adaboost import AdaBoost
from haarcade_training.boosting.binning import Features
from haarcade_training.boosting.gradient import GradientBoosting


class RoundsChoice(NamedTuple):
    rounds: int
    """The fewest rounds with the lowest held-out loss."""
    losses: Array
    """After each round: the share of samples misclassified, or the mean squared error."""


def cross_validate_rounds(
    estimator: AdaBoost | GradientBoosting,
    X: Features,
    y: Array,
    *,
    folds: int = 5,
    groups: Array | None = None,
    seed: int = 0,
) -> RoundsChoice:
    """Try up to `estimator.rounds`. Samples of one group always share a fold."""
    X, y = inputs.checked_features(X), np.asarray(y)
    losses = np.zeros(estimator.rounds)
    for model, held_out in _fitted_folds(estimator, X, y, folds, groups, seed):
        truth = y[held_out]
        stages = model.staged_predict(X[held_out])
        # A model that stopped early keeps its last prediction for the rounds that remain.
        predicted = model.predict(X[held_out])
        for index in range(estimator.rounds):
            predicted = next(stages, predicted)
            misses = predicted != truth if isinstance(model, AdaBoost) else predicted - truth
            losses[index] += np.square(misses).sum() / len(y)
    return RoundsChoice(int(losses.argmin()) + 1, losses)


def held_out_predictions(
    estimator: Any,
    X: Features,
    y: Array,
    *,
    folds: int = 5,
    groups: Array | None = None,
    seed: int = 0,
    method: str = "predict",
) -> Array:
    """Call `method` for each sample on a copy of `estimator` that was fitted without its group."""
    X, y = inputs.checked_features(X), np.asarray(y)
    rows, parts = [], []
    for model, held_out in _fitted_folds(estimator, X, y, folds, groups, seed):
        rows.append(np.flatnonzero(held_out))
        parts.append(getattr(model, method)(X[held_out]))
    return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(rows))])


def _fitted_folds(
    estimator: Any, X: Features, y: Array, folds: int, groups: Array | None, seed: int
) -> Iterator[tuple[Any, Array]]:
    inputs.checked_weights(X, y, None)
    groups = np.arange(len(y)) if groups is None else np.asarray(groups)
    if groups.shape != (len(y),):
        raise UsageError(f"X has {len(y)} samples, but groups has the shape {groups.shape}")
    _, firsts, group = np.unique(groups, return_index=True, return_inverse=True)
    if not 2 <= folds <= len(firsts):
        raise UsageError(f"folds must be from 2 to the {len(firsts)} groups, not {folds}")
    order = np.random.default_rng(seed).permutation(len(firsts))
    if y.ndim == 1:
        # Dealing the groups out in order of label gives each fold its share of a rare class.
        order = order[np.argsort(y[firsts[order]], kind="stable")]
    fold_of_sample = (np.argsort(order) % folds)[group]
    for fold in range(folds):
        held_out = fold_of_sample == fold
        model = copy.deepcopy(estimator)
        model.fit(X[~held_out], y[~held_out])
        yield model, held_out
