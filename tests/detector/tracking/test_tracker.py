import cv2
import numpy as np
import pytest

from haarcade import Detector, Tracker
from haarcade.media.images import to_grey
from haarcade.tracking.sweep import PERIOD, REFRESH, Sweep
from live_sources import face_scene


@pytest.fixture(scope="module")
def detector():
    return Detector(min_size=24, threads=1)


def follow(detector, images):
    tracker = Tracker(detector)
    return [tracker.update(image, index / 30) for index, image in enumerate(images)]


def centres(boxes):
    return boxes[..., :2] + boxes[..., 2:] / 2


@pytest.mark.parametrize("phase", range(PERIOD))
def test_a_one_frame_face_is_hidden_but_never_drawn(detector, samples, phase):
    images = [face_scene(samples, x) for x in [None] * phase + [80] + [None] * 4]
    assert not any(frame.ids.size for frame in follow(detector, images))
    tracker = Tracker(detector)
    assert len([tracker.update(image, full_scan=True) for image in images][phase].to_hide) == 1


def test_rgb_frames_in_one_reused_buffer_give_the_same_tracks(detector, samples):
    images = [face_scene(samples, x) for x in range(20, 120, 10)]
    for convert, channels in ((lambda i: i[..., ::-1], "rgb"), (to_grey, "bgr")):
        tracker, buffer = Tracker(detector), convert(images[0]).copy()
        frames = []
        for index, image in enumerate(images):
            buffer[:] = convert(image)
            frames.append(tracker.update(buffer, index / 30, channels=channels))
            buffer[:] = 0
        fresh = follow(detector, images if channels == "rgb" else map(to_grey, images))
        assert [f.detections.to_list() for f in frames] == [f.detections.to_list() for f in fresh]
        assert frames[-1].ids.tolist() == [1]


def test_a_track_survives_a_change_of_resolution(detector, samples):
    small = face_scene(samples, 150)
    frames = follow(detector, [small] * 3 + [cv2.resize(small, None, fx=2, fy=2)] * 2)
    assert [frame.ids.tolist() for frame in frames[2:]] == [[1]] * 3
    before, after = frames[2].detections, frames[3].detections
    assert after.boxes == pytest.approx(2 * before.boxes, abs=12)
    assert (before.image_size, after.image_size) == ((320, 240), (640, 480))


def test_the_detectors_sizes_hold(samples):
    images = [face_scene(samples, None)] + [face_scene(samples, 80)] * 6
    for sizes, ids in (((24, 40), []), ((50, 90), [1]), ((120, 200), [])):
        detector = Detector(min_size=sizes[0], max_size=sizes[1], threads=1)
        assert follow(detector, images)[-1].ids.tolist() == ids


@pytest.mark.parametrize("zoom", [0.3, 0.45, 0.55, 1.2])
def test_a_new_face_shows_by_its_fourth_frame(detector, samples, zoom):
    random = np.random.default_rng(1)
    for wait in range(1, 9):
        x, y = random.uniform(0, (480 - 180 * zoom, 300 - 200 * zoom))
        empty, full = (face_scene(samples, at, y, (480, 300), zoom) for at in (None, x))
        assert follow(detector, [empty] * wait + [full] * 4)[-1].ids.tolist() == [1]


@pytest.mark.parametrize(("gap", "number"), [(2, 1), (12, 1), (55, 2)])
def test_a_track_keeps_its_number_through_short_misses(detector, samples, gap, number):
    face, empty = face_scene(samples, 80), face_scene(samples, None)
    frames = follow(detector, [face] * 3 + [empty] * gap + [face] * 4)
    assert frames[2 + gap].ids.tolist() == ([1] if gap == 2 else [])
    assert frames[-1].ids.tolist() == [number]


def test_a_still_face_jitters_at_most_half_as_much(detector, samples):
    random = np.random.default_rng(2)
    scene = face_scene(samples, 80)
    images = np.clip(scene + random.normal(0, 6, (60, *scene.shape)), 0, 255).astype(np.uint8)
    raw = np.array([detector.detect(image).boxes[0] for image in images[10:]])
    steady = np.array([frame.detections.boxes[0] for frame in follow(detector, images)[10:]])
    assert np.diff(steady, axis=0).std() <= np.diff(raw, axis=0).std() / 2


@pytest.mark.parametrize("speed", [2, 8, 20])
def test_the_box_does_not_trail_a_face_that_starts_and_turns(detector, samples, speed):
    steps = np.array([0] * 8 + [speed] * 8 + [-speed] * 8)
    places = 20 + np.cumsum(steps)
    frames = follow(detector, [face_scene(samples, x) for x in places])[7:]
    assert {number for frame in frames for number in frame.ids} == {1}
    offsets = [centres(frame.detections.boxes[0])[0] for frame in frames] - places[7:]
    assert np.abs(offsets - offsets[0]).max() < 4  # The face is about 65 pixels high.


def test_tiny_frames_are_survived(detector, samples):
    tiny = [np.zeros((1, 1, 3), np.uint8)] * 6 + [np.zeros((300, 2, 3), np.uint8)] * 6
    frames = follow(detector, [face_scene(samples, 80)] * 2 + tiny + [face_scene(samples, 80)] * 2)
    assert [len(frames[index].ids) for index in (1, 7, 13, 15)] == [1, 0, 0, 1]


@pytest.mark.parametrize("shape", [(480, 640), (640, 360), (70, 70)])
def test_one_period_of_the_sweep_holds_every_box_whole(detector, shape):
    random = np.random.default_rng(3)
    sweep = Sweep(detector, np.zeros(shape, np.uint8))
    regions = [sweep.next_region(np.full(shape, 200, np.uint8)) for _ in range(PERIOD)]
    for size in random.integers(24, 71, 500):
        y, x = random.integers(0, np.subtract(shape, size) + 1)
        assert any(
            left <= x <= right - size and top <= y <= bottom - size
            for left, top, right, bottom, smallest, largest in regions
            if smallest <= size <= (largest or size)
        )


def test_a_noisy_still_scene_is_searched_rarely_but_all_of_it(detector):
    random = np.random.default_rng(4)
    first, *rest = random.normal(100, 3, (PERIOD * REFRESH + 1, 240, 320)).astype(np.uint8)
    sweep = Sweep(detector, first)
    regions = [region for grey in rest if (region := sweep.next_region(grey))]
    assert len(regions) == len(set(regions)) == PERIOD


def test_a_known_persons_gestures_are_searched_half_as_often(detector):
    def searches(known, start):
        sweep = Sweep(detector, np.zeros((240, 320), np.uint8))
        images = np.zeros((2 * PERIOD + 1, 240, 320), np.uint8)
        for index in range(start, len(images)):
            images[index, 200:230, 140:180] = 20 * (index + 1)
        return sum(sweep.next_region(grey, known) is not None for grey in images[:-1])

    head = [np.float32([140, 100, 40, 40])]
    assert searches(head, 0) < searches([], 0)
    assert searches(head, PERIOD) == searches([], PERIOD) > 0
