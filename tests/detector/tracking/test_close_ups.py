import numpy as np
import pytest

from haarcade import Detector
from haarcade.media.images import to_grey
from haarcade.tracking.close_ups import cut_out, look_closely
from live_sources import face_scene


def test_a_cut_out_repeats_the_edge_wherever_it_lies():
    random = np.random.default_rng(0)
    grey = random.integers(0, 256, (9, 12), np.uint8)
    padded = np.pad(grey, 60, "edge")
    for _ in range(500):
        (x, y), span = random.integers(-30, 30, 2).tolist(), random.integers(1, 30, 2).tolist()
        expected = padded[60 + y : 60 + y + span[1], 60 + x : 60 + x + span[0]]
        assert np.array_equal(cut_out(grey, [x, y], span, span), expected)


@pytest.mark.parametrize("zoom", [0.4, 1.0, 2.2])
def test_a_close_look_agrees_with_a_full_scan(samples, zoom):
    detector = Detector(threads=1)
    grey = to_grey(face_scene(samples, 200, 20, (640, 480), zoom))
    full = detector.detect(grey)[:1]
    height = float(full.boxes[0, 3])
    empty = np.tile(np.float32([10, 300, 30, 40]), (3, 1))
    places = np.vstack([empty, full.boxes + 0.08 * height, full.boxes], dtype=np.float32)
    close = look_closely(detector, grey, list(places), detector.threshold)
    assert close.boxes == pytest.approx(full.boxes, abs=0.12 * height)
    assert close.landmarks == pytest.approx(full.landmarks, abs=0.12 * height)


def test_a_lone_small_object_scores_less_in_a_large_frame_unless_it_has_company(samples):
    detector, frame = Detector(threads=1), face_scene(samples, 200, 20, (1920, 1080), 0.4)
    (box,) = detector.detect(frame).boxes
    in_small, alone, in_company = (
        look_closely(detector, pixels, [box], 0.01, known).scores[0]
        for pixels, known in ((frame[:200, :400], []), (frame, []), (frame, [box] * 5))
    )
    assert alone < in_company < in_small
