import cv2
import numpy as np
import pytest

from drawn import found, noise
from haarcade import draw
from haarcade.errors import UsageError

BOXES = [20, 40, 30, 30], [60, 40, 30, 30]


@pytest.fixture
def written(monkeypatch):
    texts = []
    monkeypatch.setattr(cv2, "putText", lambda image, text, *_: texts.append(text))
    return texts


def test_a_box_leaves_the_face_alone():
    image = draw(noise(100), found([20, 20, 60, 60]))
    assert np.array_equal(image[21:79, 21:79], noise(100)[21:79, 21:79])
    edges = np.r_[image[19, 20:80], image[80, 20:80], image[20:80, 19], image[20:80, 80]]
    assert len(np.unique(edges, axis=0)) == 1


def test_a_grey_image_is_drawn_on_in_colour():
    assert len(set(draw(noise(100)[..., 0], found(*BOXES))[55, 19])) == 3


def test_one_class_goes_unnamed(written):
    cats = found(*BOXES, labels=np.array(["cat", "cat"]), class_names=("cat",))
    draw(noise(100), cats)
    draw(noise(100), cats, captions=["#1", "#2"])
    assert written == ["#1", "#2"]


def test_each_of_several_classes_has_its_name_and_keeps_its_colour(written):
    pets = found(*BOXES, labels=np.array(["dog", "cat"]), class_names=("cat", "dog"))
    both, dog = draw(noise(100), pets, captions=["#1", "#2"]), draw(noise(100), pets[:1])
    assert written == ["dog #1", "cat #2", "dog"]
    assert dog[55, 19].tolist() == both[55, 19].tolist() != both[55, 59].tolist()


def test_other_scripts_are_written_in_latin_letters(written):
    draw(noise(100), found(*BOXES), captions=["crème", "кошка"])
    assert written == ["creme", "koshka"]


@pytest.mark.parametrize("captions", [["one"], "ab", 5])
def test_captions_must_match_the_boxes(captions):
    with pytest.raises(UsageError, match="captions"):
        draw(noise(100), found(*BOXES), captions=captions)
