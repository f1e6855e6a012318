"""The rough rating by tables of sums, against sums over the samples."""

import numpy as np
import pytest

from haarcade.errors import UsageError
from haarcade_training.boosting import AdaBoost, Binned
from haarcade_training.boosting.histograms import EXPONENTIAL
from haarcade_training.boosting.screening import Screen


@pytest.mark.parametrize("samples", [41, 64, 702, 1024, 2051])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_features_come_in_the_order_of_their_gain(samples, is_sorted):
    random = np.random.default_rng(samples)
    # With two codes the cuts lose nothing, and whole weights are not rounded.
    codes = (random.random((60, samples)) < 0.5).astype(np.uint8)
    positive = random.random(samples) < 0.4
    positive = np.sort(positive) if is_sorted else positive
    weights = random.integers(0, 8, samples)
    screen, leaf = Screen(codes, positive, random, 2), np.zeros(samples, np.uint8)
    screen.begin(60, (weights + 1e-6) / (1.6 * samples))

    def loss(is_above, level):
        cells = 2 * (leaf + (is_above << level)) + positive
        sums = np.bincount(cells, weights, 4 << level).reshape(-1, 2)
        return np.sqrt((sums + 1).prod(axis=1)).sum()

    for level in range(4):
        ranked = screen.ranked(leaf, EXPONENTIAL, 1 / (1.6 * samples))
        assert sorted(ranked) == list(range(60))
        # The upper cuts split nothing, which smoothing can make the better choice.
        losses = [min(loss(codes[feature], level), loss(0, level)) for feature in ranked]
        assert np.diff(losses).min() > -0.001
        leaf += codes[level] << level


def test_each_tree_draws_other_features_and_the_heaviest_weights_overflow_nothing():
    random = np.random.default_rng(0)
    positive, leaf = np.arange(5000) < 2500, np.zeros(5000, np.uint8)
    codes = (positive ^ (random.random((96, 5000)) < np.arange(96)[:, None] / 250)).astype(np.uint8)
    screen, seen = Screen(codes, positive, random, 1), set()
    for _ in range(30):
        screen.begin(32, np.ones(5000))
        ranked = screen.ranked(leaf, EXPONENTIAL, 0)
        assert len(set(ranked)) == 32
        assert np.abs(ranked - np.sort(ranked)).max() < 12
        seen.update(ranked)
    assert len(seen) == 96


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
