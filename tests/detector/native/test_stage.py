import numpy as np
import pytest

from haarcade.native.kernels.merge import merge
from haarcade.native.kernels.stage import apply_moves, locate_points, predict
from haarcade.native.layout import lay_out_forests
from haarcade.native.pyramid import build_octaves
from haarcade_training.native.mining import patches_at
from native_reference import leaves_reached, random_forest, random_window, textured


def random_poses(random, count, window, largest_step=1.6):
    poses = np.zeros((count, 7), np.float32)
    poses[:, :2] = random.uniform(-10, 100, (count, 2))
    poses[:, 2:4] = window.object_height * random.uniform(0.5, largest_step, (count, 1))
    poses[:, 4], poses[:, 5] = random.normal(0, 1, count), random.choice([-1, 1], count)
    return poses


def bilinear(image, x, y):
    x, y = x.clip(0, image.shape[1] - 1), y.clip(0, image.shape[0] - 1)
    padded, left, top = np.pad(image, (0, 1)).astype(float), x.astype(int), y.astype(int)
    upper, lower = (
        padded[row, left] + (x - left) * (padded[row, left + 1] - padded[row, left])
        for row in (top, top + 1)
    )
    return upper + (y - top) * (lower - upper)


@pytest.mark.parametrize("seed", range(4))
def test_patches_are_bilinear_samples_of_the_right_octave(seed):
    random = np.random.default_rng(seed)
    window, image = random_window(random), textured(random, 80, 96)
    half = np.floor(image.reshape(40, 2, 48, 2).mean(axis=(1, 3)) + 0.5)
    poses = random_poses(random, 40, window, 3.3)
    patches = patches_at(build_octaves([image]), window, poses).view(np.uint8)
    down, across = np.indices((2 * window.rows + 2, 2 * window.columns + 2))
    grid = (across - window.columns - 0.5, down - window.rows - 0.5)
    for (x, y, _, height, angle, mirror, _), patch in zip(poses, patches, strict=True):
        step = height / window.object_height
        places = x + 1j * y + step * np.exp(1j * angle) * (mirror * grid[0] + 1j * grid[1])
        source, places = (half, places / 2) if step >= 1.7 else (image, places)
        expected = bilinear(source, places.real - 0.5, places.imag - 0.5)
        # Places are rounded down to 128ths of a pixel, on edges of up to 255 levels.
        assert np.abs(patch - expected.ravel()).max() < 5


@pytest.mark.parametrize("seed", range(4))
def test_forests_match_the_reference(seed):
    random = np.random.default_rng(seed)
    window, octaves = random_window(random), build_octaves([textured(random, 70, 90)])
    forests = [random_forest(random, window, 6), random_forest(random, window, 4, outputs=3)]
    poses = random_poses(random, 45, window)
    patches = patches_at(octaves, window, poses).view(np.uint8)
    expected = [
        np.concatenate(
            [f.base + f.scale * leaves_reached(patch, window, f).sum(axis=0) for f in forests]
        )
        for patch in patches.reshape(len(poses), 2 * window.rows + 2, -1)
    ]
    results = predict(octaves, poses, lay_out_forests(window, forests))
    np.testing.assert_allclose(results, expected, atol=1e-6)


def test_wild_poses_stay_inside_the_image():
    random = np.random.default_rng(0)
    window, octaves = random_window(random), build_octaves([np.full((9, 9), 77, np.uint8)])
    poses = random_poses(random, 64, window)
    poses[:, :5] = random.choice([np.nan, np.inf, -np.inf, 1e30, -5, 0], (64, 5))
    assert (patches_at(octaves, window, poses).view(np.uint8) == 77).all()


def test_moves_and_points_are_read_in_the_turned_mirrored_window():
    poses = np.array([[100, 50, 8, 10, np.pi / 2, -1, 0]], np.float32)
    results = np.array([[0.1, 0.2, np.log(0.5), np.log(2), 0.25, -1, 0.3, 0, 0, 0.4]], np.float32)
    points = locate_points(poses, results, 6)
    np.testing.assert_allclose(points, [[[100, 47], [96, 50]]], atol=1e-4)
    apply_moves(poses, results, 0)
    np.testing.assert_allclose(poses, [[98, 49, 10, 20, np.pi / 2 - 0.25, 1, 0]], atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_merge_matches_the_reference(seed):
    random = np.random.default_rng(seed)
    poses = np.zeros((300, 7), np.float32)
    poses[:, :2], poses[:, 2:4] = random.uniform(0, 150, (300, 2)), random.uniform(15, 40, (300, 2))
    poses[:, 6], scores = random.integers(2, size=300), random.normal(0, 3, 300).astype(np.float32)
    near, far = poses[:, :2] - poses[:, 2:4] / 2, poses[:, :2] + poses[:, 2:4] / 2
    shared = (np.minimum(far[:, None], far) - np.maximum(near[:, None], near)).clip(0).prod(axis=2)
    shared *= poses[:, None, 6] == poses[:, 6]
    areas = poses[:, 2] * poses[:, 3]
    overlaps = shared / (areas[:, None] + areas - shared)
    free, expected = np.ones(300, bool), []
    for row in np.argsort(-scores):
        if free[row]:
            members = free & (overlaps[row] > 0.5)
            weights = np.exp(scores[members] / 4)
            mean = np.average(np.c_[poses[:, :4], scores][members], axis=0, weights=weights)
            expected.append([row, *mean, np.log(members.sum())])
            free &= (overlaps[row] <= 0.3) & (shared[row] <= 0.7 * np.minimum(areas, areas[row]))
    leaders, merged, support = merge(poses, scores, np.argsort(-scores), np.argsort(poses[:, 0]))
    np.testing.assert_allclose(np.c_[leaders, merged[:, :4], support], expected, atol=1e-3)
