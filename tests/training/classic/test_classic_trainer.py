from dataclasses import replace

import cv2
import numpy as np
import pytest

from haarcade.boxes import iou
from haarcade.engine import Query
from haarcade.errors import HaarcadeError, UsageError
from haarcade.opencv.engine import OpenCVEngine
from haarcade.opencv.pyramid import plan_levels
from haarcade.opencv.reader import read_cascade
from haarcade.opencv.scanner import Scanner
from haarcade_training.classic.mining import Negatives
from haarcade_training.classic.positives import cut_positives
from haarcade_training.classic.responses import passes
from haarcade_training.classic.trainer import ClassicTrainer
from haarcade_training.datasets.photo import Photo, as_crop

QUICK = ClassicTrainer(stages=4, positive_samples=300, negative_samples=300, mirror=False)


def scene(seed, with_object=True):
    """Blotches, and among them a faint letter F that is 4 wide to 6 high."""
    random = np.random.default_rng(seed)
    grey = cv2.resize(random.uniform(40, 200, (14, 18)), (130, 100), interpolation=cv2.INTER_CUBIC)
    boxes = np.zeros((0, 4), np.float32)
    if with_object:
        letter = np.zeros((6, 4))
        letter[1:5, 1] = letter[1, 1:] = letter[3, 1:3] = 1
        cell, (x, y) = random.integers(5, 8), random.integers(5, 55, 2)
        area = grey[y : y + 6 * cell, x : x + 4 * cell]
        area[:] = 0.6 * area + 80 * np.kron(letter, np.ones((cell, cell)))
        boxes = np.array([[x, y, 4 * cell, 6 * cell]], np.float32)
    grey = grey.clip(0, 255).astype(np.uint8)
    return Photo(f"scene {seed}", lambda: grey, (130, 100), boxes, np.zeros(len(boxes), bool))


def crop_photo(name, load, size):
    return as_crop(Photo(name, load, size))


def crop_of(photo):
    x, y, width, height = photo.boxes[0].astype(int).tolist()
    return crop_photo("crop", lambda: photo.load()[y : y + height, x : x + width], (width, height))


def background(grey):
    return Photo("background", lambda: grey, grey.shape[::-1])


TRAINING = [scene(seed) for seed in range(50)]
HELD_OUT = [scene(seed) for seed in range(50, 70)]


def grow(trainer, training=TRAINING, held_out=HELD_OUT, resume=None, threads=1):
    return list(trainer.grow(training, held_out, resume, threads, lambda status: None))


@pytest.fixture(scope="module")
def snapshots():
    return grow(QUICK)


@pytest.mark.slow
def test_fifty_objects_give_a_model_that_finds_unseen_ones():
    last = grow(replace(QUICK, stages=12, positive_samples=1000, negative_samples=600))[-1]
    search = OpenCVEngine(last.model, "model")
    hits = false_alarms = 0
    for photo in map(scene, range(100, 140)):
        query = Query("default", 24, None, search.default_threshold("default"), 1)
        found = search.find([(photo.load(), query)])[0].boxes
        is_hit = iou(found, photo.boxes)[:, 0] > 0.5
        hits, false_alarms = hits + is_hit.any(), false_alarms + (~is_hit).sum()
    assert hits >= 36
    assert false_alarms <= 4


def test_each_stage_gives_a_model_and_meets_its_targets(snapshots):
    cascades = [read_cascade(snapshot.model, "model") for snapshot in snapshots]
    assert [len(cascade.stages) for cascade in cascades] == [1, 2, 3, 4]
    assert cascades[0].window == (20, 29)
    assert [s.ending for s in snapshots] == [None, None, None, "All 4 stages are trained."]
    windows = cut_positives(TRAINING, (20, 29), 300, False, 0, 1, lambda: None)
    for number, (stage, record) in enumerate(
        zip(cascades[-1].stages, snapshots[-1].rounds, strict=True), 1
    ):
        kept = passes(stage, windows)
        assert kept.mean() >= 0.995
        assert 0 < record.false_alarm_rate < 0.6**number
        assert record.hit_rate >= 0.9
        assert len(record.errors) == record.trees == len(stage.trees)
        windows = windows[kept]


def test_resuming_and_threads_change_nothing(snapshots):
    resumed = grow(QUICK, resume=snapshots[1], threads=3)
    assert [(s.model, s.rounds) for s in resumed] == [(s.model, s.rounds) for s in snapshots[2:]]
    one_stage = grow(replace(QUICK, stages=1))[0].model
    assert grow(replace(QUICK, stages=1), threads=2)[0].model == one_stage
    assert grow(replace(QUICK, stages=1, seed=1))[0].model != one_stage


@pytest.mark.parametrize(
    "settings",
    [
        {"boosting": "discrete"},
        {"boosting": "real", "depth": 3},
        {"feature_set": "all", "depth": 2},
    ],
)
def test_opencv_our_scanner_and_the_trainer_agree(settings, tmp_path):
    model = grow(replace(QUICK, stages=2, false_alarm_rate=0.1, **settings))[-1].model
    cascade = read_cascade(model, "model")
    negatives = Negatives(HELD_OUT, cascade.window, 200, True, 0)
    negatives.top_up(cascade.stages, 1, lambda: None)
    assert len(negatives.windows) > 20
    assert all(passes(stage, negatives.windows).all() for stage in cascade.stages)

    if not hasattr(cv2, "CascadeClassifier"):
        pytest.skip("this OpenCV has no cascade detector")
    (tmp_path / "model.xml").write_bytes(model)
    grey = np.hstack([photo.load() for photo in HELD_OUT[:4]])
    ours = Scanner(cascade).scan(grey, plan_levels(grey.shape[::-1], cascade.window)).boxes
    theirs = cv2.CascadeClassifier(str(tmp_path / "model.xml")).detectMultiScale(grey, 1.1, 0)
    # OpenCV clips each box to the image.
    ours[:, 2:] = np.minimum(ours[:, 2:], grey.shape[::-1] - ours[:, :2])
    assert sorted(ours.tolist()) == sorted(theirs.tolist())


@pytest.mark.parametrize(
    "grey",
    [
        np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8),
        np.zeros((5, 5), np.uint8),
        np.full((200, 200), 128, np.uint8),
    ],
    ids=["tiny", "smaller than the window", "flat"],
)
def test_too_little_background_gives_a_model_and_a_request(grey):
    last = grow(replace(QUICK, stages=20), [*map(crop_of, TRAINING), background(grey)], [])[-1]
    assert "add more backgrounds" in last.ending
    assert read_cascade(last.model, "model").stages


@pytest.mark.parametrize("boosting", ["discrete", "gentle"])
def test_a_background_that_is_the_object_ends_training(boosting):
    grey = np.repeat(np.tile(np.uint8([0, 255]), 12)[None], 24, 0)
    photos = [crop_photo(str(n), lambda: grey, (24, 24)) for n in range(30)]
    photos += [background(grey)] * 30
    trainer = replace(QUICK, stages=20, positive_samples=30, max_trees=5, boosting=boosting)
    assert "do not show the object" in grow(trainer, photos, [])[-1].ending


def test_it_stops_at_the_rate_asked_for():
    last = grow(replace(QUICK, stages=20, stop_rate=0.05))[-1]
    assert "down to the 0.05" in last.ending
    assert len(last.rounds) <= 6


def test_flat_objects_are_refused_with_the_cause():
    flat = crop_photo("flat", lambda: np.full((24, 24), 90, np.uint8), (24, 24))
    with pytest.raises(HaarcadeError, match="too flat"):
        grow(QUICK, [flat, scene(0, with_object=False)], [])


@pytest.mark.parametrize("ignored", [False, True])
def test_objects_are_never_mined_in_any_view(ignored):
    grey = np.random.default_rng(0).integers(0, 100, (60, 100), dtype=np.uint8)
    grey[4:34, 60:80] += 150
    photo = Photo("p", lambda: grey, (100, 60), np.float32([[60, 4, 20, 30]]), np.array([ignored]))
    negatives = Negatives([photo], (24, 24), 100_000, True, 0)
    negatives.top_up([], 1, lambda: None)
    covered = (negatives.windows > 125).mean((1, 2))
    assert 0.2 < covered.max() < (0.3 if ignored else 0.45)


def test_backgrounds_are_mirrored_only_with_the_objects_and_never_turned():
    ramp = np.add.outer(np.arange(40) * 2, np.arange(40) * 4).astype(np.uint8)
    for mirror in (True, False):
        negatives = Negatives([background(ramp)], (24, 24), 1000, mirror, 0)
        negatives.top_up([], 1, lambda: None)
        windows = negatives.windows.astype(int)
        across, down = windows[:, 0, -1] - windows[:, 0, 0], windows[:, -1, 0] - windows[:, 0, 0]
        assert set(np.sign(across)) == ({-1, 1} if mirror else {1})
        assert ((down > 0) & (down < abs(across))).all()


def test_several_classes_ask_for_one():
    photos = [replace(scene(0), labels=np.array([name])) for name in ("cat", "dog", "dog")]
    with pytest.raises(HaarcadeError, match=r"--label: cat \(1\), dog \(2\)"):
        grow(QUICK, photos, [])


def test_the_first_copy_is_the_crop_and_mirroring_can_be_turned_off():
    ramp = np.tile(np.arange(24, dtype=np.uint8) * 10, (24, 1))
    photos = [crop_photo("ramp", lambda: ramp, (24, 24))]
    for mirror, rising in (True, 5), (False, 10):
        windows = cut_positives(photos, (24, 24), 10, mirror, 0, 1, lambda: None)
        assert np.array_equal(windows[0], ramp)
        assert (windows[:, 12, -1] > windows[:, 12, 0]).sum() == rising


@pytest.mark.parametrize(
    "setting", [{"hit_rate": 99.5}, {"window": (2, 24)}, {"boosting": "logit"}, {"stages": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(UsageError, match=f"{next(iter(setting))} must be"):
        ClassicTrainer(**setting)
