import numpy as np
import pytest


@pytest.fixture
def noisy_classes():
    """Two overlapping classes. Each feature has few enough values for binning to lose nothing."""
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 7)).round(1)
    y = np.where(X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] ** 2 + random.normal(size=600) > 1, 1, -1)
    return X, y


@pytest.fixture
def noisy_targets():
    random = np.random.default_rng(1)
    X = random.uniform(-2, 2, (600, 5)).round(1)
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(0, 0.5, 600)
