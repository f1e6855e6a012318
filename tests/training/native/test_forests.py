from dataclasses import replace

import numpy as np
import pytest

from haarcade.native.kernels.window import Window
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import FEATURE, Forest
from haarcade_training.boosting import Tree
from haarcade_training.native.features import draw_features, measure, rectangle_count
from haarcade_training.native.forests import ForestGrower
from haarcade_training.native.kernels import predict_patches
from haarcade_training.native.recipe import Growth, Refit
from haarcade_training.native.refit import HUBER, LOGISTIC, SOFTMAX, Task, refit
from native_reference import leaves_reached, pack, textured, unpack

WINDOW = Window(8, 7, 12, 1, 1, 64, 32)
SHAPE = (16, 18)
GROWTH = Growth(group=16, features=200)
TRAINING, UNSEEN = np.arange(2000), np.arange(2000, 3000)


def grower(threads=1, rectangles=10_000):
    return ForestGrower(WINDOW, GROWTH, rectangles, np.random.default_rng(0), threads, lambda: None)


def predict(patches, rows, forest):
    return predict_patches(patches, rows, lay_out_forests(WINDOW, [forest]))


@pytest.fixture(scope="module")
def spots():
    """Noisy patches with a bright square, and where it is."""
    random = np.random.default_rng(0)
    images = random.integers(0, 90, (3000, *SHAPE), np.uint8)
    places = random.integers(2, 10, (3000, 2))
    for image, (x, y) in zip(images, places, strict=True):
        image[y : y + 4, x : x + 4] += 150
    return np.array([pack(image, np.full((7, 8, 2), 128), WINDOW) for image in images]), places


def which_side(spots):
    patches, places = spots
    truth = places[:, :1] > places[:, 1:]
    return Task(patches, TRAINING, truth[TRAINING].astype(np.float32), LOGISTIC), truth


def test_a_stored_tree_splits_as_the_training_table_did():
    random = np.random.default_rng(0)
    colours = random.integers(90, 170, (64, 7, 8, 2))
    patches = np.array([pack(textured(random, *SHAPE), colour, WINDOW) for colour in colours])
    features = draw_features(WINDOW, replace(GROWTH, features=100), np.zeros(0, FEATURE), random)
    measured = measure(patches, np.arange(64), WINDOW, features, 1)
    trees = [
        Tree(rows, random.integers(31, size=5), np.arange(32))
        for rows in np.split(np.arange(100), 20)
    ]
    one = np.ones(1, np.float32)
    leaves = np.tile(np.arange(32, dtype=np.int16), (20, 1, 1))
    forest = Forest(np.array([measured.features_of(tree) for tree in trees]), leaves, one, one)
    forest.check_fit(WINDOW, 1)
    stored = [leaves_reached(*unpack(patch, WINDOW), WINDOW, forest)[:, 0] for patch in patches]
    trained = np.array([tree.predict(measured.table) for tree in trees]).T
    # The table is measured in floating point, so a value on a bin's edge may fall either way.
    assert (stored == trained).mean() > 0.99


@pytest.mark.parametrize("variant", ["discrete", "real", "gentle"])
def test_a_classifier_learns_and_its_history_is_that_of_the_stored_forest(spots, variant):
    task, truth = which_side(spots)
    forest, history = grower().classifier(task, 48, variant)
    assert ((predict(task.patches, UNSEEN, forest) > 0) == truth[UNSEEN]).mean() > 0.97
    margins = np.where(task.targets, 1, -1) * predict(task.patches, TRAINING, forest)
    loss = np.mean([np.exp(-margins[task.targets == kind]).mean() for kind in (0, 1)])
    assert len(history.bounds) == 48 and history.bounds[-1] < history.bounds[0] / 2
    assert history.bounds[-1] == pytest.approx(loss, rel=0.05)


def test_new_features_are_of_the_proven_kinds_and_near_the_proven_places():
    window, random = Window(30, 30, 40, 1, 1, 64, 32), np.random.default_rng(0)
    proven = np.zeros(2, FEATURE)
    proven["channel"], proven["columns"], proven["rows"] = [[0, 0], [2, 3]], [1, 3], [2, 3]
    proven["x"], proven["y"] = [[4, 5], [24, 24]], [[5, 5], [20, 22]]

    def offspring(nudged, transplanted):
        growth = replace(GROWTH, nudged=nudged, transplanted=transplanted)
        features = draw_features(window, growth, proven, random)
        assert set(features["columns"]) == {1, 3}
        return features["x"][features["columns"] == 1, 0]

    assert abs(offspring(1, 0) - 4).max() == 2
    moved = offspring(0, 1)
    assert np.minimum(abs(moved - 4), abs(moved - 25)).max() < 6
    assert 0.3 < (moved > 15).mean() < 0.7


def test_a_forest_keeps_near_its_budget_of_rectangles(spots):
    forests = [
        grower(1, most).classifier(which_side(spots)[0], 160, "real")[0] for most in (100, 9999)
    ]
    tight, free = (rectangle_count(forest.features.ravel(), WINDOW) for forest in forests)
    assert tight < 150 < free


def test_refitting_learns_the_leaves_from_nothing_on_any_number_of_threads(spots):
    task, truth = which_side(spots)
    forest = grower().classifier(task, 32, "real")[0]
    opposite = task._replace(targets=1 - task.targets)
    one, three = (
        refit(forest, WINDOW, opposite, Refit(4, 1, 0), np.random.default_rng(0), threads)
        for threads in (1, 3)
    )
    np.testing.assert_array_equal(one.leaves, three.leaves)
    assert ((predict(task.patches, UNSEEN, one) < 0) == truth[UNSEEN]).mean() > 0.96


def test_a_regressor_uses_every_target_that_is_known(spots):
    patches, places = spots
    standard = ((places - 5.5) / 2.3).astype(np.float32)
    targets = standard[TRAINING]
    targets[::2, 0] = targets[1::2, 1] = np.nan  # No row is whole.
    task = Task(patches, TRAINING, targets, HUBER)
    grown = grower().regressor(task, 64, np.ones(2, np.float32))
    fitted = refit(grown, WINDOW, task, Refit(8, 0.3, 1), np.random.default_rng(0), 1)
    before, after = (
        np.abs(predict(patches, UNSEEN, f) - standard[UNSEEN]) for f in (grown, fitted)
    )
    assert after.mean() < before.mean() < np.abs(standard).mean() / 3


def test_a_regressor_heeds_far_targets_only_within_its_reach(spots):
    targets = np.random.default_rng(0).normal(0, 0.3, (2000, 1)).astype(np.float32)
    targets[::5] += 5

    def mean_output(reach):
        task = Task(spots[0], TRAINING, targets, HUBER, reach=reach)
        forest = grower().regressor(task, 16, np.ones(1, np.float32))
        forest = refit(forest, WINDOW, task, Refit(8, 0.1, 1), np.random.default_rng(0), 1)
        return predict(spots[0], UNSEEN, forest).mean()

    assert mean_output(1) < 0.35
    assert mean_output(20) == pytest.approx(1, abs=0.15)


def test_classes_are_told_apart(spots):
    patches, places = spots
    classes = (places > 5) @ [1, 2]
    task = Task(patches, TRAINING, np.eye(4, dtype=np.float32)[classes[TRAINING]], SOFTMAX)
    forest = grower().regressor(task, 32, np.ones(4, np.float32))
    forest = refit(forest, WINDOW, task, Refit(3, 1, 0), np.random.default_rng(0), 1)
    assert (predict(patches, UNSEEN, forest).argmax(axis=1) == classes[UNSEEN]).mean() > 0.95
