from dataclasses import replace

import cv2
import numpy as np
import pytest

from haarcade import Detector
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, Node, Rectangle
from haarcade.opencv.writer import cascade_xml
from haarcade_training.classic.selection import choose_on
from haarcade_training.datasets.photo import Photo

SPOT = HaarSplit([Rectangle(0, 0, 12, 12, -1.0), Rectangle(3, 3, 6, 6, 4.0)], 1.6)
BRIGHT_CENTRE = ClassicStage(0.0, [Node(SPOT, -1.0, 1.0)])
NOTHING_PASSES = ClassicStage(5.0, BRIGHT_CENTRE.trees)


@pytest.fixture
def photos():
    image = np.zeros((80, 80), np.uint8)
    image[30:50, 30:50] = 255
    box = np.array([[20, 20, 40, 40]], np.float32)
    return [Photo(str(n), image.copy, (80, 80), box, np.zeros(1, bool)) for n in range(25)]


def test_a_stage_that_harms_is_dropped_and_one_that_does_not_is_kept(photos):
    cascade = ClassicCascade((12, 12), [BRIGHT_CENTRE, BRIGHT_CENTRE, NOTHING_PASSES])
    assert len(choose_on(photos, cascade, 0, 1, lambda: None).stages) == 2
    assert len(choose_on(photos[:5], cascade, 0, 1, lambda: None).stages) == 3


def test_a_threshold_that_finds_nothing_is_lowered(photos):
    cascade = ClassicCascade((12, 12), [BRIGHT_CENTRE], threshold=0.9999)
    assert choose_on(photos, cascade, 0, 1, lambda: None).threshold < 0.99


def test_the_threshold_is_stored_where_opencv_ignores_it(tmp_path):
    path = tmp_path / "model.xml"
    path.write_bytes(cascade_xml(replace(ClassicCascade((12, 12), [BRIGHT_CENTRE]), threshold=0.7)))
    assert Detector(path).threshold == 0.7
    assert not cv2.CascadeClassifier(str(path)).empty()
