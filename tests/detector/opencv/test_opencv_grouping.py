import cv2
import numpy as np
import pytest

from haarcade import groupRectangles
from haarcade.errors import UsageError


def random_boxes(seed):
    rng = np.random.default_rng(seed)
    seeds = np.hstack([rng.integers(-60, 200, (25, 2)), rng.integers(8, 120, (25, 2))])
    boxes = seeds[rng.integers(0, 25, 150)] + rng.integers(-6, 7, (150, 4))
    return boxes.tolist(), int(rng.integers(1, 5)), float(rng.choice([0.05, 0.2, 0.2, 0.5]))


def slow_group(boxes, threshold, eps):
    boxes = np.array(boxes)
    edges = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    allowed = eps * np.minimum(boxes[:, None, 2:], boxes[:, 2:]).sum(2) * 0.5
    linked = np.abs(edges[:, None] - edges).max(2) <= allowed
    for middle in range(len(boxes)):
        linked |= linked[:, [middle]] & linked[middle]
    clusters = [
        (np.rint(np.float32(boxes[members].sum(0)) * (1 / np.float32(count))), count)
        for members in linked[np.unique(linked.argmax(1))]
        if (count := members.sum()) > threshold
    ]

    def is_inside(inner, outer):
        margin = np.rint(outer[2:].astype(float) * eps)
        far = inner[:2] + inner[2:] <= outer[:2] + outer[2:] + margin
        return (inner[:2] >= outer[:2] - margin).all() and far.all()

    return [
        (box.tolist(), count)
        for box, count in clusters
        if not any(
            other is not box and is_inside(box, other) and (rival > max(3, count) or count < 3)
            for other, rival in clusters
        )
    ]


def rows(result):
    return list(zip(*(np.asarray(column).tolist() for column in result), strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_the_slow_way_agrees(seed):
    assert rows(groupRectangles(*random_boxes(seed))) == slow_group(*random_boxes(seed))


@pytest.mark.skipif(not hasattr(cv2, "groupRectangles"), reason="needs OpenCV 4")
def test_opencv_agrees_in_order_and_type():
    box = [1, 2, 30, 40]
    cases = [([], 1), (None, 1), ([box], 1), ([box] * 2, 0), (np.array([box] * 2), 1, 0)]
    for case in cases + [random_boxes(seed) for seed in range(200)]:
        assert repr(groupRectangles(*case)) == repr(cv2.groupRectangles(*case))


@pytest.mark.parametrize(
    "boxes",
    [[[1.5, 2, 3, 4]], [[1, 2, 3]], [[1, 2, 3, 4], [1]], [[0, 0, -5, 5]], [[2**40, 0, 5, 5]]],
)
def test_wrong_boxes_are_refused(boxes):
    with pytest.raises(UsageError, match="rectList"):
        groupRectangles(boxes, 1)


def test_a_wrong_eps_is_refused():
    with pytest.raises(UsageError, match="eps"):
        groupRectangles([[1, 2, 3, 4]], 1, float("nan"))
