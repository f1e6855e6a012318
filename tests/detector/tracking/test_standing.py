"""When tracks begin and end, with an engine whose scores the test chooses."""

import cv2
import numpy as np
import pytest

from haarcade import Detector, HaarcadeError, Tracker
from haarcade.detections import Detections, scale_odds
from haarcade.live.events import Presence
from haarcade.tracking import odds

RATE = 20
THRESHOLD = 0.7
SURE, UNSURE = scale_odds(THRESHOLD, 2 * odds.SURE), scale_odds(THRESHOLD, odds.SURE**0.5)
FAINT = scale_odds(THRESHOLD, odds.FAINT**0.5)
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 150, (5, 5), np.uint8), (40, 40))
BLUE, RED = 0, 2


class SquareEngine:
    """Finds red and blue squares, and gives all the same score."""

    score = SURE

    def find(self, searches):
        return [self.find_one(*search) for search in searches]

    def find_one(self, image, query):
        boxes, labels = [], []
        for channel, label in ((BLUE, "blue"), (RED, "red")) if image.ndim == 3 else ():
            mask = (image[..., channel] > 200).view(np.uint8)
            for *box, _ in cv2.connectedComponentsWithStats(mask)[2][1:]:
                if self.score >= query.threshold and 0.8 < box[2] / box[3] < 1.25:
                    boxes.append(box)
                    labels.append(label)
        scores = np.full(len(boxes), self.score, np.float32)
        return Detections(np.float32(boxes).reshape(-1, 4), scores, None, np.array(labels, str))


@pytest.fixture(scope="module")
def detector():
    detector = Detector(min_size=24, threshold=THRESHOLD, threads=1)
    detector.engine, detector.uses_colour = SquareEngine(), True
    detector.class_names, detector.landmark_names = ("blue", "red"), ()
    return detector


def scene(x, channel=RED):
    image = np.full((80, 240, 3), 40, np.uint8)
    if x is not None:
        image[20:60, x : x + 40] = TEXTURE[..., None]
        image[20:60, x : x + 40, channel] = 255
    return image


def play(detector, script, full_scan=False, **settings):
    """The script has an image and a score for each frame."""
    tracker, frames = Tracker(detector, **settings), []
    for index, (image, detector.engine.score) in enumerate(script):
        frames.append(tracker.update(image, index / RATE, full_scan=full_scan))
    return frames


def still(x, score, seconds):
    return [(scene(x), score)] * round(seconds * RATE)


def events_of(frames, min_duration=0):
    presence = Presence(min_duration)
    events = [event for frame in frames for event in presence.update(frame)] + presence.end()
    return [(kind, visit.number, time) for kind, time, visit in events]


def numbers(frames):
    return {number for frame in frames for number in frame.ids.tolist()}


@pytest.mark.parametrize("full_scan", [False, True])
def test_scenery_never_becomes_a_track(detector, full_scan):
    """It flickers about the threshold, in noise and changing light, and is hidden for a while."""
    random, script = np.random.default_rng(1), []
    noise = random.normal(0, 3, (7, 80, 240, 3)).astype(np.float32)
    for index in range(300):
        image = scene(None if 100 < index < 200 else 100) * np.float32(1 - index / 2500)
        score = random.choice([0, FAINT, UNSURE, UNSURE, UNSURE])
        script.append(((image + noise[index % 7]).clip(0, 255).astype(np.uint8), score))
    frames = play(detector, script, full_scan)
    assert numbers(frames) == set()
    if full_scan:
        assert all(
            f.to_hide for f, (_, s) in zip(frames[:100], script, strict=False) if s == UNSURE
        )


def test_scenery_that_appears_as_the_light_comes_on_is_no_track(detector):
    assert numbers(play(detector, still(None, 0, 1) + still(100, UNSURE, 5))) == set()


@pytest.mark.parametrize(
    "start",
    [
        still(100, SURE, 0.5),
        still(None, 0, 0.5) + [(scene(x), UNSURE) for x in range(50, 100, 5)],
        still(80, UNSURE, 1) + [(scene(x), UNSURE) for x in range(80, 100)],
    ],
    ids=["plain to see", "comes in", "stirs"],
)
def test_whoever_sits_still_is_kept(detector, start):
    frames = play(detector, start + still(100, FAINT, 10))
    assert {tuple(frame.ids) for frame in frames[len(start) :]} == {(1,)}


def test_three_visits_are_three_arrivals(detector):
    turns_away = still(60, 0, 3)
    moves_unseen = still(None, 0, 0.5) + still(130, SURE, 0.5)
    visit = still(60, SURE, 0.5) + turns_away + still(60, SURE, 0.5) + moves_unseen
    events = events_of(play(detector, (still(None, 0, 2.5) + visit) * 3))
    assert [event[:2] for event in events] == [
        (k, n) for n in (1, 2, 3) for k in ("enter", "leave")
    ]
    assert [time for _, _, time in events] == pytest.approx(
        [2.6, 9, 10.1, 16.5, 17.6, 22.5], abs=0.3
    )


def test_a_lost_track_stays_hidden_when_a_neighbour_takes_its_number(detector):
    script = still(60, SURE, 0.5) + still(None, 0, 0.1) + still(115, SURE, 0.5)
    last = play(detector, script, full_scan=True)[-1]
    assert (last.ids.tolist(), sorted(last.to_hide.boxes[:, 0].round())) == ([1], [60, 115])


def test_scenery_does_not_carry_on_the_track_of_one_who_stood_before_it(detector):
    visitor = scene(100)[::-1].copy()
    script = still(100, 0, 1) + [(visitor, SURE)] * 10 + still(100, UNSURE, 3)
    frames = play(detector, script, full_scan=True)
    assert (numbers(frames), frames[-1].present) == ({1}, set())


def test_a_short_visit_gives_no_event(detector):
    gone = still(None, 0, 1)
    frames = play(detector, still(60, SURE, 0.8) + gone + still(60, SURE, 2), leave_after=0.5)
    assert len(events_of(frames)) == 4
    assert events_of(frames, min_duration=1) == [
        ("enter", 2, pytest.approx(2.9, abs=0.15)),
        ("leave", 2, frames[-1].time),
    ]


def test_a_zone_is_ignored_but_still_hidden(detector):
    script = [(scene(x), SURE) for x in [*range(10, 150, 4), *range(150, 10, -4)]]
    frames = play(detector, script, full_scan=True, ignore=[(0, 0, 120, 80)], leave_after=0.2)
    assert [len(frame.to_hide) for frame in frames] == [1] * len(frames)
    assert [frames[index].ids.tolist() for index in (15, 35, 60)] == [[], [1], []]
    assert not frames[-1].present


def test_classes_reach_tracks_and_are_not_mixed(detector):
    frames = play(detector, [(scene(60, RED), SURE)] * 8 + [(scene(60, BLUE), SURE)] * 12)
    seen = {pair for f in frames for pair in zip(f.ids.tolist(), f.detections.labels, strict=True)}
    assert seen == {(1, "red"), (2, "blue")}
    assert frames[-1].detections.class_names == ("blue", "red")


def test_without_times_a_fast_reader_still_sees_tracks_end(detector):
    tracker, detector.engine.score = Tracker(detector), SURE
    frames = [tracker.update(scene(x)) for x in [60] * 3 + [None] * 60 + [60] * 5]
    assert (frames[0].time, frames[-1].ids.tolist()) == (0, [2])
    assert frames[-1].time > frames[1].time > 0


@pytest.mark.parametrize(
    "call",
    [
        lambda tracker: tracker.update(None),
        lambda tracker: tracker.update(scene(0).astype(float)),
        lambda tracker: tracker.update(scene(0), float("nan")),
        lambda tracker: tracker.update(scene(0), channels="rbg"),
        lambda tracker: Tracker("face"),
        lambda tracker: Tracker(tracker.detector, ignore=(0, 0, 10, 10)),
        lambda tracker: Tracker(tracker.detector, ignore=[(0, 0, 0, 10)]),
        lambda tracker: Tracker(tracker.detector, leave_after=-1),
    ],
)
def test_wrong_arguments_are_refused(detector, call):
    with pytest.raises(HaarcadeError):
        call(Tracker(detector))


@pytest.mark.parametrize("arrival", range(9, 17))
def test_a_newcomer_does_not_take_its_neighbours_track(detector, arrival):
    alone = scene(100)
    alone[:, 134:] = 40
    both = np.maximum(alone, np.roll(alone, 37, axis=1))
    frames = play(detector, [(alone, SURE)] * arrival + [(both, SURE)] * 20)
    for frame in frames[2:]:
        (x,) = frame.detections.boxes[frame.ids == 1, 0]
        assert abs(x - 100) < abs(x - 137)
    assert len(frames[-1].ids) == 2
