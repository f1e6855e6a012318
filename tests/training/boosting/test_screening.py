"""The rough rating by counts of bits, against sums over the samples."""

import numpy as np
import pytest

from haarcade.errors import UsageError
from haarcade_training.boosting import AdaBoost, Binned
from haarcade_training.boosting.histograms import EXPONENTIAL
from haarcade_training.boosting.screening import Screen


@pytest.mark.parametrize("samples", [40, 64, 700, 1024])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_features_come_in_the_order_of_their_gain(samples, is_sorted):
    random = np.random.default_rng(samples)
    # With two codes the cuts lose nothing, and whole weights are not rounded.
    codes = (random.random((60, samples)) < 0.5).astype(np.uint8)
    positive = random.random(samples) < 0.4
    positive = np.sort(positive) if is_sorted else positive
    weights, features = random.integers(0, 8, samples), np.arange(5, 55)
    screen, leaf = Screen(codes, positive, 2), np.zeros(samples, int)
    screen.begin(features, (weights + 1e-6) / (1.6 * samples), random)

    def loss(is_above, level):
        cells = 2 * (leaf + (is_above << level)) + positive
        sums = np.bincount(cells, weights, 4 << level).reshape(-1, 2)
        return np.sqrt((sums + 1).prod(axis=1)).sum()

    for level in range(4):
        ranked = screen.ranked(EXPONENTIAL, 1 / (1.6 * samples))
        assert sorted(ranked) == list(features)
        # The upper cuts split nothing, which smoothing can make the better choice.
        losses = [min(loss(codes[feature], level), loss(0, level)) for feature in ranked]
        assert np.diff(losses).min() > -0.001
        screen.split(codes[level] > 0)
        leaf += codes[level] << level


@pytest.mark.parametrize("variant", ["discrete", "real", "gentle"])
def test_a_screened_tree_finds_the_few_features_that_matter(variant):
    random = np.random.default_rng(0)
    X = Binned(random.integers(0, 32, (900, 20_000), dtype=np.uint8), 32)
    y = (X.codes[700] > 9) & ((X.codes[3] > 20) | (X.codes[410] < 12))

    def tree(**settings):
        return AdaBoost(variant, rounds=1, depth=3, features_per_level=2, **settings).fit(X, y)

    assert tree().errors_[0] > 0.2
    for threads in 1, 3:
        found = tree(screened=1000, threads=threads).trees_[0]
        assert dict(zip(found.features, found.thresholds, strict=True)) == {700: 9, 3: 20, 410: 11}


def test_screening_needs_a_number_of_features_to_pass_on():
    with pytest.raises(UsageError, match="features_per_level"):
        AdaBoost(screened=10).fit(np.eye(2), [0, 1])
