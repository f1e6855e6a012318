from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from haarcade import Detections, Detector
from haarcade.boxes import areas, iou
from haarcade.engine import Query
from haarcade.turned import find_at_any_angle

CENTRE, EYES = (100, 80), [[89, 71], [111, 72]]


@pytest.fixture(scope="module")
def detector():
    return Detector(threads=2)


@pytest.fixture(scope="module")
def portrait(samples):
    photo = cv2.imread(str(samples / "astronaut.jpg"))
    return cv2.warpAffine(photo, np.float32([[0.5, 0, -13], [0, 0.5, 20]]), (240, 170))


@pytest.mark.parametrize("degrees", [0, 25, 60, 90, 120, 180, 205, 270, 300])
def test_a_turned_face_is_found_once_with_its_eyes(detector, portrait, degrees):
    matrix = cv2.getRotationMatrix2D(CENTRE, degrees, 1)
    found = detector.detect(cv2.warpAffine(portrait, matrix, (240, 170)), rotate=True)
    (face,) = found[iou(found.boxes, np.array([[75, 55, 50, 50]]))[:, 0] > 0.2]
    assert face.box[:2] + face.box[2:] / 2 == pytest.approx(CENTRE, abs=8)
    assert face.landmarks[:2] == pytest.approx(np.c_[EYES, [1, 1]] @ matrix.T, abs=4)
    assert (face.label, found.image_size) == ("face", (240, 170))


def test_upright_faces_stay_as_they_were(detector, portrait):
    turned = detector.detect(portrait, rotate=True)
    assert turned.to_list() == detector.detect(portrait).to_list() != []


def test_sizes_limit_the_turned_search(detector, portrait):
    sideways = np.rot90(portrait)
    assert len(detector.detect(sideways, rotate=True, min_size=36, max_size=70)) == 1
    assert not len(detector.detect(sideways, rotate=True, max_size=30))
    assert not len(detector.detect(sideways, rotate=True, min_size=100))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40_000), (700, 2, 3)])
def test_any_shape_of_image_is_searched(detector, shape):
    found = detector.detect(np.zeros(shape, np.uint8), rotate=True, min_size=70)
    assert found.landmarks.shape == (0, 5, 2)


@pytest.mark.parametrize(("share", "kept"), [(0.2, 1), (0.95, 0)])
def test_a_turned_box_needs_higher_odds_the_larger_it_is(share, kept):
    def find(image, query):
        """Gives 0.95 to a box in the middle of each turn and close-up, and to none upright."""
        side = len(image) * (share if query.preset == "fast" else 0.5)
        box = [(len(image) - side) / 2] * 2 + [side] * 2
        found = Detections(np.float32([box]), np.float32([0.95]), image_size=image.shape)
        return found[: int(len(image) != 300)]

    engine = SimpleNamespace(find=lambda searches: [find(*each) for each in searches])
    query = Query("default", 24, None, 0.5, 1)
    (found,) = find_at_any_angle(engine, [(np.zeros((300, 300), np.uint8), query)])
    assert len(found) == kept
    assert (found.scores < 0.9).all()


def test_no_box_swallows_a_whole_scene(real_data):
    detector = Detector(preset="thorough")
    found = detector.detect(real_data / "cases/blurred-whole.jpg", rotate=True, threshold=0.3)
    assert len(found) > 5
    assert areas(found.boxes).max() < 0.1 * np.prod(found.image_size)
