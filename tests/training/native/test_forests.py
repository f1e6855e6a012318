import numpy as np
import pytest

from haarcade.native.kernels.window import Window
from haarcade.native.model import Forest
from haarcade_training.boosting import Tree
from haarcade_training.native.features import draw_features, measure
from haarcade_training.native.forests import Examples, Forester
from native_reference import leaves_reached, textured

WINDOW = Window(8, 7, 12, 1, 1)
SHAPE = (16, 18)


def as_patches(images):
    return np.array(images).reshape(len(images), -1).view(np.uint16)


def forester(variant="real", threads=1):
    random = np.random.default_rng(0)
    return Forester(WINDOW, variant, random, threads, lambda _: None, group=16, features=200)


def spots(random, count):
    """Noisy patches with a bright square, and where it is."""
    images = random.integers(0, 90, (count, *SHAPE), np.uint8)
    places = random.integers(2, 10, (count, 2))
    for image, (x, y) in zip(images, places, strict=True):
        image[y : y + 4, x : x + 4] += 150
    return as_patches(images), places


@pytest.mark.parametrize("front", [False, True])
def test_a_stored_tree_splits_as_the_training_table_did(front):
    random = np.random.default_rng(0)
    images = [textured(random, *SHAPE) for _ in range(64)]
    features = draw_features(WINDOW, 100, np.zeros((0, 9), np.int16), front, random)
    measured = measure(as_patches(images), np.arange(64), WINDOW, features, 1)
    trees = [
        Tree(rows, random.integers(31, size=5), np.arange(32))
        for rows in np.split(np.arange(100), 20)
    ]
    one = np.ones(1, np.float32)
    leaves = np.tile(np.arange(32, dtype=np.int16), (20, 1, 1))
    forest = Forest(np.array([measured.features_of(tree) for tree in trees]), leaves, one, one)
    forest.check_fit(WINDOW, 1)
    stored = np.array([leaves_reached(image, WINDOW, forest)[:, 0] for image in images])
    trained = np.array([tree.predict(measured.table) for tree in trees]).T
    # The table is measured in floating point, so a value on a bin's edge may fall either way.
    assert (stored == trained).mean() > 0.99


@pytest.mark.parametrize("variant", ["discrete", "real", "gentle"])
def test_a_classifier_learns_and_its_error_stays_under_the_bound(variant):
    patches, places = spots(np.random.default_rng(0), 3000)
    signs = np.where(places[:, 0] > places[:, 1], 1, -1)
    grower = forester(variant)
    forest = grower.classifier(Examples(patches, np.arange(2000), signs[:2000]), 48)
    scores = grower.predict(patches, np.arange(2000, 3000), [forest])[:, 0]
    assert (np.sign(scores) == signs[2000:]).mean() > 0.97
    assert (np.array(grower.errors) <= grower.bounds).all()


def test_trees_that_do_not_help_held_out_patches_are_dropped():
    random = np.random.default_rng(0)
    patches, places = spots(random, 2000)
    signs = np.where(places[:, 0] > places[:, 1], 1, -1)
    signs[1000:] = random.choice([1, -1], 1000)
    training, held_out = (
        Examples(patches, rows, signs[rows]) for rows in np.split(np.arange(2000), 2)
    )
    grower = forester()
    kept = len(grower.classifier(training, 800, held_out).features)
    assert kept < len(grower.errors) < 800


@pytest.mark.parametrize("bags", [1, 2])
def test_a_regressor_learns_and_passes_over_unknown_targets(bags):
    patches, places = spots(np.random.default_rng(0), 3000)
    targets = places[:2000].astype(float)
    targets[::7] = np.nan
    forests = [
        forester(threads=n).regressor(patches, targets, np.ones(2), 64, bags) for n in (1, 3)
    ]
    np.testing.assert_array_equal(forests[0].leaves, forests[1].leaves)
    predicted = forester().predict(patches, np.arange(2000, 3000), forests[:1])
    assert np.abs(predicted - places[2000:]).mean() < 0.3
