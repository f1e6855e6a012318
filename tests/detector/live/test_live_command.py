import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
import typer

import haarcade
from clips import make_clip
from haarcade.commands.doctor import doctor
from haarcade.commands.live import live
from haarcade.errors import HaarcadeError, UsageError
from haarcade.media.video import open_video
from live_sources import face_scene, wait_until


@pytest.fixture(scope="module")
def clip(samples, tmp_path_factory):
    """Five empty frames, then a face that moves right."""
    path = tmp_path_factory.mktemp("live") / "clip.mp4"
    make_clip(path, [face_scene(samples, x) for x in [None] * 5 + list(range(40, 100, 4))])
    return path


def played(path):
    with open_video(path) as video:
        return list(video.frames(colour=True))


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_log_recording_and_iterator_agree(clip, tmp_path):
    live(str(clip), no_window=True, record=tmp_path / "new/out.MP4", log=tmp_path / "out.jsonl")
    lines, frames = logged(tmp_path / "out.jsonl"), list(haarcade.watch(clip))
    times = pytest.approx(np.arange(20) / 25, abs=1e-3)
    assert [line["frame"] for line in lines] == [frame.index for frame in frames] == [*range(20)]
    assert [line["time"] for line in lines] == times
    assert [float(frame.time) for frame in played(tmp_path / "new/out.MP4")] == times
    ids = [[found["id"] for found in line["detections"]] for line in lines]
    assert ids == [frame.ids.tolist() for frame in frames]
    assert ids[:5] == [[]] * 5
    assert ids[8:] == [[1]] * 12
    assert lines[-1]["detections"][0] == {
        "id": 1,
        "box": pytest.approx(frames[-1].detections.boxes[0].tolist(), abs=0.01),
        "score": pytest.approx(frames[-1].detections.scores[0], abs=1e-4),
    }


@pytest.mark.parametrize("empty_frames", range(4))
def test_redaction_covers_a_face_in_its_first_frame(samples, tmp_path, empty_frames):
    places = [None] * empty_frames + [40, None, 180]
    make_clip(tmp_path / "in.mp4", [face_scene(samples, x) for x in places])
    live(str(tmp_path / "in.mp4"), style="mask", no_window=True, record=tmp_path / "out.mp4")
    for x, frame in zip(places, played(tmp_path / "out.mp4"), strict=True):
        if x:
            assert frame.pixels[75:125, x + 30 : x + 80].max() < 16


def test_leaving_the_loop_releases_the_camera(plug_in):
    camera = plug_in("good")
    for frame in haarcade.watch():
        assert frame.detections.boxes.shape == (0, 4)
        break
    assert camera.released == [True]


def test_nothing_is_overwritten(clip, tmp_path):
    (tmp_path / "link.jsonl").symlink_to(clip)
    (tmp_path / "old.mp4").write_bytes(b"yesterday")
    before = clip.read_bytes()
    for outputs in (
        {"record": clip},
        {"log": tmp_path / "link.jsonl"},
        {"record": tmp_path / "old.mp4"},
        {"log": tmp_path / "old.mp4"},
        {"record": tmp_path / "a.mp4", "log": tmp_path / "a.mp4"},
        {"record": tmp_path / "a.doc"},
    ):
        with pytest.raises(UsageError):
            live(str(clip), no_window=True, **outputs)
    assert (clip.read_bytes(), (tmp_path / "old.mp4").read_bytes()) == (before, b"yesterday")


def test_a_failed_source_leaves_the_old_log(plug_in, tmp_path):
    plug_in("absent")
    (tmp_path / "old.jsonl").write_text("kept")
    with pytest.raises(HaarcadeError, match="camera 0"):
        live(no_window=True, log=tmp_path / "old.jsonl", record=tmp_path / "out.mp4")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named_and_the_camera_released(plug_in, tmp_path):
    camera = plug_in("good")
    (tmp_path / "out.mp4").symlink_to("/dev/full")
    with pytest.raises(HaarcadeError, match=r"out\.mp4: No space"):
        live(no_window=True, record=tmp_path / "out.mp4")
    assert camera.released == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("display", ["", "not-a-display"])
def test_no_display_is_said_before_qt_aborts(clip, monkeypatch, display):
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(HaarcadeError, match="--no-window"):
        live(str(clip))


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(
    ("name", "suffix"), [("SIGINT", ".webm"), ("SIGTERM", ".mp4"), ("SIGKILL", ".mp4")]
)
def test_however_it_stops_the_recording_plays_at_true_speed(server, tmp_path, name, suffix):
    server.period = 0.07  # Nothing like the 25 frames a second that FFmpeg assumes.
    record, log = tmp_path / f"out{suffix}", tmp_path / "out.jsonl"
    command = [sys.executable, "-m", "haarcade", "live", server.url, "--no-window"]
    command += ["--record", record, "--log", log]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: log.exists() and log.read_text().count("\n") > 25, 180)
            server.stalled = True
            process.send_signal(getattr(signal, name))
            messages = process.communicate(timeout=9)[1]
        finally:
            process.kill()
    times = [line["time"] for line in logged(log)]
    recorded = [float(frame.time) for frame in played(record)]
    if name == "SIGKILL":
        assert recorded[-1] > times[-1] - 1.5
        times = times[: len(recorded)]
    else:
        assert process.returncode == 0, messages
    assert recorded == pytest.approx(times, abs=0.002)
    assert "hunter2" not in messages + log.read_text()


def test_doctor_reports_every_topic(plug_in, monkeypatch, capsys):
    camera = plug_in("good")
    monkeypatch.setenv("DISPLAY", "")
    doctor()
    report = capsys.readouterr().out
    for fact in (cv2.__version__, np.__version__, "-bit vectors", "cache", "display", "640x480"):
        assert fact in report
    assert all(camera.released)


def test_doctor_finds_clashing_wheels(plug_in, monkeypatch, capsys, tmp_path):
    plug_in("absent")
    monkeypatch.setenv("DISPLAY", "")
    wheel = tmp_path / "opencv_contrib_python_headless-4.9.0.dist-info"
    wheel.mkdir()
    (wheel / "METADATA").write_text("Name: opencv-contrib-python-headless\nVersion: 4.9.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(typer.Exit):
        doctor()
    assert (
        "pip uninstall -y opencv-python opencv-contrib-python-headless" in capsys.readouterr().out
    )


def test_a_generator_left_open_is_closed_before_python_exits(server):
    program = (
        "import atexit, sys, threading, haarcade;"
        "atexit.register(lambda: print([thread.name for thread in threading.enumerate()]));"
        "frames = haarcade.watch(sys.argv[1]); next(frames)"
    )
    threads = subprocess.check_output([sys.executable, "-c", program, server.url], text=True)
    assert threads.strip() == "['MainThread']"


@pytest.mark.parametrize(("places", "ids"), [([40, 44], [1]), ([40, None], []), ([40], [])])
def test_a_files_first_frame_is_confirmed_by_its_second(samples, tmp_path, places, ids):
    make_clip(tmp_path / "in.mp4", [face_scene(samples, x) for x in places])
    frames = list(haarcade.watch(tmp_path / "in.mp4"))
    assert (len(frames), frames[0].ids.tolist()) == (len(places), ids)
