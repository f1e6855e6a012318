import io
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

import haarcade
from haarcade import Detections, Detector
from haarcade.boxes import iou
from haarcade.engine import Description, Query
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
    return np.c_[found.boxes, found.scores, found.landmarks.reshape(len(found), 10)].tolist()


def test_a_search_may_do_without_points(detector, photo):
    query = Query("default", 24, None, detector.threshold, 1, wants_points=False)
    (rough,), whole = detector.engine.find([(photo, query)]), detector.detect(photo)
    assert rough.landmarks is None and rough.scores.tolist() == whole.scores.tolist()
    assert finds(rough[0], FACE)


@pytest.mark.parametrize("preset", ["fast", "default", "thorough"])
def test_finds_the_face_and_its_eyes(photo, preset):
    found = Detector("face", preset).detect(photo)
    assert finds(found[0], FACE)
    assert found.boxes.dtype == found.scores.dtype == found.landmarks.dtype == np.float32
    np.testing.assert_allclose(found[0].landmarks[:2], EYES, atol=5)


def test_every_kind_of_array_gives_the_same(detector, photo):
    spaced, read_only = np.repeat(photo, 2, axis=1)[:, ::2], photo.copy()
    read_only.flags.writeable = False
    expected = everything(detector.detect(photo))
    for image in read_only, cv2.cvtColor(photo, cv2.COLOR_BGR2BGRA), spaced, photo.copy("F"):
        assert everything(detector.detect(image)) == expected
    for code in cv2.COLOR_BGR2RGB, cv2.COLOR_BGR2RGBA:
        assert everything(detector.detect(cv2.cvtColor(photo, code), channels="rgb")) == expected
    assert finds(detector.detect(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)), FACE)


def test_every_form_of_a_file_gives_the_same(detector, samples):
    path = samples / "astronaut.jpg"
    expected = everything(detector.detect(path))
    with path.open("rb") as file:
        for image in str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), file:
            assert everything(detector.detect(image)) == expected
    assert finds(detector.detect(Image.open(path)), FACE)


def test_a_result_knows_its_image_and_model(detector, photo):
    found = detector.detect(photo[:300])
    assert (found.image_size, found[0].label) == ((512, 300), "face")
    assert (found.class_names, found.landmark_names[0]) == (("face",), "left_eye")


@pytest.mark.parametrize("kind", [list, tuple, iter])
def test_a_batch_gives_each_result_in_order(detector, photo, kind):
    images = [photo[shift:250, 100 + shift : 350] for shift in range(0, 35, 7)]
    batch = detector.detect(kind(images), threads=3, threshold=0.5)
    assert list(map(everything, batch)) == [
        everything(detector.detect(image, threshold=0.5)) for image in images
    ]
    assert detector.detect(kind([])) == []


@pytest.mark.parametrize("rotate", [False, True])
def test_images_that_share_a_search_give_what_they_give_alone(detector, samples, photo, rotate):
    rgb = photo[..., ::-1]
    large = cv2.resize(rgb[:250], (1200, 586))
    images = [rgb[:300], samples / "astronaut.jpg", large, np.rot90(rgb), rgb[..., 1], rgb[:9]]
    options = {"threshold": 0.01, "channels": "rgb", "rotate": rotate, "threads": 1}
    alone = [detector.detect(image, **options).to_list() for image in images]
    assert [found.to_list() for found in detector.detect(images, **options)] == alone
    assert all(alone[:3])


def test_a_batch_names_the_item_that_failed(detector, photo):
    with pytest.raises(ImageError, match="item 1 of the batch: an image may have"):
        detector.detect([photo[:30], np.zeros((1, 70_000), np.uint8), photo[:30]], threads=1)
    with pytest.raises(ImageError, match="item 1 of the batch"):
        detector.detect([photo[:30], b"not an image"])


@pytest.mark.parametrize(
    ("own", "made_with", "called_with", "searched"),
    [
        (None, {}, {}, (24, None)),
        (None, {"max_size": 90}, {"min_size": 30}, (30, 90)),
        ((40, 200), {}, {}, (40, 200)),
        ((40, 200), {"min_size": 20}, {}, (20, 200)),
        ((40, 200), {"min_size": 300}, {}, (300, None)),
        ((40, 200), {}, {"min_size": 300}, (300, None)),
        ((40, 200), {}, {"max_size": 500}, (40, 500)),
        ((40, 200), {}, {"max_size": 30}, (24, 30)),
        ((40, 200), {"max_size": np.inf}, {}, (40, None)),
        ((5, 20), {}, {}, (8, 20)),
    ],
)
def test_sizes_default_to_the_models_own(monkeypatch, own, made_with, called_with, searched):
    queries = []

    class Engine:
        description = Description(("sign",), size_range=own)

        def find(self, searches):
            queries.extend((query.min_size, query.max_size) for _, query in searches)
            return [Detections.empty()]

    monkeypatch.setattr("haarcade.detector.open_engine", lambda content, model: Engine())
    Detector(threshold=0.5, **made_with).detect(np.zeros((9, 9), np.uint8), **called_with)
    assert queries == [searched]


def test_the_package_has_its_version_and_every_name_that_it_lists():
    assert haarcade.__version__[0].isdigit()
    assert all(getattr(haarcade, name) for name in dir(haarcade))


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
    ("name", "values"),
    [
        ("preset", ["best", "", 1, ["fast"]]),
        ("min_size", [0, np.nan, np.inf, "24", (30, 30), True]),
        ("max_size", [0, 20, np.nan, "90"]),
        ("threshold", [2, "0.5"]),
        ("threads", [0, 1.5, "2"]),
    ],
)
def test_a_wrong_setting_is_named(detector, photo, name, values):
    for value in values:
        with pytest.raises(UsageError, match=name):
            Detector(**{"min_size": 24, name: value})
        with pytest.raises(UsageError, match=name):
            detector.detect(photo, **{"min_size": 24, name: value})


def test_other_wrong_arguments_are_named(detector, photo):
    with pytest.raises(UsageError, match="model"):
        Detector(None)
    for wrong in {"rotate": 90}, {"channels": "hsv"}:
        with pytest.raises(UsageError, match=next(iter(wrong))):
            detector.detect(photo, **wrong)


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_recall_on_fddb(detector, real_data):
    results = [
        (photo, detector.detect(photo.load(), threshold=0))
        for photo in read_set(real_data / "fddb-1-5")
    ]
    assert score("face", detector.threshold, results).recall_at(144) >= 0.87
