import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from haarcade.errors import UsageError
from haarcade_training.boosting import AdaBoost, Binned

VARIANTS = ["discrete", "real", "gentle"]


@pytest.mark.parametrize("depth", [1, 3])
def test_each_round_follows_the_equations(noisy_classes, depth):
    X, y = noisy_classes
    model = AdaBoost(rounds=30, depth=depth)
    weights = np.full(len(y), 1 / len(y))
    for _ in model.staged_fit(X, y):
        votes = np.sign(model.trees_[-1].predict(X))
        error = weights[votes != y].sum()
        alpha = 0.5 * np.log((1 - error) / error)
        weights = weights * np.exp(-alpha * y * votes)
        weights /= weights.sum()
        assert model.learner_errors_[-1] == pytest.approx(error)
        assert model.trees_[-1].predict(X) == pytest.approx(alpha * votes)
        assert model.weights_ == pytest.approx(weights)
        assert model.weights_[votes != y].sum() == pytest.approx(0.5, abs=1e-12)
    assert len(model.trees_) == 30


def test_the_bound_is_the_product_over_rounds(noisy_classes):
    model = AdaBoost(rounds=50).fit(*noisy_classes)
    errors = np.array(model.learner_errors_)
    assert model.bounds_ == pytest.approx(np.cumprod(2 * np.sqrt(errors * (1 - errors))))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("settings", [{}, {"depth": 3, "shrinkage": 0.5, "trim": 0.05}])
def test_the_error_stays_below_the_mean_exponential_loss(noisy_classes, variant, settings):
    X, y = noisy_classes
    model = AdaBoost(variant, rounds=50, **settings).fit(X, y)
    losses = [np.exp(-y * scores).mean() for scores in model.staged_decision_function(X)]
    errors = [(predicted != y).mean() for predicted in model.staged_predict(X)]
    assert model.bounds_ == pytest.approx(losses)
    assert model.errors_ == pytest.approx(errors)
    assert np.less_equal(errors, losses).all()
    assert errors[-1] < 0.8 * errors[0]
    assert (model.predict(X) != y).mean() == errors[-1]


def test_discrete_agrees_with_scikit_learn(noisy_classes):
    X, y = noisy_classes
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)
    ours = AdaBoost(rounds=40, learner=stump).fit(X, y)
    theirs = AdaBoostClassifier(stump, n_estimators=40).fit(X, y)
    # For two classes, SAMME's weights are twice α.
    assert ours.alphas_ == pytest.approx(theirs.estimator_weights_ / 2)
    assert ours.learner_errors_ == pytest.approx(theirs.estimator_errors_)
    assert np.array_equal(ours.predict(X), theirs.predict(X))


def test_gentle_stumps_agree_with_scikit_learns_regression_stumps(noisy_classes):
    X, y = noisy_classes
    ours = AdaBoost("gentle", rounds=20, smoothing=0).fit(X, y)
    theirs = AdaBoost("gentle", rounds=20, learner=DecisionTreeRegressor(max_depth=1)).fit(X, y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)


def test_real_leaves_are_half_the_log_odds():
    X, y = np.repeat([[0], [1]], 4, axis=0), np.array([0, 0, 0, 1, 1, 1, 1, 0])
    for learner in None, DecisionTreeClassifier():
        model = AdaBoost("real", rounds=1, smoothing=0, learner=learner).fit(X, y)
        assert model.decision_function([[0], [1]]) == pytest.approx(np.log([1 / 3, 3]) / 2)


def test_it_stops_when_no_learner_beats_chance():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    model = AdaBoost().fit(X, y)
    assert model.trees_ == []
    assert model.decision_function(X).tolist() == [0, 0, 0, 0]
    assert np.array_equal(AdaBoost(depth=2).fit(np.r_[X, X[:1]], np.r_[y, 0]).predict(X), y)


def test_a_perfect_learner_ends_training_and_decides(noisy_classes):
    X, y = noisy_classes
    X = np.c_[X, y]
    model = AdaBoost(rounds=500, features_per_level=1, seed=1).fit(X, y)
    assert 1 < len(model.trees_) < 500
    assert model.learner_errors_[-1] == 0
    assert np.isfinite(model.decision_function(X)).all()
    assert np.array_equal(model.predict(X), y)


def test_a_learner_without_weights_is_boosted_by_resampling(noisy_classes):
    class Recording(NearestCentroid):
        def fit(self, X, y):
            self.rows = X[:, -1] * 1e6
            return super().fit(X, y)

    X, y = noisy_classes
    X = np.c_[X, np.arange(len(y)) / 1e6]
    model = AdaBoost(rounds=2, learner=Recording()).fit(X, y)
    missed = model.learners_[0].predict(X) != y
    assert missed.mean() < 0.35
    assert missed[model.learners_[1].rows.round().astype(int)].mean() == pytest.approx(
        0.5, abs=0.06
    )


def test_balancing_finds_a_rare_class():
    random = np.random.default_rng(0)
    y = np.where(np.arange(1000) < 30, "rare", "common")
    X = random.normal(size=(1000, 1)) + (y == "rare")[:, None]
    recalls = [
        (AdaBoost(rounds=5, balance=balance).fit(X, y).predict(X[:30]) == "rare").mean()
        for balance in (False, True)
    ]
    assert recalls[0] < 0.2 < 0.6 < recalls[1]


def test_whole_weights_equal_repeated_samples(noisy_classes):
    X, y = noisy_classes
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    settings = {"variant": "gentle", "rounds": 10, "smoothing": 0}
    weighted = AdaBoost(**settings).fit(X, y, counts)
    repeated = AdaBoost(**settings).fit(X.repeat(counts, 0), y.repeat(counts))
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"variant": "logit"}, {}, "not 'logit'"),
        ({"depth": 9}, {}, "not 9"),
        ({"rounds": 0}, {}, "not 0"),
        ({"variant": "real", "learner": DecisionTreeRegressor()}, {}, "predict_proba"),
        ({}, {"X": [[1.0], [np.nan], [2.0]]}, "NaN"),
        ({}, {"X": [1, 2, 3]}, "2 dimensions"),
        ({}, {"y": [0, 1]}, "3 samples, but y has 2"),
        ({}, {"y": [0, 1, 2]}, "two classes"),
        ({}, {"sample_weight": [1, -1, 1]}, "negative"),
    ],
)
def test_bad_arguments_are_named(settings, arguments, message):
    with pytest.raises(UsageError, match=message):
        AdaBoost(**settings).fit(**{"X": [[1], [2], [3]], "y": [0, 1, 1], **arguments})


def test_predict_needs_the_kind_of_features_that_fit_had(noisy_classes):
    X, y = noisy_classes
    with pytest.raises(UsageError, match="call fit first"):
        AdaBoost().predict(X)
    model = AdaBoost(rounds=1).fit(X, y)
    for other in X[:, :3], Binned(np.zeros((7, 2), np.uint8), 4):
        with pytest.raises(UsageError, match="fitted on 7 features in a plain array"):
            model.predict(other)
