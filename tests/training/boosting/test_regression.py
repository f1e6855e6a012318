"""Gradient boosting, and the bagging, stacking and cross-validation around it."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from haarcade.errors import UsageError
from haarcade_training.boosting import (
    AdaBoost,
    Bagging,
    GradientBoosting,
    Stacking,
    cross_validate_rounds,
    held_out_predictions,
)
from haarcade_training.boosting.binning import quantise


def test_boosted_stumps_agree_with_scikit_learn(noisy_targets):
    X, y = noisy_targets
    weights = np.random.default_rng(0).random(len(y))
    ours = GradientBoosting(rounds=30, depth=1, shrinkage=0.3, smoothing=0).fit(X, y, weights)
    theirs = GradientBoostingRegressor(n_estimators=30, max_depth=1, learning_rate=0.3)
    assert ours.predict(X) == pytest.approx(theirs.fit(X, y, weights).predict(X), abs=1e-5)


def test_the_step_is_the_lowest_point_along_the_tree(noisy_targets):
    X, y = noisy_targets
    model = GradientBoosting(rounds=1, shrinkage=1, smoothing=50).fit(X, y)
    tree = model.trees_[0].predict(X)
    losses = [np.mean((y - model.base_ - scale * tree) ** 2) for scale in (0.99, 1, 1.01)]
    assert model.steps_[0] > 1
    assert np.argmin(losses) == 1


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_loss_falls_every_round_in_any_units(noisy_targets, unit):
    X, y = noisy_targets
    y = np.c_[y, X[:, 3]] * unit
    model = GradientBoosting(rounds=40, shrinkage=0.3).fit(X, y)
    losses = [((y - predicted) ** 2).sum(1).mean() for predicted in model.staged_predict(X)]
    assert model.losses_ == pytest.approx(losses, rel=1e-6, abs=0)
    assert (np.diff(losses) < 0).all()
    assert losses[-1] < 0.15 * y.var(0).sum()


def test_a_constant_target_is_its_own_prediction(noisy_targets):
    X, _ = noisy_targets
    assert GradientBoosting(rounds=2).fit(X, np.full(len(X), 2)).predict(X) == pytest.approx(2)


def test_bagging_averages_models_fitted_to_bootstrap_counts(noisy_targets):
    X, y = noisy_targets
    X = quantise(X, 1)[0]
    bag = Bagging(GradientBoosting(rounds=5), bags=4).fit(X, y)
    assert (bag.counts_.sum(1) == len(y)).all()
    assert (bag.counts_ == 0).mean() == pytest.approx(1 / np.e, abs=0.03)
    alone = [GradientBoosting(rounds=5).fit(X, y, counts).predict(X) for counts in bag.counts_]
    assert bag.predict(X) == pytest.approx(np.mean(alone, 0))


@pytest.mark.parametrize(
    "unstable", [GradientBoosting(rounds=20, depth=5, shrinkage=1), KNeighborsRegressor(1)]
)
def test_bagging_steadies_an_unstable_model(noisy_targets, unstable):
    X, y = noisy_targets
    bagged, alone = (
        np.mean((model.fit(X[:400], y[:400]).predict(X[400:]) - y[400:]) ** 2)
        for model in (Bagging(unstable), unstable)
    )
    assert bagged < 0.9 * alone


def test_bagged_classifiers_vote(noisy_classes):
    X, y = noisy_classes
    bag = Bagging(AdaBoost("real", rounds=10), bags=5).fit(X, y)
    assert np.array_equal(bag.predict(X), np.sign(sum(m.predict(X) for m in bag.estimators_)))
    assert (np.sign(bag.decision_function(X)) == y).mean() > 0.75


def test_a_blend_agrees_with_scikit_learn(noisy_classes):
    X, y = noisy_classes
    X, weights = X * np.arange(1, 8) + 3, np.random.default_rng(0).random(len(y))
    ours, theirs = Stacking(ridge=5).fit(X, y, weights), Ridge(5).fit(X, y, weights)
    assert ours.weights_ == pytest.approx(theirs.coef_)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    targets = np.c_[y, X[:, 0]]
    assert Stacking(ridge=5).fit(X, targets).predict(X) == pytest.approx(
        Ridge(5).fit(X, targets).predict(X)
    )
    ours = Stacking(logistic=True, ridge=5).fit(X, y, weights)
    theirs = LogisticRegression(C=1 / 5, solver="newton-cholesky", tol=1e-10).fit(X, y, weights)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-6)
    assert np.array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("ridge", [0, 1e-3])
def test_a_logistic_blend_survives_separable_repeated_and_constant_columns(ridge):
    scores = np.linspace(-1e4, 1e4, 100)
    X = np.c_[scores, scores, np.full(100, 0.1)]
    blend = Stacking(logistic=True, ridge=ridge).fit(X, scores > 0)
    assert blend.predict_proba(X)[:, 1] == pytest.approx((scores > 0) * 1.0, abs=0.01)
    assert blend.weights_[0] == pytest.approx(blend.weights_[1])


def test_stacking_on_held_out_predictions_sees_through_a_memoriser(noisy_targets):
    X, y = noisy_targets
    models = KNeighborsRegressor(1), GradientBoosting(rounds=60, shrinkage=0.2)
    held_out = np.transpose([held_out_predictions(model, X, y) for model in models])
    memoriser, booster = Stacking().fit(held_out, y).weights_
    assert memoriser < 0.3 < 0.7 < booster


def test_a_group_is_never_on_both_sides():
    random = np.random.default_rng(0)
    groups = np.arange(200).repeat(2)
    X, y = random.normal(size=(200, 3))[groups], random.integers(0, 2, 200)[groups]
    nearest = KNeighborsClassifier(1)
    assert (held_out_predictions(nearest, X, y) == y).mean() > 0.8
    assert (held_out_predictions(nearest, X, y, groups=groups) == y).mean() < 0.6


def test_cross_validation_stops_before_overfitting(noisy_targets):
    X, _ = noisy_targets
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    choice = cross_validate_rounds(GradientBoosting(rounds=80, shrinkage=0.4), X, y)
    assert 2 < choice.rounds < 50
    assert choice.losses[choice.rounds - 1] == choice.losses.min() < 0.9 * choice.losses[-1]


def test_cross_validation_copes_with_early_stops_and_a_rare_class():
    y = np.arange(50) < 2
    choice = cross_validate_rounds(AdaBoost(rounds=4), y[:, None], y)
    assert (choice.rounds, choice.losses.tolist()) == (1, [0, 0, 0, 0])
    with pytest.raises(UsageError, match="not 51"):
        cross_validate_rounds(AdaBoost(), y[:, None], y, folds=51)
