import cv2
import pytest

from live_sources import ScriptedCamera, StreamServer


@pytest.fixture
def plug_in(monkeypatch):
    """Replace every camera with a scripted one."""
    cameras = []

    def plug_in(*scripts, **options):
        cameras.append(ScriptedCamera(*scripts, **options))
        monkeypatch.setattr(cv2, "VideoCapture", cameras[-1])
        return cameras[-1]

    yield plug_in
    for camera in cameras:
        camera.unblock.set()


@pytest.fixture
def server():
    server = StreamServer()
    yield server
    server.stop()
