"""Planning, augmentation, mining and calibration, each by itself."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from haarcade.boxes import iou
from haarcade.native.kernels.patches import patch_size
from haarcade.native.kernels.scan import SURVIVORS
from haarcade.native.kernels.window import Window
from haarcade_training.datasets.photo import Photo
from haarcade_training.native import borders
from haarcade_training.native.augmentation import Augmenter
from haarcade_training.native.calibration import open_presets, rejection
from haarcade_training.native.mining import Backgrounds, Miner, clear_of_objects
from haarcade_training.native.objects import Cutter
from haarcade_training.native.plan import StagePlan, make_plan
from haarcade_training.native.recipe import Augmentation, Recipe
from haarcade_training.native.scores import best_f1_threshold
from haarcade_training.native.settings import NativeSettings
from native_reference import pack, random_cascade, unpack

UNLIT = Augmentation(hidden=0, blurred=0, dim=0, hazy=0, noisy=0, cut_off=0, tight=0)


def scene(box=(60, 40, 40, 20), size=(200, 120), **fields):
    """A white box on black."""
    image, (x, y, width, height) = np.zeros(size[::-1], np.uint8), box
    image[y : y + height, x : x + width] = 255
    return Photo("a", image.copy, size, np.float32([box]), np.zeros(1, bool), **fields)


def test_the_plan_follows_the_objects():
    plan = make_plan(
        [scene((500, 400, 2 * h, h), (1500, 1000)) for h in (100, 200)], NativeSettings()
    )
    assert plan.aspect == 2 and plan.front.window.columns > plan.front.window.rows
    assert 70 < plan.size_range[0] < 100 and 200 < plan.size_range[1] < 450
    assert (
        plan.min_size == pytest.approx(plan.size_range[0] * plan.photo_scale) and plan.min_size < 30
    )
    assert not plan.colour and plan.class_names == ("object",)


def test_crops_give_no_sizes_and_no_context():
    crops = [scene((0, 0, 40, 40), (40, 40), has_background=False)] * 9
    plan = make_plan([*crops, scene()], NativeSettings(window=(30, 30)))
    assert plan.size_range is None and plan.photo_scale == 1
    assert all(2 * each.window.rows <= each.window.object_height + 2 for each in plan.stages)


def test_a_larger_window_sees_more_detail_within_the_memory():
    photos, recipe = [scene((300, 300, 200, 200), (800, 800))], Recipe(full_set=1)
    small, large = (
        make_plan(photos, NativeSettings(window=(n, n), recipe=recipe)) for n in (44, 72)
    )
    assert max(each.window.object_height for each in large.stages) == 72
    assert large.sides[1] > 72 and large.photo_scale > 1.5 * small.photo_scale
    for window, stage in large.stages:
        assert (
            2 * patch_size(window) * (stage.positives + stage.negatives) < 1.01 * recipe.patch_bytes
        )


@pytest.mark.parametrize("rotation", [0, 180])
def test_a_varied_object_keeps_its_box(rotation):
    photo = scene()
    disc = cv2.ellipse(np.zeros((120, 200), np.uint8), ((79.5, 49.5), (40, 20), 0), 255, -1)
    augmenter = Augmenter(UNLIT, False, rotation)
    cutter = Cutter(make_plan([photo], NativeSettings()), augmenter, None, [disc], (1, 1))
    objects = cutter.cut([replace(photo, load=disc.copy)], 40, np.random.default_rng(0), 1)
    assert 38 <= len(objects.boxes) <= 41
    for (start, _, width, height), box in zip(
        objects.octaves.table[:, 0], objects.boxes, strict=True
    ):
        cut = objects.octaves.pixels[start : start + width * height].reshape(height, width)
        seen = np.float32([cv2.boundingRect(np.uint8(cut > cut.max() / 2))])
        assert iou(seen, np.r_[box[:2] - box[2:] / 2, box[2:]][None]) > 0.75
    assert (objects.boxes[:, 3] > objects.boxes[:, 2]).any() == bool(rotation)


def test_sharpening_overshoots_on_both_sides_of_an_edge():
    edge = np.repeat(np.uint8([[60, 140]] * 8), 8, axis=1)
    for share in 0, 1:
        augmenter = Augmenter(replace(UNLIT, overexposed=0, sharpened=share), False, 0)
        row = augmenter.relight(edge, np.random.default_rng(0))[0]
        assert (row[7] < row[0]) == (row[8] > row[-1]) == bool(share)


@pytest.mark.parametrize("mirror", [True, False])
def test_backgrounds_are_mirrored_only_if_objects_may_be(mirror):
    """Three dots of falling size run clockwise unless the picture is mirrored."""
    image = np.full((120, 120), 30, np.uint8)
    for centre, radius in ((45, 45), 11), ((78, 45), 7), ((45, 78), 4):
        cv2.circle(image, centre, radius, 220, -1)
    far = {"boxes": np.float32([[0, 0, 2, 2]]), "ignored": np.zeros(1, bool)}
    photo, augmenter = Photo("a", image.copy, (120, 120), **far), Augmenter(UNLIT, mirror, 0)
    turns = set()
    for seed in range(40):
        varied = augmenter.new_background(photo, 1, np.random.default_rng(seed)).load()
        dots = np.uint8(cv2.absdiff(varied, int(varied[0, 0])) > np.ptp(varied) / 2)
        _, _, stats, centres = cv2.connectedComponentsWithStats(dots)
        large, middle, small = centres[np.argsort(-stats[:, -1])[1:4]]
        turns.add(np.linalg.det([middle - large, small - large]) > 0)
    assert turns == ({True, False} if mirror else {True})


def test_a_varied_background_still_knows_where_its_objects_are():
    for seed in range(30):
        varied = Augmenter(UNLIT, True, 0).new_background(scene(), 1.2, np.random.default_rng(seed))
        rows, columns = np.nonzero(cv2.absdiff(varied.load(), int(varied.load()[0, 0])) > 60)
        x, y, width, height = varied.boxes[0]
        np.testing.assert_allclose(
            (columns.mean(), rows.mean()), (x + width / 2, y + height / 2), atol=2
        )


@pytest.mark.parametrize(
    ("kind", "beyond"),
    [
        (borders.REPEATED, [13, 13, 13, 13]),
        (borders.MIRRORED, [12, 11, 10, 9]),
        (borders.FLAT, [200] * 4),
        (borders.SCENE, [99] * 4),
    ],
)
def test_each_kind_of_border_replaces_only_what_lies_beyond_the_edge(kind, beyond):
    window, none = Window(8, 7, 12, 1, 1, 64, 32), np.full((7, 8, 2), 128)
    patches = pack(np.tile(np.arange(18), (16, 1)), none, window)[None]
    border = np.array([(-99, -99, 5, 99, 0, 1, kind, 0, 200, 0x1020)], borders.BORDER)
    borders.apply_borders(
        patches, border, pack(np.full((16, 18), 99), none, window)[None], window, 1
    )
    grey, colour = unpack(patches[0], window)
    assert (grey == [*range(14), *beyond]).all() and (colour == 128).all()


def test_only_windows_clear_of_every_box_are_false_alarms():
    poses = np.zeros((5, 7), np.float32)
    poses[:, :4] = [(80, 50, 40, 20), (110, 50, 40, 20), (150, 90, 40, 20)] + [
        (110, 50, 40, 20)
    ] * 2
    poses[:, 6] = 0, 0, 0, 1, 2
    scenes = [scene(), replace(scene(), ignored=np.ones(1, bool)), scene(has_background=False)]
    assert clear_of_objects(poses, scenes, 0.28).tolist() == [False, True, True, False, False]


def test_mining_leaves_the_objects_out_and_is_the_same_on_any_threads():
    cascade = random_cascade(np.random.default_rng(0))
    front = cascade.front
    cascade = replace(cascade, stages=(), aspect=1.0, presets=open_presets(front, (), Recipe(), 2))
    augmenter = Augmenter(replace(UNLIT, turned=0), False, 0)
    backgrounds = Backgrounds([scene((60, 40, 40, 40))], augmenter, 36, 1e6)

    def mine(threads, near_miss=0.0):
        plan = StagePlan(front.window, replace(Recipe.front, near_miss=near_miss))
        out = np.zeros((2000, patch_size(front.window)), np.uint16)
        miner = Miner(cascade, Recipe(), np.random.default_rng(0), threads)
        assert miner.negatives(backgrounds, plan, out, SURVIVORS, lambda: None) == 2000
        return np.array([unpack(patch, front.window)[0] for patch in out])

    greys = mine(1)
    np.testing.assert_array_equal(greys, mine(3))
    bright = (greys > 100).mean(axis=(1, 2))
    assert (mine(1, near_miss=0.5) > 100).mean() > bright.mean()
    assert ((bright > 0.05) & (bright < 0.95)).mean() > 0.02 and not (
        (bright > 0.7) & (bright < 0.95)
    ).any()


def test_rejection_meets_the_budget_unless_that_loses_too_many_objects():
    random, recipe = np.random.default_rng(0), replace(Recipe(), front_survivors=0.01)
    background = random.normal(0, 100, (20_000, 32)).cumsum(axis=1)

    def kept(lead):
        objects = random.normal(lead, 100, (2000, 1, 32)).cumsum(axis=2)
        thresholds = rejection(background, objects, 1, recipe)
        return [(sums >= thresholds).all(axis=-1).mean() for sums in (background, objects)]

    (easy_false, easy_true), (hard_false, hard_true) = kept(400), kept(20)
    assert easy_false == pytest.approx(0.01, rel=0.1) and easy_true > 0.99
    assert hard_false > 0.3 and hard_true == pytest.approx(1 - recipe.front_loss, abs=0.002)


def test_the_default_threshold_has_the_best_f1_even_with_objects_unlabelled():
    random = np.random.default_rng(0)
    chances = np.r_[random.uniform(0.3, 1, 1000), random.uniform(0, 0.2, 5000)]
    hits = np.r_[random.random(1000) < 0.7, np.zeros(5000, bool)]
    assert 0.19 < best_f1_threshold(chances, hits, ~hits, hits.sum(), Recipe().f1_slack) < 0.35


def test_a_wide_gap_in_a_few_scores_does_not_pull_the_threshold_under_a_half():
    hits = np.arange(40) < 20
    assert best_f1_threshold(np.where(hits, 0.8, 0.01), hits, ~hits, 20, 0.015) == 0.5
    assert best_f1_threshold(np.where(hits, 0.25, 0.01), hits, ~hits, 20, 0.015) == 0.25
