import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from haarcade.errors import ImageError, UsageError
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, Node, Rectangle
from haarcade.opencv.pyramid import plan_levels
from haarcade.opencv.scanner import Scanner
from random_cascades import KINDS, random_cascade, random_image, slow_scan


def check_against_the_slow_scan(cascade, image, scale_factor, threads=1):
    scanner = Scanner(cascade)
    levels = plan_levels(image.shape[::-1], cascade.window, scale_factor)
    found, maps = scanner.scan(image, levels, threads), scanner.depths(image, levels, threads)
    expected = []
    for index, (_, width, height, step, rows) in enumerate(zip(*levels, strict=True)):
        level = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
        depths, sums = slow_scan(cascade, level, step, rows)
        np.testing.assert_allclose(maps[index] * len(cascade.stages), depths, atol=1e-4)
        for y, x in np.argwhere(depths == len(cascade.stages)):
            expected.append((index, x * step, y * step, sums[y, x]))
    assert list(zip(found.level, found.x, found.y, found.sums, strict=True)) == expected
    assert scanner.count(levels) == sum(depths.size for depths in maps)
    return len(expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.slow
def test_random_cascades_on_images_of_several_tiles(kind, depth):
    rng = np.random.default_rng([KINDS.index(kind), depth])
    cascade = random_cascade(rng, kind, tuple(rng.integers(6, 30, 2).tolist()), depth)
    assert check_against_the_slow_scan(cascade, random_image(rng, 700, 170), 1.45, depth) > 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cost", [0, np.inf])
def test_packing_survivors_changes_nothing(kind, cost):
    rng = np.random.default_rng(5)
    scanner = Scanner(random_cascade(rng, kind, (17, 12), depth=2, stages=7))
    image, levels = random_image(rng, 330, 200), plan_levels((330, 200), (17, 12), 1.3)
    expected = scanner.scan(image, levels)
    scanner._packing.costs[:-1] = cost
    assert len(expected.x)
    np.testing.assert_equal(scanner.scan(image, levels), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("window", "size"),
    [((3, 3), (3, 3)), ((4, 5), (40, 5)), ((256, 256), (600, 400)), ((8, 90), (9, 300))],
)
def test_extreme_windows_and_a_single_stage(kind, window, size):
    rng = np.random.default_rng(sum(size))
    cascade = random_cascade(rng, kind, window, stages=1)
    check_against_the_slow_scan(cascade, random_image(rng, *size), 1.2)


@pytest.mark.parametrize("kind", KINDS)
def test_sums_on_both_sides_of_16_bits_are_exact(kind):
    rng = np.random.default_rng(7)
    cascade = random_cascade(rng, kind, (72, 72) if kind == "lbp" else (40, 40), stages=6)
    assert 0 < Scanner(cascade)._nodes.is_small.mean() < 1
    speckled = np.where(rng.random((100, 130)) < 0.02, 0, 255).astype(np.uint8)
    check_against_the_slow_scan(cascade, speckled, 1.3)


@pytest.mark.parametrize(
    ("second", "is_small"),
    [
        (Rectangle(8, 0, 8, 16, 2), True),
        (Rectangle(8, 0, 8, 16, 3), False),
        (Rectangle(8, 0, 8, 16, 1.5), False),
        (Rectangle(8, 0, 7, 16, 2), False),
        (Rectangle(16, 0, 8, 16, 2), False),
    ],
)
@pytest.mark.parametrize("threshold", [-0.1, 0.1])
def test_the_sharpest_edge_overflows_no_feature(second, is_small, threshold):
    split = HaarSplit([Rectangle(0, 0, 16, 16, -1), second], threshold, False)
    cascade = ClassicCascade((24, 16), [ClassicStage(0, [Node(split, -1, 1)])])
    assert Scanner(cascade)._nodes.is_small.tolist() == [is_small]
    stripes = np.tile(np.repeat(np.array([0, 255], np.uint8), 20), (20, 3))
    assert check_against_the_slow_scan(cascade, stripes, 1.1) > 0


@pytest.mark.parametrize("depth", [1, 2])
def test_close_calls_are_settled_exactly(depth):
    rng = np.random.default_rng(depth)
    cascade = random_cascade(rng, "upright", (12, 12), depth)
    # Huge leaves that cancel leave the integer tally too coarse to tell the others apart.
    for stage in cascade.stages:
        split = stage.trees[0].split
        stage.trees[:0] = Node(split, 1e9, -1e9), Node(split, -1e9, 1e9)
    assert check_against_the_slow_scan(cascade, random_image(rng, 200, 150), 1.5) > 0


def test_an_image_smaller_than_the_window_has_no_windows():
    scanner = Scanner(random_cascade(np.random.default_rng(0), "upright", (8, 8)))
    found = scanner.scan(np.zeros((1, 1), np.uint8), plan_levels((1, 1), (8, 8)))
    assert found.boxes.shape == (0, 4)


def test_a_wrong_image_never_reaches_the_kernel():
    scanner = Scanner(random_cascade(np.random.default_rng(0), "upright", (8, 8)))
    with pytest.raises(ImageError, match="float64"):
        scanner.scan(np.zeros((20, 20)), plan_levels((20, 20), (8, 8)))


@pytest.mark.parametrize("factor", [1, 0.5, float("nan"), 1 + 1e-12])
def test_a_scale_factor_that_would_never_end_is_refused(factor):
    with pytest.raises(UsageError, match="scaleFactor"):
        plan_levels((640, 480), (24, 24), factor)


@pytest.mark.slow
def test_a_generic_processor_gives_the_same_windows():
    test = f"{__file__}::test_random_cascades_on_images_of_several_tiles"
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=environment, check=True)
