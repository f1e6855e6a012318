import sys
from contextlib import closing

import cv2
import pytest

from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.camera import backend_number, why_unavailable
from haarcade.live.source import parse_source


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://cam.example:554", "rtsp://cam.example:554"),
        ("RTSP://admin:hunter2@cam.example/live", "rtsp://cam.example/..."),
        (" http://admin:hunter2@[::1]:80/ ", "http://[::1]:80"),
        ("rtsp://admin:hunter2@x@cam.example", "rtsp://cam.example"),
        ("rtsp://admin:hunter2/x@cam.example/live", "rtsp://..."),
        ("rtsp://admin:12#hunter2@cam.example", "rtsp://..."),
        ("rtsp://admin:hunter2", "rtsp://..."),
        ("http://cam.example/v.cgi?user=a&pwd=x@hunter2", "http://..."),
        ("rtsp://cam.example/user=a_password=hunter2.sdp", "rtsp://cam.example/..."),
    ],
)
def test_a_name_holds_no_password(url, name):
    assert parse_source(url).name == name


@pytest.mark.parametrize("text", ["admin:hunter2@cam/live", "rtsp:/a:hunter2@cam", "c/?pw=hunter2"])
def test_a_mistyped_address_is_not_echoed(text):
    with pytest.raises(HaarcadeError, match="rtsp://") as caught:
        parse_source(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("given", "device"), [(0, 0), ("2", 2), ("/dev/video77", "/dev/video77")])
def test_cameras_by_index_or_path(plug_in, given, device):
    camera = plug_in("good")
    parse_source(given).connect().close()
    assert camera.captures[0].device == device


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": -1},
        {"source": "700"},
        {"source": 0, "size": (0, 480)},
        {"source": 0, "fps": float("nan")},
        {"source": 0, "backend": "polaroid"},
        {"source": __file__, "fps": 30},
    ],
)
def test_wrong_usage(arguments):
    with pytest.raises(UsageError):
        parse_source(**arguments)


@pytest.mark.parametrize(
    ("size", "fps", "granted"),
    [
        ((1280, 720), 30, "1280x720, 30 frames a second"),
        ((1920, 1080), 60, "1280x720 (asked for 1920x1080), 30 frames a second (asked for 60)"),
    ],
)
def test_mjpg_is_asked_for_first_and_the_grant_reported(plug_in, size, fps, granted):
    plug_in("good")
    with closing(parse_source(0, size, fps).connect()) as camera:
        assert camera.description == f"{granted}, MJPG, SCRIPTED"


def test_a_backend_is_named_in_any_case():
    api = cv2.videoio_registry.getCameraBackends()[-1]
    assert backend_number(cv2.videoio_registry.getBackendName(api).title()) == api


def test_windows_avoids_msmf_unless_its_transforms_are_off(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.delenv("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", raising=False)
    assert backend_number(None) == cv2.CAP_DSHOW
    monkeypatch.setenv("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    assert backend_number(None) == cv2.CAP_ANY


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_a_denied_camera_names_the_setting(monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    assert "privacy & security > camera" in why_unavailable(0).lower()
