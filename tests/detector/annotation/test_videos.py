import csv
import json

import av
import numpy as np
import pytest

from clips import make_clip, packets
from haarcade import Detections, Detector, annotate
from haarcade.annotation.bridging import bridge, follow
from haarcade.media.video import open_video


def frames_of(path):
    with open_video(path) as video:
        return [frame.pixels for frame in video.frames(colour=True)]


@pytest.fixture(scope="module")
def picture(portrait):
    return np.asarray(portrait)[..., ::-1]


@pytest.mark.parametrize("sound", [False, True])
def test_a_turned_video_keeps_its_timing_and_sound(tmp_path, out, picture, sound):
    source, ticks = tmp_path / "a.MOV", [0, 1, 5, 6]
    make_clip(source, [np.rot90(picture)] * 4, ticks=ticks, rotation=-90, sound=sound)
    assert not annotate(source, out, formats="csv,jsonl,coco,yolo").failures
    with (out / "detections.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(int(row["frame"]), float(row["time"])) for row in rows] == [
        (frame, tick / 25) for frame, tick in enumerate(ticks)
    ]
    line = json.loads((out / "detections.jsonl").read_text().splitlines()[0])
    assert line["detections"][0]["box"] == pytest.approx(Detector().detect(picture).boxes[0], abs=8)
    assert sorted(time * 25 for time, _ in packets(out / "a.MOV", "video")) == ticks
    assert packets(out / "a.MOV", "audio") == packets(source, "audio")
    with av.open(out / "a.MOV") as copy:
        assert next(copy.decode(video=0)).to_ndarray(format="bgr24").shape == picture.shape


@pytest.mark.parametrize("name", ["a.avi", "a.ts"])
def test_other_containers_become_matroska(tmp_path, out, picture, name):
    make_clip(tmp_path / name, [picture] * 4, sound=True)
    assert not annotate(tmp_path / name, out).failures
    assert len(frames_of(out / f"{name}.mkv")) == 4
    assert packets(out / f"{name}.mkv", "audio")


def test_redaction_covers_frames_where_the_face_is_missed(tmp_path, out, picture):
    blank = np.full_like(picture, 200)
    make_clip(tmp_path / "a.mp4", [blank] * 3 + [picture] * 2 + [blank] * 3 + [picture, blank])
    annotate(tmp_path / "a.mp4", out, style="mask")
    x, y, width, height = Detector().detect(picture).boxes[0].astype(int)
    frames = frames_of(out / "a.mp4")
    assert len(frames) == 10
    assert all(frame[y : y + height, x : x + width].max() < 20 for frame in frames)
    assert frames[0][-1, -1, 0] > 180


def test_a_video_gives_a_crop_for_each_track(tmp_path, out, picture):
    make_clip(tmp_path / "a.mp4", [np.hstack([picture, picture])] * 3)
    annotate(tmp_path / "a.mp4", out, style="crop")
    assert sorted(path.name for path in out.glob("a*")) == ["a-1.jpg", "a-2.jpg"]


def sightings(count, boxes, score=0.9):
    """Frames at 10 a second, with a 40-pixel face at the given x in some."""
    return [
        Detections(
            np.array([[boxes[n], 50, 40, 40]] if n in boxes else [], np.float32).reshape(-1, 4),
            np.full(int(n in boxes), score, np.float32),
        )
        for n in range(count)
    ]


def covers(found, x):
    left, top, width, height = found.boxes.T
    return any((left <= x + 1) & (left + width >= x + 39) & (top <= 51) & (top + height >= 89))


def test_a_moving_face_is_covered_before_between_and_after_its_sightings():
    frames = sightings(70, {n: 2.0 * n for n in [20, 21, 22, 35, 36, 37]})
    covered = bridge(follow(frames, rate=10, threshold=0.5), np.arange(70) / 10)
    assert all(covers(covered[n], 2.0 * n) for n in range(11, 47))
    assert not any(map(len, covered[:9] + covered[49:]))


def test_weak_candidates_count_only_on_a_track_that_is_once_sure():
    frames = sightings(60, dict.fromkeys(range(60), 10.0), score=0.3)
    assert follow(frames, rate=10, threshold=0.5) == []
    frames[59] = sightings(1, {0: 10.0})[0]
    assert covers(bridge(follow(frames, rate=10, threshold=0.5), np.arange(60) / 10)[0], 10)
