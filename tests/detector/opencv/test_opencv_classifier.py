import inspect
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from compare_opencv import random_case, results
from haarcade import CascadeClassifier, Detector
from haarcade.errors import ImageError, ModelError, UsageError
from opencv_reference import stock_models
from random_cascades import KINDS, random_cascade, random_image, to_xml

needs_opencv_4 = pytest.mark.skipif(not hasattr(cv2, "CascadeClassifier"), reason="needs OpenCV 4")
METHODS = ["detectMultiScale", "detectMultiScale2", "detectMultiScale3"]


@pytest.fixture(scope="module")
def photos(samples):
    return [cv2.imread(str(samples / name)) for name in ("astronaut.jpg", "hopper.jpg")]


@pytest.fixture
def xml(tmp_path):
    path = tmp_path / "modèle.xml"
    path.write_bytes(to_xml(random_cascade(np.random.default_rng(1), "tilted", (14, 18), stages=8)))
    return path


def assert_same(model, cases):
    ours, theirs = CascadeClassifier(model), cv2.CascadeClassifier(str(model))
    assert ours.getOriginalWindowSize() == theirs.getOriginalWindowSize()
    for case in cases:
        assert results(ours, *case) == results(theirs, *case), case[1]


@needs_opencv_4
@pytest.mark.parametrize("model", stock_models(), ids=lambda path: path.stem)
@pytest.mark.slow
def test_stock_models_match_opencv(model, photos):
    chance = random.Random(model.name)
    assert_same(model, [random_case(photo, chance) for photo in photos * 3])


@needs_opencv_4
@pytest.mark.parametrize("model", stock_models(), ids=lambda path: path.stem)
@pytest.mark.slow
def test_stock_models_match_opencv_on_real_photos(model, real_data):
    chance = random.Random(model.name)
    paths = chance.sample(sorted((real_data / "fddb-1-5").rglob("*.jpg")), 4)
    assert_same(model, [random_case(cv2.imread(str(path)), chance) for path in paths])


@needs_opencv_4
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.slow
def test_lenient_cascades_match_opencv_up_to_the_edges(kind, depth, tmp_path):
    rng, chance, path = np.random.default_rng(depth), random.Random(depth), tmp_path / "a.xml"
    path.write_bytes(to_xml(random_cascade(rng, kind, (19, 13), depth, stages=6)))
    sizes = rng.integers(30, 300, (12, 2))
    assert_same(path, [random_case(random_image(rng, *size), chance) for size in sizes])


@needs_opencv_4
@pytest.mark.parametrize("depth", [1, 2])
def test_swapped_leaves_are_read_as_opencv_reads_them(depth, photos, tmp_path):
    content = to_xml(random_cascade(np.random.default_rng(0), "lbp", (12, 12), depth))
    assert b">0 -1 " in content
    (tmp_path / "a.xml").write_bytes(content.replace(b">0 -1 ", b">-1 0 "))
    assert_same(tmp_path / "a.xml", [(photos[0][:150, :150], {})])


@needs_opencv_4
@pytest.mark.slow
def test_results_have_the_types_that_opencv_gives(photos):
    model = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
    ours, theirs = CascadeClassifier(model), cv2.CascadeClassifier(model)
    photo = cv2.resize(photos[0], (160, 160))
    images = [photo, cv2.cvtColor(photo, cv2.COLOR_BGR2BGRA), photo[:, ::-1, 1], photo[..., :1]]
    images += [cv2.UMat(photo), photo * 0, photo[:5], photo[:0], None]
    for image in images:
        for method in METHODS:
            extra = {"outputRejectLevels": True} if method.endswith("3") else {}
            for arguments in (), (None,) * 5, (1.1, 2, cv2.CASCADE_FIND_BIGGEST_OBJECT, [9, 9]):
                found, expected = (
                    getattr(each, method)(image, *arguments, **extra) for each in (ours, theirs)
                )
                assert repr(found) == repr(expected)


@needs_opencv_4
@pytest.mark.parametrize("method", [*METHODS, "load", "empty", "getOriginalWindowSize"])
def test_arguments_have_opencvs_names_and_order(method):
    documented = getattr(cv2.CascadeClassifier, method).__doc__.split("(")[1].split(")")[0]
    ours = inspect.signature(getattr(CascadeClassifier(), method)).parameters
    assert ", ".join(ours) == documented.replace("[", "").replace("]", "")


@pytest.mark.slow
def test_eight_threads_sharing_one_classifier_give_the_serial_results(xml):
    classifier, rng = CascadeClassifier(xml), np.random.default_rng(0)
    images = [random_image(rng, *rng.integers(100, 400, 2)) for _ in range(48)]
    serial = [classifier.detectMultiScale2(image) for image in images]
    assert all(len(boxes) for boxes, _ in serial)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(classifier.detectMultiScale2, images)), serial)


def test_it_pickles(xml, photos):
    classifier = CascadeClassifier(xml)
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_equal(
        copy.detectMultiScale(photos[0]), classifier.detectMultiScale(photos[0])
    )


def test_load_reports_failure_and_leaves_it_empty(xml):
    classifier = CascadeClassifier()
    assert classifier.empty()
    assert classifier.load(str(xml)) is True
    assert not classifier.empty()
    for wrong in xml.with_name("missing.xml"), xml.parent, "":
        assert classifier.load(wrong) is False
    with pytest.raises(ModelError, match="empty"):
        classifier.detectMultiScale(np.zeros((30, 30), np.uint8))


def test_the_constructor_names_a_missing_or_damaged_file(xml):
    with pytest.raises(ModelError, match=r"mine\.xml"):
        CascadeClassifier("mine.xml")
    with pytest.raises(ModelError, match=r'haarcascade_eye\.xml.*data/haarcascades.*"face"'):
        CascadeClassifier("nowhere/haarcascade_eye.xml")
    xml.write_bytes(xml.read_bytes()[:500])
    with pytest.raises(ModelError, match=r"modèle\.xml.*cut short"):
        CascadeClassifier(xml)


def test_wrong_arguments_are_named(xml, photos):
    with pytest.raises(UsageError, match="minSize"):
        CascadeClassifier(xml).detectMultiScale(photos[0], minSize=30)
    with pytest.raises(ImageError, match="uint8"):
        CascadeClassifier(xml).detectMultiScale(photos[0] / 255)


def test_the_bundled_model_serves_an_old_program(photos):
    classifier = CascadeClassifier("face")
    boxes, counts = classifier.detectMultiScale2(photos[0], 1.1, 5, minSize=(30, 30))
    assert (boxes.dtype, counts.dtype) == (np.int32, np.int32)
    x, y, width, height = boxes[0] / len(photos[0])
    assert x < 0.44 < x + width < 0.6
    assert y < 0.23 < y + height < 0.45
    assert classifier.detectMultiScale(photos[0], minSize=(300, 300)) == ()
    assert classifier.detectMultiScale(photos[0] * 0, maxSize=(5, 5)) == ()


def test_a_colour_model_is_given_the_colour(photos, monkeypatch):
    nothing, given = Detector().detect(photos[0] * 0), []
    monkeypatch.setattr(Detector, "detect", lambda _, image, **__: given.append(image) or nothing)
    classifier = CascadeClassifier("face")
    classifier._model.uses_colour = True
    classifier.detectMultiScale(photos[0])
    np.testing.assert_array_equal(given, [photos[0]])
