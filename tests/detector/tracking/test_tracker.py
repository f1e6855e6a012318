import numpy as np

from haarcade.detections import Detections
from haarcade.tracking.tracker import Tracker


def boxes_at(*places, size=40):
    boxes = np.float32([(x, y, size, size) for x, y in places]).reshape(-1, 4)
    return Detections(boxes, np.ones(len(boxes), np.float32))


def test_neighbours_keep_their_tracks_in_any_order():
    tracker = Tracker()
    left, right = tracker.update(boxes_at((0, 0), (35, 0)))
    assert tracker.update(boxes_at((43, 0), (8, 0))) == [right, left]


def test_a_far_or_differently_sized_box_starts_a_track():
    for other in (boxes_at((60, 0)), boxes_at((-50, -50), size=140)):
        tracker = Tracker()
        assert tracker.update(boxes_at((0, 0))) != tracker.update(other)


def test_a_track_outlives_its_patience_and_no_more():
    tracker = Tracker(patience=2)
    first = tracker.update(boxes_at((0, 0)))
    for gap, survives in ((2, True), (3, False)):
        for _ in range(gap):
            tracker.update(boxes_at())
        assert (tracker.update(boxes_at((0, 0))) == first) == survives
