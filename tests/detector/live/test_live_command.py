import json
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer

import haarcade
from clips import make_clip
from haarcade.commands.doctor import doctor
from haarcade.commands.live import live
from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.outputs import Recording, save_snapshot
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
        "label": "face",
    }


def test_events_have_the_time_of_day(clip, tmp_path):
    live(str(clip), no_window=True, events=tmp_path / "events.jsonl")
    enter, leave = logged(tmp_path / "events.jsonl")
    assert [(e["event"], e["id"], e["label"]) for e in (enter, leave)] == [
        ("enter", 1, "face"),
        ("leave", 1, "face"),
    ]
    assert 0.2 <= enter["time"] <= 0.32
    assert (leave["time"], leave["duration"]) == (0.76, pytest.approx(0.76 - enter["time"]))
    assert leave["box"][0] > enter["box"][0] + 30
    start, end = (datetime.fromisoformat(event["at"]) for event in (enter, leave))
    assert abs(datetime.now(UTC) - start) < timedelta(minutes=10)
    assert (end - start).total_seconds() == pytest.approx(leave["duration"], abs=0.002)


@pytest.mark.parametrize("option", [{"ignore": ["0,0,320,240"]}, {"min_duration": 1}])
def test_a_visit_that_does_not_count_leaves_an_empty_file(clip, tmp_path, option):
    live(str(clip), no_window=True, events=tmp_path / "events.jsonl", **option)
    assert logged(tmp_path / "events.jsonl") == []


@pytest.mark.parametrize("option", ["log", "events"])
def test_a_restart_adds_to_the_log(clip, tmp_path, option):
    path = tmp_path / "day.jsonl"
    live(str(clip), no_window=True, **{option: path})
    yesterday = path.read_text()[:-5]  # As after a power cut.
    path.write_text(yesterday)
    live(str(clip), no_window=True, **{option: path})
    assert path.read_text().startswith(f"{yesterday}\n")
    today = path.read_text()[len(yesterday) + 1 :].splitlines()
    assert len([json.loads(line) for line in today]) == len(yesterday.splitlines())


def test_snapshots_keep_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [save_snapshot(np.full((2, 2), value, np.uint8)) for value in range(3)]
    assert [cv2.imread(str(path))[0, 0, 0] for path in paths] == [0, 1, 2]


@pytest.mark.slow
def test_a_stream_that_turns_to_portrait_is_recorded_covered_and_unsquashed(
    server, samples, tmp_path, monkeypatch
):
    wide, tall = face_scene(samples, 100), face_scene(samples, 60, 250, (240, 480))
    server.picture = lambda number: wide
    write, covers = Recording.write, []

    def write_and_steer(recording, frame, style):
        write(recording, frame, style)
        server.picture = lambda number: tall
        if frame.image.shape == tall.shape:
            covers.append(frame.index)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Recording, "write", write_and_steer)
    live(server.url, style="mask", no_window=True, record=tmp_path / "out.mkv")
    first_tall = played(tmp_path / "out.mkv")[covers[0]].pixels
    assert first_tall[:, :96].max() < 16 < 100 < first_tall[:20, 104:216].min()
    assert first_tall[143:167, 145:170].max() < 16


def run(*arguments, **options):
    command = [sys.executable, "-m", "haarcade", "live", "--no-window", *arguments]
    return subprocess.run(command, capture_output=True, timeout=180, **options)


@pytest.mark.slow
def test_a_dash_is_standard_input_or_output(clip, tmp_path):
    recorded = run(clip, "--record", "-", cwd=tmp_path, check=True).stdout
    lines = run("-", "--log", "-", input=recorded, cwd=tmp_path, check=True).stdout.splitlines()
    assert [json.loads(line)["time"] for line in lines] == pytest.approx(np.arange(20) / 25)
    assert json.loads(lines[-1])["detections"][0]["id"] == 1
    events = run("-", "--fps", "10", "--events", "-", input=recorded, cwd=tmp_path).stdout
    assert json.loads(events.splitlines()[-1])["time"] == 1.9
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_standard_input_that_is_no_video_is_named():
    result = run("-", input=b"not a video")
    assert result.returncode == 1
    assert result.stderr.decode().splitlines()[-1].startswith("haarcade: standard input: ")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
@pytest.mark.parametrize("option", ["--log", "--record"])
def test_it_stops_quietly_when_its_reader_leaves(server, option):
    command = [sys.executable, "-m", "haarcade", "live", server.url, "--no-window", option, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(1)
            process.stdout.close()
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert b"Error" not in process.stderr.read()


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
    others = {"photo.jpg": b"\xff\xd8", "notes": b"milk", "frames.jsonl": b'{"frame": 0}'}
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    before = clip.read_bytes()
    for outputs in (
        {"record": clip},
        {"log": tmp_path / "link.jsonl"},
        {"record": tmp_path / "old.mp4"},
        {"log": tmp_path / "old.mp4"},
        {"record": tmp_path / "a.mp4", "log": tmp_path / "a.mp4"},
        {"record": tmp_path / "a.doc"},
        {"log": tmp_path / "photo.jpg"},
        {"log": tmp_path / "notes"},
        {"events": tmp_path / "frames.jsonl"},
        {"log": tmp_path / "a.jsonl", "events": tmp_path / "a.jsonl"},
        {"log": Path("-"), "events": Path("-")},
    ):
        with pytest.raises(UsageError):
            live(str(clip), no_window=True, **outputs)
    assert (clip.read_bytes(), (tmp_path / "old.mp4").read_bytes()) == (before, b"yesterday")
    assert {name: (tmp_path / name).read_bytes() for name in others} == others


def test_a_failed_source_leaves_the_old_log(plug_in, tmp_path):
    plug_in("absent")
    (tmp_path / "old.jsonl").write_text('{"frame": 0')
    with pytest.raises(HaarcadeError, match="camera 0"):
        live(no_window=True, log=tmp_path / "old.jsonl", record=tmp_path / "out.mp4")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"frame": 0']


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


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_an_output_it_goes_on_without_a_window(clip, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DISPLAY", "")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    live(str(clip), log=tmp_path / "out.jsonl")
    assert len(logged(tmp_path / "out.jsonl")) == 20
    assert "--no-window" in capsys.readouterr().err


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_generator_left_open_is_closed_before_python_exits(server):
    program = (
        "import atexit, sys, threading, haarcade;"
        "atexit.register(lambda: print([thread.name for thread in threading.enumerate()]));"
        "frames = haarcade.watch(sys.argv[1]); next(frames)"
    )
    threads = subprocess.check_output([sys.executable, "-c", program, server.url], text=True)
    assert "MainThread" in threads
    assert "haarcade-reader" not in threads


@pytest.mark.parametrize(("places", "ids"), [([40, 44], [1]), ([40, None], []), ([40], [])])
def test_a_files_first_frame_is_confirmed_by_its_second(samples, tmp_path, places, ids):
    make_clip(tmp_path / "in.mp4", [face_scene(samples, x) for x in places])
    frames = list(haarcade.watch(tmp_path / "in.mp4"))
    assert (len(frames), frames[0].ids.tolist()) == (len(places), ids)
