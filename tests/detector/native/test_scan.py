import numpy as np
import pytest

from haarcade.native.kernels.scan import scan_tiles
from haarcade.native.kernels.tile import TILE_COLUMNS
from haarcade.native.layout import lay_out_front
from native_reference import leaves_reached, random_cascade, textured, window_pixels


@pytest.mark.parametrize(
    ("seed", "columns", "rows"), [(0, 1, 1), (1, 31, 9), (2, 33, 12), (3, TILE_COLUMNS, 3)]
)
def test_scan_matches_the_reference(seed, columns, rows):
    random = np.random.default_rng(seed)
    cascade = random_cascade(random)
    window, rejection = cascade.front.window, cascade.presets["fast"].rejection
    level = textured(random, 2 * rows + 9, 2 * columns + 7)
    left, top = -7, -5
    sums = np.array(
        [
            leaves_reached(
                window_pixels(level, left + 2 * x, top + 2 * y, window),
                window,
                cascade.front.views[0],
            ).cumsum()[3::4]
            for y, x in np.ndindex(rows, columns)
        ]
    ).reshape(rows, columns, -1)
    checks = (sums >= rejection).cumprod(axis=2).sum(axis=2)
    passed = checks == len(rejection)

    # A larger tile first, so that stale scratch would show.
    size = level.shape[::-1]
    tiles = np.array([[0, *size, 0, 0, 70, 20], [0, *size, left, top, columns, rows]])
    pixels, front = np.pad(level.ravel(), (0, 64)), lay_out_front(cascade.front, rejection)

    def scan(peaks, rejected):
        found = scan_tiles(pixels, tiles, front, peaks, rejected)
        return {(y, x): score for tile, x, y, score in found.tolist() if tile == 1}

    scores = {(y, x): sums[y, x, -1] for y, x in np.argwhere(passed).tolist()}
    assert scan(False, False) == scores
    assert scan(False, True) == dict(np.ndenumerate(checks))

    def is_peak(y, x):
        around = [(y + down - 1, x + across - 1) for down, across in np.ndindex(3, 3)]
        return max((at for at in around if at in scores), key=scores.get) == (y, x)

    assert scan(True, False) == {at: score for at, score in scores.items() if is_peak(*at)}
