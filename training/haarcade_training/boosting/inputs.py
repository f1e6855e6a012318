"""Checking what `fit` and `predict` are given."""

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import UsageError
from haarcade_training.boosting.binning import Binned, Features, as_table


def checked_numbers(values: Array, name: str, dimensions: tuple[int, ...]) -> Array:
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise UsageError(f"{name} must hold numbers, not {values.dtype}")
    if values.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise UsageError(f"{name} must have {wanted} dimensions, not the shape {values.shape}")
    if not np.isfinite(values).all():
        raise UsageError(f"{name} holds NaN or infinity")
    return values


def checked_features(X: Features) -> Features:
    return X if isinstance(X, Binned) else checked_numbers(X, "X", (2,))


def checked_weights(X: Features, y: Array, sample_weight: Array | None) -> Array:
    """Check that the arguments of `fit` describe the same samples, and return their weights."""
    samples, features = as_table(X).shape
    if not samples or not features:
        raise UsageError(f"X has {samples} samples of {features} features: nothing to fit")
    if len(y) != samples:
        raise UsageError(f"X has {samples} samples, but y has {len(y)}")
    if sample_weight is None:
        return np.ones(samples)
    weights = checked_numbers(sample_weight, "sample_weight", (1,)).astype(np.float64)
    if len(weights) != samples:
        raise UsageError(f"X has {samples} samples, but sample_weight has {len(weights)}")
    if weights.min() < 0 or not weights.any():
        raise UsageError("sample_weight must not be negative, nor all zero")
    return weights


def two_classes(y: Array) -> tuple[Array, Array]:
    """Return the two labels in order, and a mask of the samples that have the second."""
    y = np.asarray(y)
    if y.ndim != 1:
        raise UsageError(f"y must have one label for each sample, not the shape {y.shape}")
    classes = np.unique(y)
    if len(classes) != 2 or (classes != classes).any():
        raise UsageError(f"y must hold two classes, not {classes[:5].tolist()}")
    return classes, y == classes[1]


def layout_of(X: Features) -> str:
    """What must stay the same between `fit` and `predict`, in words."""
    kind = f"in {X.bins} bins" if isinstance(X, Binned) else "in a plain array"
    return f"{as_table(X).shape[1]} features {kind}"


def matching_features(X: Features, fitted_layout: str | None) -> Features:
    if fitted_layout is None:
        raise UsageError("the model is not fitted yet: call fit first")
    X = checked_features(X)
    if layout_of(X) != fitted_layout:
        raise UsageError(f"the model was fitted on {fitted_layout}, but X has {layout_of(X)}")
    return X
