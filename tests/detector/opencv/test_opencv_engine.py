from pathlib import Path

import cv2
import numpy as np
import pytest

from haarcade import Detector
from haarcade.engine import Query
from haarcade.opencv.engine import OpenCVEngine
from random_cascades import random_cascade, random_image, to_xml

STOCK = Path(cv2.data.haarcascades) / "haarcascade_frontalface_default.xml"
needs_stock = pytest.mark.skipif(not STOCK.exists(), reason="needs OpenCV 4's models")


@pytest.fixture(scope="module")
def search():
    return OpenCVEngine(
        to_xml(random_cascade(np.random.default_rng(1), "lbp", (12, 18), 1, 6)), "a"
    )


@pytest.fixture(scope="module")
def grey():
    return random_image(np.random.default_rng(0), 200, 150)


@needs_stock
def test_the_default_threshold_is_opencvs_default_of_three_neighbours(samples):
    photo = cv2.imread(str(samples / "astronaut.jpg"))
    expected = cv2.CascadeClassifier(str(STOCK)).detectMultiScale(photo)
    found = Detector(STOCK).detect(photo)
    assert sorted(found.boxes.tolist()) == sorted(expected.tolist())
    assert len(Detector(STOCK, threshold=0).detect(photo)) > len(found)


def test_scores_are_sorted_and_thresholded(search, grey):
    every = search.find([(grey, Query("default", 18, None, 0, 1))])[0]
    assert every.boxes.dtype == every.scores.dtype == np.float32
    assert (np.diff(every.scores) <= 0).all()
    kept = search.find([(grey, Query("default", 18, None, 0.5, 2))])[0]
    assert 0 < len(kept) < len(every)
    np.testing.assert_equal(kept.boxes, every.boxes[every.scores >= 0.5])


def test_sizes_are_heights_and_are_kept_to(search, grey):
    heights = search.find([(grey, Query("thorough", 30, 40, 0, 1))])[0].boxes[:, 3]
    assert 29 <= heights.min() <= heights.max() <= 40
    assert search.find([(grey, Query("fast", 151, None, 0, 1))])[0].boxes.shape == (0, 4)
    assert len(search.find([(grey[:1, :1], Query("fast", 8, None, 0, 1))])[0]) == 0


@needs_stock
def test_attention_is_fullest_on_the_face(samples):
    grey = cv2.imread(str(samples / "astronaut.jpg"), cv2.IMREAD_GRAYSCALE)
    search = OpenCVEngine(STOCK.read_bytes(), STOCK.name)
    heat = search.attention(grey, Query("default", 24, None, 0, 2))
    x, y, width, height = search.find([(grey, Query("default", 24, None, 0.5, 1))])[0].boxes[0]
    assert (heat.shape, heat.dtype, heat.min()) == (grey.shape, np.float32, 0)
    assert heat[int(y + height / 2), int(x + width / 2)] == 1
    assert heat.mean() < 0.4


def test_attention_on_a_tiny_image_is_zero(search, grey):
    np.testing.assert_equal(
        search.attention(grey[:3, :4], Query("fast", 8, None, 0, 1)), np.zeros((3, 4))
    )
