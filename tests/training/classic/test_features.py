import numpy as np
import pytest

from haarcade_training.classic.features import draw_features
from haarcade_training.classic.responses import BINS, feature_codes, feature_values, inverse_norms


def mask_of(split, width, height):
    """Each pixel's weight in a feature, on a canvas with a margin of one window all round."""
    row, column = np.mgrid[-height : 2 * height, -width : 2 * width]
    mask = np.zeros(row.shape)
    for x, y, w, h, weight in split.rectangles:
        along, down = column - x, row - y
        if split.tilted:
            along, down = (down + along + 1) // 2, (down - along - 1) // 2
        mask += weight * ((along >= 0) & (along < w) & (down >= 0) & (down < h))
    return mask


@pytest.mark.parametrize("window", [(24, 24), (17, 6), (7, 12)])
def test_values_are_normalised_sums_of_pixels(window):
    random, (width, height) = np.random.default_rng(0), window
    windows = random.integers(0, 256, (300, height, width), dtype=np.uint8)
    features = draw_features(window, "all", 200, random)
    inner = windows[:, 1:-1, 1:-1]
    norms = inner[0].size * inner.std((1, 2))
    assert 0 < features.tilted.mean() < 1
    for feature, values in enumerate(feature_values(features, windows, 2)):
        mask = mask_of(features.split(feature, 0), width, height)
        inside = mask[height : 2 * height, width : 2 * width]
        assert np.abs(inside).sum() == np.abs(mask).sum() > 0
        assert inside.sum() == 0
        np.testing.assert_allclose(values, (windows * inside).sum((1, 2)) / norms, atol=1e-6)


def test_every_basic_feature_can_be_drawn():
    features = draw_features((6, 6), "basic", 30_000, np.random.default_rng(0))
    # Along six pixels, one, two and three cells fit in 21, 9 and 5 ways.
    assert len(np.unique(features.rectangles, axis=0)) == 2 * 21 * 9 + 2 * 21 * 5 + 9 * 9


def test_a_code_threshold_has_an_equal_value_threshold():
    random = np.random.default_rng(0)
    windows = random.integers(0, 256, (700, 10, 12), dtype=np.uint8)
    features = draw_features((12, 10), "core", 50, random)
    binned, ranges = feature_codes(features, windows, 2)
    for feature, values in enumerate(feature_values(features, windows)):
        code = random.integers(BINS - 1)
        above = values >= ranges.value_above(feature, code)
        assert np.array_equal(binned.codes[feature] > code, above)


def test_flat_windows_are_marked():
    stripes = np.indices((8, 8))[0] % 2
    windows = np.array([stripes * 0, stripes * 19, stripes * 21], np.uint8)
    assert (inverse_norms(windows) > 0).tolist() == [False, False, True]
