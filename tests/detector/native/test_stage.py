import numpy as np
import pytest

from haarcade.native.kernels.merge import ALIKE_ONLY, Merging, merge_candidates
from haarcade.native.kernels.points import settle
from haarcade.native.kernels.scoring import LIMITS, Scoring, score_candidates
from haarcade.native.kernels.stage import GATE, Gates, pass_gate
from haarcade.native.kernels.window import MEAN_SCORE, RIVALRY, SCORE, STAGE_SCORES, SUPPORT, Window
from haarcade.native.predictor import Predictor
from haarcade.native.pyramid import build_octaves
from haarcade_training.native.mining import cut_patches
from native_reference import (
    MERGING,
    bilinear,
    colourful,
    leaves_reached,
    octave_planes,
    random_forest,
    random_window,
    unpack,
)


def random_poses(random, count, window, largest_step=1.6):
    """Half are upright, and so are cut the quick way."""
    poses = np.zeros((count, 7), np.float32)
    poses[:, :2] = random.uniform(-10, 100, (count, 2))
    poses[:, 2:4] = window.object_height * random.uniform(0.5, largest_step, (count, 1))
    poses[::2, 4], poses[:, 5] = random.normal(0, 1, count)[::2], random.choice([-1, 1], count)
    return poses


@pytest.mark.parametrize("stretched", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_patches_are_samples_of_the_right_octave(seed, stretched):
    random = np.random.default_rng(seed)
    window, image = random_window(random), colourful(random, 81, 97)
    window = window._replace(object_width=window.object_height * stretched)
    poses = random_poses(random, 40, window, 3.3)
    poses[:, 2] *= random.uniform(0.4, 1, 40)
    down, across = np.indices((2 * window.rows + 2, 2 * window.columns + 2))
    grid = (across - window.columns - 0.5, down - window.rows - 0.5)
    for pose, patch in zip(poses, cut_patches(build_octaves([image]), poses, window), strict=True):
        x, y, width, height, angle, mirror, _ = pose
        step = height / window.object_height
        stretch = mirror * (width / height if stretched else 1)
        places = x + 1j * y + step * np.exp(1j * angle) * (stretch * grid[0] + 1j * grid[1])
        grey, colour = octave_planes(image, int(step >= 1.7))
        places /= 2 if step >= 1.7 else 1
        pixels, cells = unpack(patch, window)
        # Places are rounded down to 128ths of a pixel, on edges of up to 255 levels.
        assert np.abs(pixels - bilinear(grey, places.real - 0.5, places.imag - 0.5)).max() < 5
        centres = (places[1:-1:2, 1:-1:2] + places[2::2, 2::2]) / 4
        rows = centres.imag.clip(0, len(colour) - 1).astype(int)
        nearest = colour[rows, centres.real.clip(0, colour.shape[1] - 1).astype(int)]
        assert (cells == nearest).mean() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_both_ways_of_cutting_agree(seed):
    random = np.random.default_rng(seed)
    window, octaves = random_window(random), build_octaves([colourful(random, 12, 97)])
    upright = random_poses(random, 30, window, 4)
    upright[:, 4] = 0
    barely_turned = upright + np.float32([0, 0, 0, 0, 1e-30, 0, 0])
    pairs = zip(*(cut_patches(octaves, p, window) for p in (upright, barely_turned)), strict=True)
    for one, two in pairs:
        np.testing.assert_equal(unpack(one, window), unpack(two, window))


@pytest.mark.parametrize(("seed", "count"), list(enumerate([1, 16, 17, 32, 45, 61])))
def test_forests_match_the_reference(seed, count):
    random = np.random.default_rng(seed)
    window, octaves = random_window(random), build_octaves([colourful(random, 70, 90)])
    forests = [random_forest(random, window, 6), random_forest(random, window, 4, outputs=3)]
    poses = random_poses(random, count, window)
    expected = [
        np.concatenate(
            [
                f.base + f.scale * leaves_reached(*unpack(patch, window), window, f).sum(axis=0)
                for f in forests
            ]
        )
        for patch in cut_patches(octaves, poses, window)
    ]
    other = random_window(random)
    results = Predictor((other, [random_forest(random, other, 3)]), (window, forests))(
        octaves, poses, stage=1
    )
    np.testing.assert_allclose(results, expected, atol=1e-6)


@pytest.mark.parametrize("leaf", [-32768, -8192, 0, 8191, 8192, 32767])
def test_leaves_add_up_past_sixteen_bits(leaf):
    random = np.random.default_rng(0)
    window, octaves = random_window(random), build_octaves([colourful(random, 70, 90)])
    forests = [random_forest(random, window, 11, outputs) for outputs in (1, 3)]
    for forest in forests:
        forest.leaves[:], forest.scale[:], forest.base[:] = leaf, 1, 0
    assert (
        Predictor((window, forests))(octaves, random_poses(random, 3, window)) == 11 * leaf
    ).all()


@pytest.mark.slow
def test_more_rectangles_than_a_short_node_can_number():
    random = np.random.default_rng(0)
    window = Window(64, 64, 90, 20, 20, 64, 32)
    forests = [random_forest(random, window, 5000) for _ in range(5)]
    octaves, poses = build_octaves([colourful(random, 90, 90)]), random_poses(random, 3, window)
    apart = [Predictor((window, [forest])) for forest in forests]
    together = Predictor((window, forests[:1]), (window, forests))
    assert np.diff(together.series.starts[1:, 1]) > 2**16 > len(apart[0].series.joined.rectangles)
    expected = np.hstack([each(octaves, poses) for each in apart])
    np.testing.assert_array_equal(together(octaves, poses, stage=1), expected)


@pytest.mark.parametrize("shape", [(9, 9), (9, 9, 3), (1, 40, 3)])
def test_wild_poses_stay_inside_the_image(shape):
    random = np.random.default_rng(0)
    window, octaves = random_window(random), build_octaves([np.full(shape, 77, np.uint8)])
    poses = random_poses(random, 200, window)
    poses[:, :5] = random.choice([np.nan, np.inf, -np.inf, 1e30, -5, 0, 0], (200, 5))
    for patch in cut_patches(octaves, poses, window):
        grey, colour = unpack(patch, window)
        assert (grey == 77).all() and (colour == 128).all()


def test_moves_and_points_are_read_in_the_turned_mirrored_window():
    poses = np.float32([[100, 50, 8, 10, np.pi / 2, -1, 0]])
    results = np.float32([[0.1, 0.2, np.log(0.5), np.log(2), 0.25, -1, 0.3, 0, 0, 0.4]])
    np.testing.assert_allclose(settle(poses, results), [[[100, 47], [96, 50]]], atol=1e-4)
    np.testing.assert_allclose(poses, [[98, 49, 10, 20, np.pi / 2 - 0.25, -1, 0]], atol=1e-4)


def test_a_gate_takes_the_best_view_and_the_threshold_of_the_band():
    candidates = np.zeros((3, STAGE_SCORES + 3), np.float32)
    candidates[:, 3], candidates[:, 5], candidates[:, SCORE] = (20, 20, 60), 1, 2
    results = np.zeros((3, 8), np.float32)
    results[:, :2], results[:, 6:] = [(0, 3), (1, 0), (1, 0)], [(0.05, 1), (0, 1), (0.3, -1)]
    stages = np.array([(2, STAGE_SCORES + 1, False, 0)], GATE)
    gates = Gates(stages, np.float32([[3, 1]]), np.array([48.0]), np.float32(0.5), 0.1)
    passed = pass_gate(candidates, results, gates, 0)
    expected = [(20, 0, 1, 4, 0, 3), (60, 0.3, -1, 2, 1, 0)]
    np.testing.assert_allclose(passed[:, [3, 4, 5, SCORE, -2, -1]], expected)


def test_a_stretched_stage_moves_in_shares_of_the_box():
    candidate = np.zeros((1, STAGE_SCORES + 2), np.float32)
    candidate[0, :6] = 100, 100, 20, 60, 0, 1
    results = np.float32([[0, 0.5, 0.5, np.log(2), 0, 0, 1]])
    stages = np.array([(1, STAGE_SCORES + 1, True, 0)], GATE)
    gates = Gates(stages, np.float32([[-1]]), np.zeros(0), np.float32(0), 0.1)
    assert pass_gate(candidate, results, gates, 0)[0, :4] == pytest.approx([110, 130, 40, 60])


@pytest.mark.parametrize(
    "merging", [MERGING, Merging(0.5, 0.5, 1.0, 4.0), Merging(0.4, 0.4, 2.0, 2.0)]
)
@pytest.mark.parametrize("seed", range(3))
def test_merging_matches_the_reference(seed, merging):
    random = np.random.default_rng(seed)
    found = np.zeros((300, STAGE_SCORES + 1), np.float32)
    found[:, :2], found[:, 2:4] = random.uniform(0, 150, (300, 2)), random.uniform(15, 60, (300, 2))
    found[:, 6], found[:, SUPPORT] = random.integers(2, size=300), random.integers(1, 4, 300)
    found[:, SCORE], found[:, STAGE_SCORES] = random.normal(0, 3, 300), np.arange(300)
    near, far = found[:, :2] - found[:, 2:4] / 2, found[:, :2] + found[:, 2:4] / 2
    shared = (np.minimum(far[:, None], far) - np.maximum(near[:, None], near)).clip(0).prod(axis=2)
    shared *= found[:, None, 6] == found[:, 6]
    areas = found[:, 2] * found[:, 3]
    overlaps = shared / (areas[:, None] + areas - shared)
    nested = shared > (merging.nested + 1e-5) * np.minimum.outer(areas, areas)
    rivalries = ((overlaps + shared / np.minimum.outer(areas, areas)) / 2) ** 2
    free, expected, leaders = np.ones(300, bool), [], []
    for row in np.argsort(-found[:, SCORE]):
        if free[row]:
            members = found[free & (overlaps[row] > merging.supporting)]
            weights = np.exp(members[:, SCORE] / merging.softness)
            mean = np.average(members[:, [0, 1, 2, 3, SCORE]], axis=0, weights=weights)
            expected.append([*mean, members[:, SUPPORT].sum(), row])
            expected[-1].append(rivalries[row, leaders].max(initial=0))
            leaders.append(row)
            free &= (overlaps[row] <= merging.suppressing) & ~nested[row]
    columns = [0, 1, 2, 3, MEAN_SCORE, SUPPORT, STAGE_SCORES]
    columns += [RIVALRY] * (merging.nested < ALIKE_ONLY)
    merged = merge_candidates(found, merging)[:, columns]
    np.testing.assert_allclose(merged, np.array(expected)[:, : len(columns)], atol=1e-3)


def chances(log_odds, heights, area, images=0):
    found = np.ones((len(log_odds), STAGE_SCORES + 1), np.float32)
    found[:, 2], found[:, 3], found[:, STAGE_SCORES] = heights, heights, log_odds
    found[:, 6], limits = images, np.array([(area, 0, 0, 0)] * 2, LIMITS)
    blend = np.float32([1, 0, 0, 0, 0])
    return score_candidates(found, blend, Scoring(1.0, 30.0, 0.5, 3.0), limits)


def test_sure_hits_still_rank():
    scores = chances([0, 20, 30, 60], 100, 1e4)
    assert scores[0] == 0.5 and (np.diff(scores) > 0).all() and scores[-1] < 1


def test_a_small_candidate_in_a_large_picture_needs_more_evidence_or_company():
    (usual,), (alone,) = chances([3], 30, 1e4), chances([3], 30, 1e7)
    among_equals = chances([3] + [20] * 30, 30, 1e7)[0]
    among_giants = chances([3] + [20] * 30, [30] + [300] * 30, 1e7)[0]
    assert usual > 0.9 and alone < 0.05 < among_equals < usual and among_giants == alone
    assert chances([3] + [20] * 30, 30, 1e7, [0] + [1] * 30)[0] == alone
