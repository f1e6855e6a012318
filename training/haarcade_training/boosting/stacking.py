"""Stacking (Wolpert): a linear blend of other models' held-out predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError
from haarcade_training.boosting import inputs

_NEWTON_STEPS = 100
_HALVINGS = 40


@dataclass(kw_only=True, eq=False)
class Stacking:
    """Blends the columns of X as `X @ weights_ + intercept_`.

    It minimises Σ weight·loss + ½·ridge·|weights_|². The loss is half the squared error or, if
    `logistic`, the log loss of two classes, which makes the blend their log-odds.
    """

    logistic: bool = False
    ridge: float = 1e-3

    def __post_init__(self) -> None:
        self._layout: str | None = None

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """`X` is [samples, models]: predictions for samples that the models were not fitted on."""
        if not 0 <= self.ridge < np.inf:
            raise UsageError(f"ridge must be 0 or more, not {self.ridge}")
        X = inputs.checked_numbers(X, "X", (2,)).astype(np.float64)
        if self.logistic:
            self.classes_, y = inputs.two_classes(y)
        y = inputs.checked_numbers(y, "y", (1, 2))
        weights = inputs.checked_weights(X, y, sample_weight)
        # Standard columns keep the equations well conditioned, whatever their units.
        mean, spread = X.mean(0), np.where(np.ptp(X, 0) > 0, X.std(0), 1)
        design = np.c_[(X - mean) / spread, np.ones(len(X))]
        penalty = np.r_[self.ridge / spread**2, 0]
        if self.logistic:
            solution = _fit_log_odds(design, y, weights, penalty)
        else:
            solution = _solve(design, weights, penalty, (design.T * weights) @ y)
        self.weights_: Array = (solution[:-1].T / spread).T
        self.intercept_: Array = solution[-1] - mean @ self.weights_
        self._layout = inputs.layout_of(X)
        return self

    def decision_function(self, X: Array) -> Array:
        checked = np.asarray(inputs.matching_features(X, self._layout))
        return np.asarray(checked @ self.weights_ + self.intercept_)

    def predict(self, X: Array) -> Array:
        blend = self.decision_function(X)
        return self.classes_.take(blend > 0) if self.logistic else blend

    def predict_proba(self, X: Array) -> Array:
        """[samples, 2]: the probabilities of `classes_`."""
        if not self.logistic:
            raise UsageError("only a blend with logistic=True gives probabilities")
        log_odds = self.decision_function(X)
        return _sigmoid(np.c_[-log_odds, log_odds])


def _sigmoid(log_odds: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def _solve(design: Array, weights: Array, penalty: Array, right_side: Array) -> Array:
    """Solve the weighted normal equations. Columns that repeat each other share their weight."""
    matrix = (design.T * weights) @ design + np.diag(penalty)
    scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    solution = np.linalg.lstsq(matrix / np.outer(scale, scale), (right_side.T / scale).T)[0]
    return np.asarray((solution.T / scale).T)


def _fit_log_odds(design: Array, positive: Array, weights: Array, penalty: Array) -> Array:
    """Newton's method, halving any step that does not lower the loss."""
    signs = np.where(positive, 1, -1)

    def loss(solution: Array) -> float:
        fit = weights @ np.logaddexp(0, -signs * (design @ solution))
        return float(fit + penalty @ solution**2 / 2)

    solution = np.zeros(design.shape[1])
    lowest = loss(solution)
    for _ in range(_NEWTON_STEPS):
        chance = _sigmoid(design @ solution)
        downhill = design.T @ (weights * (positive - chance)) - penalty * solution
        step = _solve(design, weights * chance * (1 - chance), penalty, downhill)
        if step @ downhill < 1e-14 * weights.sum():
            break
        for _ in range(_HALVINGS):
            if (reached := loss(solution + step)) < lowest:
                solution, lowest = solution + step, reached
                break
            step /= 2
        else:
            break
    return solution
