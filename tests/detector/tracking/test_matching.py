import numpy as np

from haarcade.detections import Detections
from haarcade.tracking.matching import Matcher


def boxes_at(*places, size=40, label="face"):
    boxes = np.float32([(x, y, size, size) for x, y in places]).reshape(-1, 4)
    return Detections(boxes, np.ones(len(boxes), np.float32), labels=np.full(len(boxes), label))


def test_neighbours_keep_their_tracks_in_any_order():
    matcher = Matcher()
    left, right = matcher.update(boxes_at((0, 0), (35, 0)))
    assert matcher.update(boxes_at((43, 0), (8, 0))) == [right, left]


def test_a_far_or_differently_sized_box_starts_a_track():
    for other in (boxes_at((60, 0)), boxes_at((-50, -50), size=140)):
        matcher = Matcher()
        assert matcher.update(boxes_at((0, 0))) != matcher.update(other)


def test_a_track_outlives_its_patience_and_no_more():
    matcher = Matcher(patience=2)
    first = matcher.update(boxes_at((0, 0)))
    for gap, survives in ((2, True), (3, False)):
        for _ in range(gap):
            matcher.update(boxes_at())
        assert (matcher.update(boxes_at((0, 0))) == first) == survives


def test_a_track_keeps_to_its_class():
    matcher = Matcher()
    [pawn] = matcher.update(boxes_at((0, 0), label="pawn"))
    [bishop] = matcher.update(boxes_at((0, 0), label="bishop"))
    assert (pawn.label, bishop.label) == ("pawn", "bishop")
    assert matcher.update(boxes_at((1, 0), label="pawn")) == [pawn]
