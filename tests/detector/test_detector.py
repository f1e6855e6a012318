import multiprocessing
import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from haarcade import Detector
from haarcade.boxes import iou
from haarcade.errors import ImageError, UsageError
from haarcade_training.datasets import read_set
from haarcade_training.evaluation.scoring import score

FACE = np.array([[178, 64, 92, 112]])
EYES = [[204, 101], [247, 104]]


@pytest.fixture(scope="module")
def detector():
    return Detector()


@pytest.fixture(scope="module")
def photo(samples):
    return cv2.imread(str(samples / "astronaut.jpg"))


def finds(found, box):
    return bool((iou(found.boxes, np.array(box).reshape(1, 4)) > 0.5).any())


def everything(found):
    return np.c_[found.boxes, found.scores, found.landmarks.reshape(len(found), -1)].tolist()


@pytest.mark.parametrize("preset", ["fast", "default", "thorough"])
def test_finds_the_face_and_its_eyes(photo, preset):
    found = Detector("face", preset).detect(photo)
    assert finds(found[0], FACE)
    assert found.boxes.dtype == found.scores.dtype == found.landmarks.dtype == np.float32
    np.testing.assert_allclose(found[0].landmarks[:2], EYES, atol=5)


def test_every_kind_of_input_gives_the_same(detector, photo, samples):
    grey = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    spaced = np.zeros((512, 1024, 3), np.uint8)
    spaced[:, ::2] = photo
    read_only = grey.copy()
    read_only.flags.writeable = False
    expected = everything(detector.detect(photo))
    bgra = cv2.cvtColor(photo, cv2.COLOR_BGR2BGRA)
    for image in grey, read_only, bgra, spaced[:, ::2], np.asfortranarray(photo):
        assert everything(detector.detect(image)) == expected
    for image in samples / "astronaut.jpg", Image.open(samples / "astronaut.jpg"):
        assert finds(detector.detect(image), FACE)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (7, 9), (24, 19), (300, 200, 3)])
def test_an_empty_result_keeps_its_shape(detector, shape):
    image = np.zeros(shape, np.uint8)
    found = detector.detect(image)
    assert (found.boxes.shape, found.scores.shape) == ((0, 4), (0,))
    assert found.landmarks.shape == (0, 5, 2)
    assert detector.attention(image).shape == shape[:2]


@pytest.mark.parametrize("image", [np.zeros((9, 9)), np.zeros((9, 9, 2), np.uint8), None])
def test_a_wrong_image_is_told_what_to_pass(detector, image):
    with pytest.raises(ImageError, match="pass "):
        detector.detect(image)


@pytest.mark.parametrize(
    "setting",
    [{"preset": "best"}, {"min_size": 0}, {"min_size": np.nan}, {"threshold": 2}, {"threads": 0}],
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(UsageError, match=next(iter(setting))):
        Detector(**setting)


def test_threshold_zero_returns_every_candidate_best_first(detector, photo):
    usual, every = detector.detect(photo), detector.detect(photo, threshold=0)
    assert len(every) > len(usual)
    assert (np.diff(every.scores) <= 0).all()
    assert everything(every[every.scores >= detector.threshold]) == everything(usual)
    assert [each.score for each in every] == every.scores.tolist()


def test_sizes_limit_the_search(detector, photo):
    small = cv2.resize(photo, None, fx=0.22, fy=0.22, interpolation=cv2.INTER_AREA)
    assert finds(detector.detect(small), FACE * 0.22)
    assert not len(detector.detect(small, min_size=48))
    assert finds(detector.detect(photo, min_size=100, max_size=120), FACE)
    assert not finds(detector.detect(photo, max_size=50), FACE)


@pytest.mark.parametrize(
    "edges", [(194, 0, 512, 512), (0, 85, 512, 512), (0, 0, 256, 512), (172, 70, 276, 174)]
)
def test_finds_a_face_cut_by_the_edge(detector, photo, edges):
    left, top, right, bottom = edges
    assert finds(detector.detect(photo[top:bottom, left:right]), FACE - [left, top, 0, 0])


@pytest.mark.parametrize("degrees", [-30, 30])
def test_finds_a_tilted_face(detector, photo, degrees):
    matrix = cv2.getRotationMatrix2D((224, 120), degrees, 1)
    found = detector.detect(cv2.warpAffine(photo, matrix, (512, 512)))
    assert finds(found[0], FACE)
    np.testing.assert_allclose(found[0].landmarks[:2], np.c_[EYES, [1, 1]] @ matrix.T, atol=6)


def test_finds_a_dim_face(detector, photo):
    assert finds(detector.detect(photo // 4), FACE)


def test_finds_every_face_in_a_crowd(detector, photo):
    head = cv2.resize(photo[20:220, 124:324], (60, 60), interpolation=cv2.INTER_AREA)
    assert len(detector.detect(np.tile(head, (20, 25, 1)))) == 500


def test_attention_is_deepest_on_the_face(detector, photo):
    heat = detector.attention(photo)
    assert heat[105:135, 210:240].max() > 0.9 > 0.5 > heat.mean()


def test_any_number_of_threads_gives_the_same(detector, photo):
    wide = np.tile(photo, (2, 3, 1))
    results = [everything(detector.detect(wide, threshold=0, threads=n)) for n in (1, 2, 7)]
    assert results[0] == results[1] == results[2]


def test_threads_share_one_detector(detector, photo):
    images = [photo[shift:, shift:] for shift in range(24)]
    with ThreadPoolExecutor(8) as pool:
        shared = list(pool.map(lambda image: everything(detector.detect(image)), images))
    assert shared == [everything(detector.detect(image)) for image in images]


def test_survives_pickling(detector, photo):
    copy = pickle.loads(pickle.dumps(detector))
    assert everything(copy.detect(photo)) == everything(detector.detect(photo))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_works_after_a_fork(photo):
    detector = Detector(threads=3)
    expected = everything(detector.detect(photo))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert everything(pool.apply_async(detector.detect, [photo]).get(60)) == expected


@pytest.mark.parametrize(("name", "features"), [("generic", ""), ("haswell", "+avx2")])
def test_other_processors_give_the_same(detector, samples, tmp_path, name, features):
    if features and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("not an x86 processor")
    code = (
        "import pickle, sys, haarcade\n"
        "pickle.dump(haarcade.Detector(threshold=0).detect(sys.argv[1]), sys.stdout.buffer)"
    )
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    path = samples / "astronaut.jpg"
    found = pickle.loads(
        subprocess.check_output([sys.executable, "-c", code, path], env=environment)
    )
    assert everything(found) == everything(detector.detect(path, threshold=0))


def test_recall_on_fddb(detector, real_data):
    results = [
        (photo, detector.detect(photo.load(), threshold=0))
        for photo in read_set(real_data / "fddb-1-5")
    ]
    assert score("face", detector.threshold, results).recall_at(144) >= 0.87
