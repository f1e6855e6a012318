from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from haarcade import Detector
from haarcade.engine import Query
from haarcade.errors import HaarcadeError, UsageError
from haarcade.native.engine import NativeEngine
from haarcade.native.file import load_cascade
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.matching import HIT, match
from haarcade_training.native.augmentation import Augmenter
from haarcade_training.native.curriculum import Curriculum
from haarcade_training.native.forests import predict
from haarcade_training.native.mining import Miner
from haarcade_training.native.objects import Cutter
from haarcade_training.native.plan import make_plan
from haarcade_training.native.recipe import Tradeoff
from haarcade_training.native.settings import NativeSettings
from haarcade_training.native.shapes import learn_shape
from haarcade_training.native.trainer import NativeTrainer

pytestmark = pytest.mark.slow
TRAINER = NativeTrainer(effort=0.1, views=2)
QUERY = Query("default", 24, None, 0, 1)


def cartoon(seed):
    """Clutter, and a disc with two eyes, a mouth, and a nose that points to one side."""
    random = np.random.default_rng(seed)
    image = cv2.resize(random.integers(0, 256, (25, 25), np.uint8), (150, 150))
    size, yaw, roll = random.uniform(32, 56), random.uniform(-1, 1), random.normal(0, 0.1)
    centre = complex(*random.uniform(45, 105, 2))
    shape = np.array([-0.2 - 0.2j, 0.2 - 0.2j, 0.2 * yaw, 0.28j])
    places = centre + size * np.exp(1j * roll) * shape
    for place, radius, grey in [(centre, 0.5, 210), *((place, 0.07, 20) for place in places)]:
        at = round(place.real * 16 - 8), round(place.imag * 16 - 8)
        cv2.circle(image, at, round(radius * size * 16), grey, -1, cv2.LINE_AA, shift=4)
    box = np.float32([[centre.real - size / 2, centre.imag - size / 2, size, size]])
    points = np.float32([np.c_[places.real, places.imag]])
    return Photo(str(seed), image.copy, (150, 150), box, np.zeros(1, bool), points), yaw, roll


PHOTOS, YAWS, ROLLS = zip(*map(cartoon, range(140)), strict=True)


def grow(resume=None, threads=2):
    return list(TRAINER.grow(PHOTOS[:100], PHOTOS[100:120], resume, threads, lambda _: None))


@pytest.fixture(scope="module")
def snapshots():
    return grow()


def test_points_give_roll_yaw_and_the_mirror_order():
    shape = learn_shape(PHOTOS, mirror=True)
    points, boxes = (
        np.concatenate([getattr(p, key) for p in PHOTOS]) for key in ("points", "boxes")
    )
    roll, yaw = shape.pose(points, boxes[:, 3])
    assert shape.mirror_order.tolist() == [1, 0, 2, 3]
    np.testing.assert_allclose(roll, ROLLS, atol=0.04)
    assert abs(np.corrcoef(yaw, YAWS)[0, 1]) > 0.99
    assert learn_shape(PHOTOS, mirror=False).yaw_axis is None


@pytest.mark.parametrize(
    ("emphasis", "shares"),
    [([(1, 3), True], (1, 1, 1)), ([(1, 1)], (1, 1, 2)), ([(1, 3)], (1, 3, 2))],
)
def test_side_views_and_weighty_photos_get_more_copies(emphasis, shares):
    frontal, turned = (PHOTOS[row] for row in np.abs(YAWS).argsort()[[0, -1]])
    photos = [
        replace(photo, labels=np.array([name]), weight=weight)
        for photo, name, weight in ((frontal, "a", 1), (turned, "b", 1), (frontal, "c", 2))
    ]
    plan, shape = make_plan(photos, NativeSettings()), learn_shape(PHOTOS, mirror=True)
    cutter = Cutter(plan, Augmenter(plan.augmentation, True, 0), shape, [frontal.load()], *emphasis)
    objects = cutter.cut(photos, 120, np.random.default_rng(0), 1)
    wanted = 120 * np.divide(shares, sum(shares))
    np.testing.assert_allclose(np.bincount(objects.classes), wanted, atol=1)


def test_stages_learn_from_one_band_and_the_others_may_change(snapshots):
    def calibrated(thorough, band):
        recipe = replace(TRAINER.recipe, front_loss=1, stage_loss=1, learned_band=band)
        recipe = replace(recipe, presets=(*recipe.presets[:2], thorough))
        curriculum = Curriculum(replace(TRAINER, recipe=recipe), PHOTOS[:100], PHOTOS[100:120], 1)
        cascade = curriculum.front_calibration()(load_cascade(snapshots[-1].model, "cartoon"))
        cascade = curriculum.calibrator.stages(cascade)
        mined = Miner(cascade, recipe, np.random.default_rng(0), 1).engine.cascade
        return cascade.presets["thorough"], mined.presets["thorough"]

    _, expected = calibrated(Tradeoff(5, (4, 4, 4), (3, 6, 12)), 0)
    quick, mined = calibrated(Tradeoff(5, (2, 4, 4), (0.01, 3, 12), late_leniency=3), 1)
    np.testing.assert_equal(mined[:3], expected[:3])
    small, learned, _ = quick.stage_thresholds.T
    assert small[0] > learned[0] and len(small) > 2
    np.testing.assert_array_equal(small[2:], learned[2:])


def test_any_set_with_points_gets_landmarks(snapshots, tmp_path):
    (tmp_path / "model.npz").write_bytes(snapshots[-1].model)
    detector = Detector(tmp_path / "model.npz")
    for photo in PHOTOS[120:]:
        found = detector.detect(photo.load())[:1]
        assert match(found.boxes, found.scores, photo).outcomes.tolist() == [HIT]
        assert np.abs(found.landmarks - photo.points).mean() < 0.03 * photo.boxes[0, 3]


def test_every_round_leaves_a_model_and_only_the_last_an_ending(snapshots):
    assert all(load_cascade(snapshot.model, "model") for snapshot in snapshots)
    assert [bool(snapshot.ending) for snapshot in snapshots] == [False] * 7 + [True]
    assert snapshots[-1].judged_model == snapshots[-2].model != snapshots[-1].model


def test_resuming_on_other_threads_gives_the_same_model(snapshots):
    assert grow(snapshots[1], threads=3)[-1].model == snapshots[-1].model


def test_a_stage_grown_in_halves_has_all_its_trees_and_finds_the_objects(snapshots):
    stages = tuple(replace(stage, in_halves=True) for stage in TRAINER.recipe.stages)
    trainer = replace(TRAINER, recipe=replace(TRAINER.recipe, stages=stages))
    halved = next(trainer.grow(PHOTOS[:100], PHOTOS[100:120], snapshots[1], 2, lambda _: None))
    assert halved.model != snapshots[2].model
    rounds = halved.rounds[-1], snapshots[2].rounds[-1]
    assert len({(each.trees, len(each.errors)) for each in rounds}) == 1
    engine = NativeEngine(load_cascade(halved.model, "model"))
    for photo in PHOTOS[120:]:
        found = engine.find([(photo.load(), QUERY)])[0][:1]
        assert match(found.boxes, found.scores, photo).outcomes.tolist() == [HIT]


def test_the_second_half_gets_the_worst_false_alarms_of_the_first(snapshots):
    curriculum = Curriculum(NativeSettings(effort=0.1), PHOTOS[:100], PHOTOS[100:120], 2)
    cascade, plan = load_cascade(snapshots[0].model, "model"), curriculum.plan.stages[0]

    def builder(seed):
        return curriculum._builder(curriculum.cutter, PHOTOS[:100], np.random.default_rng(seed), id)

    def scores(patches):
        return predict(patches, np.arange(len(patches)), plan.window, half.forests, 1)

    def false_alarms(seed, earlier=None):
        task = builder(seed)._gather(cascade, plan, earlier)[1]
        return task.patches[task.rows[task.targets[:, 0] == 0]]

    half, first = builder(0).first_half(cascade, plan, 1), false_alarms(0)
    kept = half.false_alarms
    assert len(kept) == int(curriculum.recipe.carried_over * len(first)) > 0
    assert scores(kept).min() == np.sort(scores(first), axis=None)[-len(kept)]
    second = false_alarms(1, kept)
    assert len(kept) < len(second) <= plan.recipe.negatives
    np.testing.assert_array_equal(second[-len(kept) :], kept)


def test_views_need_points_and_training_needs_background():
    bare = [Photo(p.name, p.load, p.size, p.boxes, p.ignored) for p in PHOTOS[:20]]
    with pytest.raises(UsageError, match="points"):
        next(TRAINER.grow(bare, bare, None, 1, print))
    crops = [Photo(p.name, p.load, p.size, p.boxes, p.ignored, has_background=False) for p in bare]
    with pytest.raises(HaarcadeError, match="background"):
        next(NativeTrainer().grow(crops, crops, None, 1, print))


def test_objects_without_points_still_teach_the_box():
    """Only round objects have points; the model must still learn that the others are wide."""

    def widened(photo):
        image = cv2.resize(photo.load(), None, fx=1.4, fy=1)
        boxes, points = photo.boxes * np.float32([1.4, 1, 1.4, 1]), photo.points * np.nan
        return replace(photo, load=image.copy, size=(210, 150), boxes=boxes, points=points)

    photos = [widened(photo) if row % 2 else photo for row, photo in enumerate(PHOTOS)]
    stages = islice(NativeTrainer(effort=0.1).grow(photos[:100], photos[100:120], None, 2, id), 4)
    engine = NativeEngine(load_cascade(list(stages)[-1].model, "model"))
    boxes = np.array([engine.find([(photo.load(), QUERY)])[0].boxes[0] for photo in photos[120:]])
    aspects = boxes[:, 2] / boxes[:, 3]
    assert aspects[::2].mean() < 1.1 and aspects[1::2].mean() > 1.3


def test_classes_that_differ_only_in_colour_are_told_apart_at_any_angle():
    def dyed(photo, degrees):
        name, (x, y, size, _) = ("plum", "lime")[int(photo.name) % 2], photo.boxes[0]
        matrix = cv2.getRotationMatrix2D((float(x + size / 2), float(y + size / 2)), degrees, 1)
        grey = cv2.warpAffine(photo.load(), matrix, (150, 150), borderMode=cv2.BORDER_REPLICATE)
        image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        image[grey == 210] = {"plum": (250, 180, 250), "lime": (150, 250, 155)}[name]
        return replace(photo, points=None, labels=np.array([name]), load_colour=image.copy)

    upright = [dyed(photo, 0) for photo in PHOTOS[:120]]
    trainer = NativeTrainer(effort=0.1, rotation=180, colour=True)
    *_, last = trainer.grow(upright[:100], upright[100:], None, 2, id)
    engine = NativeEngine(load_cascade(last.model, "model"))
    assert engine.description.class_names == ("lime", "plum")
    for row, photo in enumerate(dyed(p, 47 * row) for row, p in enumerate(PHOTOS[120:])):
        found = engine.find([(photo.pixels(), QUERY)])[0][:1]
        assert match(found.boxes, found.scores, photo, labels=found.labels).outcomes == HIT, row


def test_progress_counts_a_round_by_its_work(snapshots):
    def shares(resume):
        seen = []
        next(TRAINER.grow(PHOTOS[:100], PHOTOS[100:120], resume, 2, seen.append))
        return [status.done for status in seen[1:]]

    front, last = shares(None), shares(snapshots[-2])
    assert front == sorted(front) and last == sorted(last)
    assert front[0] == 0 < 3 * front[-1] < 1 - last[0] and last[-1] < 1
