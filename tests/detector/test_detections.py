import json
import pickle

import numpy as np
import pytest

from drawn import EYES, found, leaning
from haarcade import Detections


@pytest.fixture
def two():
    boxes = np.float32([[10.25, 20, 30, 40], [-5, 70, 20, 50]])
    points = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    labels = np.array(["cat", "<b>dog"])
    return Detections(boxes, np.float32([0.9, 0.6]), points, labels, (100, 80), ("cat",), EYES)


def test_an_index_gives_what_iterating_gives(two):
    for row, each in enumerate(two):
        for same in two[row], two[row - 2], two[np.int64(row)]:
            assert (same.label, same.score) == (each.label, each.score)
            assert np.array_equal(same.box, two.boxes[row])
            assert np.array_equal(same.landmarks, two.landmarks[row])
    with pytest.raises(IndexError):
        two[2]


def test_a_detection_unpacks_into_three_and_serves_as_one_row(two):
    box, score, landmarks = two[1]
    assert (box.tolist(), score, landmarks.shape) == ([-5, 70, 20, 50], two.scores[1], (3, 2))
    assert np.array_equal(two[1].boxes, two[1:].boxes)
    assert np.array_equal(two[1].scores, two[1:].scores)


@pytest.mark.parametrize("rows", [slice(1, None), [1], np.array([False, True])])
def test_a_selection_keeps_the_size_and_names(two, rows):
    picked = pickle.loads(pickle.dumps(two[rows]))
    assert picked.to_list() == two.to_list()[1:]
    assert (picked.image_size, picked.class_names) == ((100, 80), ("cat",))
    assert picked.landmark_names == EYES


def test_to_list_is_json(two):
    assert json.loads(json.dumps(two.to_list()))[0] == {
        "box": [10.25, 20, 30, 40],
        "score": 0.9,
        "label": "cat",
        "landmarks": [[0, 1], [2, 3], [4, 5]],
    }
    assert found([1, 2, 3, 4]).to_list()[0]["landmarks"] is None


def test_pixel_boxes_stop_at_the_images_edge(two):
    assert two.pixel_boxes.tolist() == [[10, 20, 30, 40], [0, 70, 15, 10]]
    assert found([90, -9, 5, 5], image_size=(50, 50)).pixel_boxes.tolist() == [[50, 0, 0, 0]]
    assert found([-2, 3, 9, 9]).pixel_boxes.tolist() == [[0, 3, 7, 9]]


def test_an_empty_result_keeps_its_shapes(two):
    for empty in Detections.empty(EYES), two[[]], two[:0].resized((5, 5)):
        assert (empty.pixel_boxes.shape, empty.landmarks.shape) == ((0, 4), (0, 3, 2))
        assert empty.to_list() == list(empty) == []


def test_joining_keeps_landmarks_if_every_row_has_them(two):
    assert Detections.join([two[1:], found(), two[:1]]).to_list() == two.to_list()[::-1]
    mixed = Detections.join([two, found([1, 2, 3, 4])])
    assert (mixed.landmarks, mixed.labels[2], mixed.image_size) == (None, "object", (100, 80))


def test_a_quarter_turn_swaps_a_boxs_sides():
    face = leaning([10, 20, 30, 40], 0)
    turned = face.transformed([[0, -1, 100], [1, 0, 0]])
    assert turned.boxes.tolist() == [[40, 10, 40, 30]]
    assert turned.landmarks == pytest.approx(leaning([40, 10, 40, 30], 90).landmarks)


def test_resizing_scales_each_axis(two):
    larger = two.resized((200, 240))
    assert (larger.boxes[0].tolist(), larger.image_size) == ([20.5, 60, 60, 120], (200, 240))
    assert larger.landmarks[0, 1].tolist() == [4, 9]


def test_a_notebook_gets_a_short_table_with_names_as_text(two):
    assert "<td>&lt;b&gt;dog</td><td>0.600</td>" in two._repr_html_()
    many = two[[0] * 500]._repr_html_()
    assert "500 found" in many and many.count("<tr>") == 51
