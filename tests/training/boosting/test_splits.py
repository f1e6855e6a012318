"""The histogram search against trying every split directly."""

import numpy as np
import pytest

from haarcade.errors import UsageError
from haarcade_training.boosting import AdaBoost, Binned, GradientBoosting
from haarcade_training.boosting.binning import quantise


def random_problem(seed):
    random = np.random.default_rng(seed)
    bins, samples = int(random.choice([2, 5, 32])), int(random.integers(20, 200))
    codes = random.integers(0, bins, (random.integers(1, 10), samples), dtype=np.uint8)
    weights = random.random(samples) * (random.random(samples) > 0.2)
    return random, Binned(codes, bins), weights / weights.sum()


def assert_each_level_is_best(tree, X, loss):
    leaf = np.zeros(len(X), int)
    for level, (feature, threshold) in enumerate(zip(tree.features, tree.thresholds, strict=True)):
        best = min(
            loss(leaf + ((row > code) << level), level)
            for row in X.codes
            for code in range(X.bins - 1)
        )
        leaf += (X.codes[feature] > threshold) << level
        assert loss(leaf, level) == pytest.approx(best, abs=1e-5)
    assert np.array_equal(leaf, tree.apply(X))


@pytest.mark.parametrize("variant", ["discrete", "real", "gentle"])
@pytest.mark.parametrize("seed", range(8))
def test_class_splits_are_the_best(variant, seed):
    random, X, weights = random_problem(seed)
    y, depth, smoothing = random.random(len(X)) < 0.4, seed % 3 + 1, 1 / len(X)

    def loss(leaf, level):
        minus, plus = (np.bincount(leaf, weights * (y == c), 2 << level) for c in (0, 1))
        if variant == "real":
            return np.sqrt((plus + smoothing) * (minus + smoothing)).sum()
        if variant == "discrete" and level == depth - 1:
            return np.minimum(plus, minus).sum()
        return -((plus - minus) ** 2 / (plus + minus + 2 * smoothing)).sum()

    model = AdaBoost(variant, rounds=1, depth=depth).fit(X, y, weights)
    assert_each_level_is_best(model.trees_[0], X, loss)


@pytest.mark.parametrize("outputs", [1, 3, 15, 16, 31])
@pytest.mark.parametrize("seed", range(3))
def test_regression_splits_are_the_best(outputs, seed):
    random, X, weights = random_problem(seed)
    y = random.normal(size=(len(X), outputs))
    residuals = y - weights @ y

    def loss(leaf, level):
        inside = (leaf == np.arange(2 << level)[:, None]) * weights
        return -(((inside @ residuals) ** 2).sum(1) / (inside.sum(1) + 1 / len(X))).sum()

    model = GradientBoosting(rounds=1, depth=3).fit(X, y, weights)
    assert_each_level_is_best(model.trees_[0], X, loss)


@pytest.mark.parametrize("kind", [AdaBoost, GradientBoosting])
def test_the_seed_decides_the_model_and_the_threads_do_not(kind):
    random = np.random.default_rng(0)
    X = Binned(random.integers(0, 256, (301, 4000), dtype=np.uint8), 256)
    y = X.codes[:40].sum(0) > 40 * 127

    def leaves(**settings):
        model = kind(rounds=4, depth=2, features_per_level=203, **settings).fit(X, y)
        return np.array([tree.leaves for tree in model.trees_])

    assert np.array_equal(leaves(threads=1), leaves(threads=3))
    assert not np.array_equal(leaves(seed=0), leaves(seed=1))


def test_a_threshold_lies_in_the_middle_of_a_gap():
    X = Binned(np.array([[0, 3, 14, 20]], np.uint8), 32)
    assert AdaBoost().fit(X, [0, 0, 1, 1]).trees_[0].thresholds == [8]


def test_an_empty_leaf_is_zero():
    X = Binned(np.array([[0, 0, 1, 1]], np.uint8), 2)
    for model in AdaBoost("real", depth=2), AdaBoost("gentle", depth=2), GradientBoosting(depth=2):
        assert model.fit(X, [0, 0, 1, 1]).trees_[0].leaves[1:3].tolist() == [0, 0]


def test_codes_and_edges_agree():
    random = np.random.default_rng(0)
    neighbours = np.where(random.random(3000) < 0.5, np.nextafter(1, 0), 1)
    spiked = np.minimum(random.normal(size=3000), 0)
    table = np.c_[random.normal(size=3000), random.integers(0, 256, 3000), neighbours, spiked]
    binned, edges = quantise(table, 2)
    for column, codes, column_edges in zip(table.T, binned.codes, edges, strict=True):
        assert np.array_equal(codes, (column[:, None] > column_edges).sum(1))
    assert np.bincount(binned.codes[0]).max() <= 12
    assert np.array_equal(binned.codes[1], table[:, 1])


@pytest.mark.parametrize(
    ("codes", "bins", "message"),
    [
        (np.zeros((2, 3)), 4, "uint8"),
        (np.zeros((2, 3), np.uint8).T, 4, "C-contiguous"),
        (np.full((2, 3), 4, np.uint8), 4, "one is 4"),
        (np.zeros((2, 3), np.uint8), 300, "not 300"),
    ],
)
def test_bad_codes_are_refused(codes, bins, message):
    with pytest.raises(UsageError, match=message):
        Binned(codes, bins)
