import csv
import json
import threading

import av
import cv2
import numpy as np
import pytest

from clips import make_clip, packets
from haarcade import Detector, annotate
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.findings import Annotation
from haarcade.annotation.task import Task
from haarcade.media.video import open_video

pytestmark = pytest.mark.slow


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


def test_tables_number_the_tracks(tmp_path, out, picture):
    make_clip(tmp_path / "a.mp4", [np.hstack([picture, picture])] * 3)
    annotate(tmp_path / "a.mp4", out, images=False)
    with (out / "detections.csv").open() as file:
        sides = {(row["track"], float(row["x"]) > 256) for row in csv.DictReader(file)}
    assert sides in ({("1", False), ("2", True)}, {("1", True), ("2", False)})


def test_redaction_covers_a_sideways_face(tmp_path, out, picture, face, is_masked):
    make_clip(tmp_path / "a.mp4", [np.rot90(picture)] * 2)
    annotate(tmp_path / "a.mp4", out, style="mask")
    assert all(is_masked(np.rot90(frame, -1)) for frame in frames_of(out / "a.mp4"))


def test_sound_can_be_dropped(tmp_path, out, picture):
    make_clip(tmp_path / "a.mp4", [picture] * 2, sound=True)
    annotate(tmp_path / "a.mp4", out, style="mask")
    assert packets(out / "a.mp4", "audio")
    annotate(tmp_path / "a.mp4", out, style="mask", sound=False)
    assert not packets(out / "a.mp4", "audio")


def texture(seed, width=256):
    noise = np.random.default_rng(seed).integers(60, 255, (12, width // 16, 3), np.uint8)
    return cv2.resize(noise, (width, 192), interpolation=cv2.INTER_CUBIC).clip(60)


def test_no_cover_crosses_a_cut(tmp_path, out, picture, is_masked):
    make_clip(tmp_path / "a.mp4", [texture(0)] * 2 + [picture] * 3 + [texture(1)] * 2)
    annotate(tmp_path / "a.mp4", out, style="mask")
    assert list(map(is_masked, frames_of(out / "a.mp4"))) == [0, 0, 1, 1, 1, 0, 0]


def test_a_cover_follows_a_pan_while_its_face_goes_unseen(tmp_path, out, is_masked):
    scene, shifts = texture(2, 512), [0, 0, 0, *range(10, 80, 10), *range(60, -10, -10)]
    make_clip(tmp_path / "a.mp4", [scene[:, shift : shift + 256] for shift in shifts])
    rows = "".join(f"a.mp4,150,80,30,30,{frame}\n" for frame in (0, 1, len(shifts) - 1))
    (tmp_path / "boxes.csv").write_text(f"image,x,y,width,height,frame\n{rows}")
    annotate(tmp_path / "a.mp4", out, style="mask", boxes=tmp_path / "boxes.csv")
    for frame, shift in zip(frames_of(out / "a.mp4"), shifts, strict=True):
        assert is_masked(frame, (150 - shift, 80, 30, 30))


def test_tracks_are_kept_deleted_and_added(tmp_path, out, picture, face, is_masked):
    scene = np.hstack([picture, texture(3)])
    make_clip(tmp_path / "a.mp4", [scene[:, 3 * n : 3 * n + 400] for n in range(20)])
    annotate(tmp_path / "a.mp4", out, style="mask")
    folder = AnnotatedFolder(out)
    (entry,) = folder.by_risk()
    track = max(entry.boxes, key=lambda box: box.score).track
    entry = folder.keep_track(entry.number, entry.revision, track)
    assert not is_masked(frames_of(out / "a.mp4")[0])
    entry = folder.keep_track(entry.number, entry.revision, track, False, rewrite=False)
    assert is_masked(folder.pixels(entry.number, styled=True))
    entry = folder.delete_track(entry.number, entry.revision, track)
    drawn = Annotation(300, 80, 40, 40, "face", frame=10)
    entry = folder.add_track(entry.number, entry.revision, drawn)
    added = [box for box in entry.boxes if box.track == entry.boxes[-1].track]
    assert [box.x for box in added] == pytest.approx([330 - 3 * n for n in range(20)], abs=3)
    annotate(tmp_path / "a.mp4", out, style="mask", min_size=30)
    frames = frames_of(out / "a.mp4")
    assert not is_masked(frames[0])
    assert all(is_masked(frames[n], (330 - 3 * n, 80, 40, 40)) for n in range(20))


def test_a_videos_own_table_changes_nothing_and_a_deleted_track_goes(
    tmp_path, out, picture, is_masked
):
    make_clip(tmp_path / "a.mp4", [picture] * 3)
    table = out / "detections.csv"
    annotate(tmp_path / "a.mp4", out, style="mask")
    assert annotate(tmp_path / "a.mp4", out, style="mask", boxes=table).reused == 1
    table.write_text(table.read_text().splitlines()[0])
    annotate(tmp_path / "a.mp4", out, style="mask", boxes=table)
    assert not any(map(is_masked, frames_of(out / "a.mp4")))


def test_videos_share_one_pool(tmp_path, out, picture, monkeypatch):
    for number in range(4):
        make_clip(tmp_path / f"{number}.mp4", [picture] * 8)
    counts, find = set(), Task.find

    def spy(task, searches):
        counts.add(threading.active_count())
        return find(task, searches)

    monkeypatch.setattr(Task, "find", spy)
    before = threading.active_count()
    annotate(list(tmp_path.glob("*.mp4")), out, images=False, threads=4)
    assert max(counts) <= before + 4
