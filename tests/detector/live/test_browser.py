import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np
import pytest

from haarcade import Detector, Tracker
from haarcade.errors import UsageError
from haarcade.live import browser
from haarcade.live.browser import BrowserView
from live_sources import face_scene, wait_until


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(browser.TOKEN_VARIABLE, raising=False)


@pytest.fixture(scope="module")
def tracker():
    return Tracker(Detector(threads=1))


def get(url, path):
    return build_opener(ProxyHandler({})).open(url.partition("?")[0] + path, timeout=60)


def next_picture(stream):
    while not (line := stream.readline()).startswith(b"Content-Length"):
        assert line
    stream.readline()
    return decoded(stream.read(int(line.split()[1])))


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_a_redacted_stream_never_shows_a_bare_frame(tracker, samples):
    with closing(BrowserView("0")) as view, get(view.url, "stream.mjpg") as stream:
        assert view.url.startswith("http://127.0.0.1:")
        for x in (40, 180):
            view.write(tracker.update(face_scene(samples, x), full_scan=True), "mask")
            with get(view.url, "snapshot.jpg") as snapshot:
                for picture in next_picture(stream), decoded(snapshot.read()):
                    assert picture[75:125, x + 30 : x + 80].max() < 16
                    assert picture[-10:].min() > 100


def test_a_host_brings_a_token_and_the_user_may_choose_it(monkeypatch):
    with closing(BrowserView("127.0.0.1:0")) as view:
        for path in ("", "stream.mjpg", "snapshot.jpg"):
            with pytest.raises(HTTPError, match="403"):
                get(view.url, path)
        query = view.url[view.url.index("?") :]
        with get(view.url, query) as page:
            assert f'src="/stream.mjpg{query}"' in page.read().decode()
    monkeypatch.setenv(browser.TOKEN_VARIABLE, "chosen-for-this-test")
    with closing(BrowserView("0")) as view:
        assert view.url.endswith("?token=chosen-for-this-test")
    monkeypatch.setenv(browser.TOKEN_VARIABLE, "short")
    with pytest.raises(UsageError, match="16"):
        BrowserView("0")


@pytest.mark.parametrize("address", ["", ":8080", "localhost", "70000", "http://localhost:80"])
def test_a_wrong_address_is_refused(address):
    with pytest.raises(UsageError, match="HOST:PORT"):
        BrowserView(address)


def test_a_stalled_viewer_holds_up_nobody_and_viewers_are_limited(tracker, monkeypatch):
    monkeypatch.setattr(browser, "MAX_VIEWERS", 2)
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    frame = tracker.update(noise)
    with ExitStack() as viewers, closing(BrowserView("0")) as view:
        _, quick = (viewers.enter_context(get(view.url, "stream.mjpg")) for _ in range(2))
        for number in range(20):
            noise[:40] = 10 * number
            view.write(frame, "box")
            assert next_picture(quick)[:8].mean() == pytest.approx(10 * number, abs=2)
        with pytest.raises(HTTPError, match="503"):
            get(view.url, "stream.mjpg")
        quick.close()

        def has_room():
            view.write(frame, "box")
            with suppress(HTTPError), get(view.url, "stream.mjpg"):
                return True

        wait_until(has_room)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_the_command_serves_until_it_is_stopped(server, samples):
    scene = face_scene(samples, 80)
    server.picture = lambda number: scene + number % 8
    command = [sys.executable, "-m", "haarcade", "live", server.url, "--no-window"]
    command += ["--serve", "0", "--style", "mask"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[1]
            with get(url, "stream.mjpg") as stream:
                assert all(next_picture(stream)[75:125, 110:160].max() < 16 for _ in range(5))
                process.send_signal(signal.SIGINT)
                messages = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 0
    assert "Traceback" not in messages
