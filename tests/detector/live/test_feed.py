import itertools
import sys
import threading
import time
import traceback
from contextlib import closing

import cv2
import numpy as np
import pytest

from clips import make_clip
from haarcade.errors import HaarcadeError, UsageError
from haarcade.live import feed as feed_module
from haarcade.live import stream
from haarcade.live.feed import Feed
from haarcade.live.source import parse_source
from live_sources import number_of, numbered, wait_until


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(feed_module, "STALL_SECONDS", 0.3)
    monkeypatch.setattr(feed_module, "FIRST_RETRY_SECONDS", 0.03)
    monkeypatch.setattr(feed_module, "CLOSE_SECONDS", 0.3)


def opened(source, fps=None):
    return closing(Feed(parse_source(source, fps=fps)))


def take(feed):
    return wait_until(lambda: feed.next(0.02))


def poll_until(feed, condition):
    wait_until(lambda: (feed.next(0.02), condition())[1])


def take_all(feed):
    shots = []
    while not feed.ended:
        if shot := feed.next(0.05):
            shots.append(shot)
    return shots


def test_a_slow_consumer_gets_the_newest_frame(plug_in):
    camera = plug_in("good")
    with opened(0) as feed:
        first = take(feed)
        wait_until(lambda: camera.count > number_of(first.image) + 20)
        newest = camera.count
        assert number_of(take(feed).image) >= newest - 1
    assert first.time == 0
    assert camera.released == [True]


def test_a_file_drops_nothing_for_a_slow_consumer(tmp_path):
    ticks = [0, 1, 2, 5, 6, 9]
    make_clip(
        tmp_path / "10:30 clip.mp4", [numbered(40 * tick // 2) for tick in ticks], ticks=ticks
    )
    with opened(tmp_path / "10:30 clip.mp4") as feed:
        shots = [take(feed)]
        time.sleep(0.2)
        shots += take_all(feed)
    assert [shot.time for shot in shots] == pytest.approx([tick / 25 for tick in ticks])


def test_a_file_that_is_no_video_is_named_once(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with opened(tmp_path / "notes.mp4") as feed, pytest.raises(HaarcadeError) as caught:
        take(feed)
    assert str(caught.value).count("notes.mp4") == 1


def test_an_absent_camera_fails_at_once(plug_in):
    camera = plug_in("absent")
    with opened(0) as feed, pytest.raises(HaarcadeError, match=r"^camera 0: "):
        take(feed)
    assert camera.released == [True]


@pytest.mark.parametrize("fault", ["fail", "block", "freeze"])
def test_a_faulty_camera_is_reconnected(plug_in, impatient, caplog, fault):
    camera = plug_in(fault, "absent", "good")
    with opened(0) as feed:
        times = [take(feed).time]
        while len(camera.captures) < 3 or feed.trouble:
            times.append(take(feed).time)
        camera.unblock.set()
    assert times == sorted(set(times))
    assert "Reconnecting" in caplog.text
    wait_until(lambda: camera.released == [True] * 3)


def test_one_torn_frame_is_no_fault(plug_in):
    camera = plug_in("torn")
    with opened(0) as feed:
        poll_until(feed, lambda: camera.count > 10)
    assert len(camera.captures) == 1


@pytest.mark.slow
def test_retries_back_off(plug_in, impatient):
    camera = plug_in("fail", "absent")
    with opened(0) as feed:
        poll_until(feed, lambda: len(camera.captures) == 6)
    waits = np.diff([capture.opened_at for capture in camera.captures])
    assert (waits >= 0.03 * 2.0 ** np.arange(5)).all()


@pytest.mark.slow
def test_a_still_scene_is_interrupted_ever_more_rarely(plug_in, impatient):
    camera = plug_in("good", picture=lambda number: numbered(7))
    with opened(0) as feed:
        poll_until(feed, lambda: len(camera.captures) == 4)
    waits = np.diff([capture.opened_at for capture in camera.captures])
    assert (waits >= [0.3, 0.6, 1.2]).all()


def test_a_blocked_camera_does_not_hold_up_closing(plug_in, impatient):
    camera = plug_in("block")
    with opened(0) as feed:
        poll_until(feed, lambda: camera.captures and camera.captures[0].reads > 3)
    assert camera.released == [False]  # Releasing during a read can crash OpenCV.
    camera.unblock.set()
    wait_until(lambda: camera.released == [True])


def test_macos_opens_on_the_main_thread_every_time(plug_in, impatient, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    camera = plug_in("fail", "absent", "good")
    with opened(0) as feed:
        poll_until(feed, lambda: len(camera.captures) == 3)
    assert {capture.thread for capture in camera.captures} == {threading.main_thread()}


@pytest.mark.slow
def test_a_stream_is_stalled_cut_and_restarted(server, impatient, caplog, capfd):
    caplog.set_level("INFO")
    with opened(server.url) as feed:
        assert take(feed).image.shape == (48, 64, 3)
        server.stalled = True
        poll_until(feed, lambda: feed.trouble)
        server.stalled = False
        poll_until(feed, lambda: not feed.trouble)
        server.stop()
        poll_until(feed, lambda: "refused" in (feed.trouble or ""))
        server.start()
        poll_until(feed, lambda: not feed.trouble)
    assert len(server.requests) >= 3
    assert "127.0.0.1" in caplog.text
    assert "hunter2" not in "".join(itertools.chain([caplog.text], capfd.readouterr()))


@pytest.mark.parametrize(
    ("setting", "value", "cause"), [("status", 403, "403"), ("stalled", True, "timed out")]
)
def test_a_stream_that_never_starts_fails(server, monkeypatch, setting, value, cause):
    monkeypatch.setattr(stream, "OPEN_SECONDS", 0.5)
    setattr(server, setting, value)
    with opened(server.url) as feed, pytest.raises(HaarcadeError, match=cause) as caught:
        take(feed)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_an_address_of_a_file_plays_once_and_whole(server, tmp_path):
    make_clip(tmp_path / "clip.mkv", [numbered(8 * number) for number in range(20)])
    server.file = (tmp_path / "clip.mkv").read_bytes()
    with opened(server.url) as feed:
        assert len(take_all(feed)) == 20


@pytest.mark.parametrize(("path", "suffix"), [("snap.jpg", ".jpg"), ("snap.cgi?n=1", ".png")])
def test_a_snapshot_address_is_polled(server, impatient, caplog, path, suffix):
    server.file = cv2.imencode(suffix, np.zeros((48, 64, 3), np.uint8))[1].tobytes()
    with opened(f"http://127.0.0.1:{server.port}/{path}", fps=20) as feed:
        # For longer than a picture may stay the same in a stream.
        captures = [take(feed) for _ in range(10)]
        server.file = cv2.imencode(suffix, np.full((40, 30, 3), 200, np.uint8))[1].tobytes()
        wait_until(lambda: take(feed).image.shape == (40, 30, 3))
        assert (feed.is_live, feed.rate, feed.trouble) == (True, 20, None)
    assert captures[-1].time > 8 / 20
    assert "frozen" not in caplog.text


def test_a_stream_takes_no_rate(server):
    with opened(server.url, fps=5) as feed, pytest.raises(UsageError, match="is a stream"):
        take(feed)


def test_a_stream_that_changes_size_is_not_squashed(server):
    with opened(server.url) as feed:
        take(feed)
        server.picture = lambda number: np.full((64, 32, 3), number % 256, np.uint8)
        wait_until(lambda: take(feed).image.shape == (64, 32, 3))
