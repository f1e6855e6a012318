import cv2
import numpy as np
import pytest

from haarcade.native.kernels.scan import EVERY_WINDOW, PEAKS, SURVIVORS, scan_tiles
from haarcade.native.kernels.tile import TILE, TILE_COLUMNS
from haarcade.native.kernels.window import IMAGE, SCORE, X, Y
from haarcade.native.layout import lay_out_front
from haarcade.native.pyramid import Levels, build_octaves, cut_tiles, join_octaves
from native_reference import (
    colourful,
    leaves_reached,
    octave_planes,
    random_cascade,
    resized,
    textured,
    window_pixels,
)


@pytest.mark.parametrize("size", [(2, 2), (17, 63), (64, 64), (35, 131), (90, 257)])
def test_octaves_match_the_reference(size):
    image = colourful(np.random.default_rng(0), *size)
    first = build_octaves([image[:5, :5].copy()])
    pixels, table = join_octaves([first, build_octaves([image[:9, :7, 0].copy(), image])])
    assert not table[1]["colour"].any()
    used = table[2][table[2]["width"] > 0].tolist()
    assert len(used) == max(min(size).bit_length() - 3, 1)
    for number, (grey_start, colour_start, _, _) in enumerate(used):
        for start, plane in zip(
            (grey_start, colour_start), octave_planes(image, number), strict=True
        ):
            np.testing.assert_array_equal(pixels[start : start + plane.size], plane.ravel())


def test_the_reference_resizes_as_opencv_does():
    grey = textured(np.random.default_rng(0), 61, 83)
    assert np.abs(resized(grey.astype(int), 57, 90) - cv2.resize(grey, (57, 90))).max() <= 1


@pytest.mark.parametrize(
    ("seed", "columns", "rows", "step"),
    [(0, 1, 1, 1), (1, 31, 5, 0.7), (2, 33, 7, 1.6), (3, TILE_COLUMNS, 2, 1.2), (4, 40, 3, 2.6)],
)
def test_scan_matches_the_reference(seed, columns, rows, step):
    random = np.random.default_rng(seed)
    cascade = random_cascade(random)
    window, forest = cascade.front.window, cascade.front.views[0]
    rejection, (width, height) = cascade.presets["fast"].rejection, (2 * columns + 7, 2 * rows + 9)
    image = colourful(random, round(height * step), round(width * step))
    grey, colour = octave_planes(image, 0)
    level, left, top = resized(grey, width, height), -6, -4

    def cells(first, count, length, source):
        places = np.float32(first + 1 + 2 * np.arange(count)) * np.float32(source / length / 2)
        return places.clip(0, source // 2 - 1).astype(int)

    def running_sums(y, x):
        pixels = window_pixels(level, left - 1 + 2 * x, top - 1 + 2 * y, window)
        down = cells(top + 2 * y, window.rows, height, len(grey))
        across = cells(left + 2 * x, window.columns, width, grey.shape[1])
        return leaves_reached(pixels, colour[np.ix_(down, across)], window, forest).cumsum()[3::4]

    sums = np.reshape([running_sums(*at) for at in np.ndindex(rows, columns)], (rows, columns, -1))
    checks = (sums >= rejection[1]).cumprod(axis=2).sum(axis=2)
    # A larger tile first, so that stale scratch would show.
    tiles = [
        (0, 0, 0, 99, 99, 0, 0, 70, 20, 9),
        (1, 0, 1, width, height, left, top, columns, rows, 9),
    ]
    octaves = build_octaves([textured(random, 99, 99), image])

    def scan(wanted):
        found = scan_tiles(
            octaves, np.array(tiles, TILE), lay_out_front(cascade, rejection), wanted
        )
        found = found[found[:, IMAGE] == 1]
        across = (found[:, X] * width / grey.shape[1] - left - window.columns) / 2
        down = (found[:, Y] * height / len(grey) - top - window.rows) / 2
        places = zip(down.round().astype(int), across.round().astype(int), strict=True)
        return dict(zip(places, found[:, SCORE], strict=True))

    scores = {
        (y, x): np.float32(sums[y, x, -1]) * forest.scale[0] + forest.base[0]
        for y, x in np.argwhere(checks == 3).tolist()
    }
    assert scan(SURVIVORS) == scores
    assert scan(EVERY_WINDOW) == dict(np.ndenumerate(np.float32(checks / 3)))

    def is_peak(y, x):
        around = [(y + down - 1, x + across - 1) for down, across in np.ndindex(3, 3)]
        return max((at for at in around if at in scores), key=scores.get) == (y, x)

    assert scan(PEAKS) == {at: score for at, score in scores.items() if is_peak(*at)}


def test_each_band_has_its_own_spacing_of_levels():
    window = random_cascade(np.random.default_rng(0)).front.window
    levels = Levels(window, 1.0, np.array([48.0]), np.int32([1, 2]), uses_colour=False)
    tiles = cut_tiles(build_octaves([np.zeros((200, 200), np.uint8)]), 0, levels, 24, 100)
    heights, first = np.unique(tiles["object_height"], return_index=True)
    np.testing.assert_allclose(np.log2(heights / 24), [0.4, 1.2, 1.7, 2.2])
    assert tiles["band"][first].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("tinted", [None, (0, 0, 0), (57, 130, 1), (198, 200, 2)])
def test_an_image_without_colour_gets_the_next_bands_thresholds(tinted):
    random = np.random.default_rng(0)
    window, grey = random_cascade(random).front.window, textured(random, 199, 201)
    levels = Levels(window, 1.0, np.array([48.0, 96.0]), np.int32([1, 1, 1]), uses_colour=True)
    image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    if tinted:
        image[tinted] ^= 1
    octaves = build_octaves([grey, image])
    bands = [cut_tiles(octaves, row, levels, 24, 100)["band"].tolist() for row in (0, 1)]
    assert bands == [[1, 2, 2], [0, 1, 2] if tinted else [1, 2, 2]]
