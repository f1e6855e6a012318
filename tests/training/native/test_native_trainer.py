import cv2
import numpy as np
import pytest

from haarcade import Detector
from haarcade.errors import HaarcadeError, UsageError
from haarcade.native.file import load_cascade
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.matching import HIT, match
from haarcade_training.native.shapes import learn_shape
from haarcade_training.native.trainer import NativeTrainer

TRAINER = NativeTrainer(effort=0.3, views=2)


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


def test_any_set_with_points_gets_landmarks(snapshots, tmp_path):
    (tmp_path / "model.npz").write_bytes(snapshots[-1].model)
    detector = Detector(tmp_path / "model.npz")
    for photo in PHOTOS[120:]:
        found = detector.detect(photo.load())[0]
        assert match(found.boxes, found.scores, photo).outcomes.tolist() == [HIT]
        assert np.abs(found.landmarks - photo.points).mean() < 0.03 * photo.boxes[0, 3]


def test_every_round_leaves_a_model_and_only_the_last_an_ending(snapshots):
    assert all(load_cascade(snapshot.model, "model") for snapshot in snapshots)
    assert [bool(snapshot.ending) for snapshot in snapshots] == [False] * 6 + [True]


def test_resuming_on_other_threads_gives_the_same_model(snapshots):
    assert grow(snapshots[1], threads=3)[-1].model == snapshots[-1].model


def test_views_need_points_and_training_needs_background():
    bare = [Photo(p.name, p.load, p.size, p.boxes, p.ignored) for p in PHOTOS[:20]]
    with pytest.raises(UsageError, match="points"):
        next(TRAINER.grow(bare, bare, None, 1, print))
    crops = [Photo(p.name, p.load, p.size, p.boxes, p.ignored, has_background=False) for p in bare]
    with pytest.raises(HaarcadeError, match="background"):
        next(NativeTrainer().grow(crops, crops, None, 1, print))
