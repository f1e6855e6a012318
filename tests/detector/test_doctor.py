import av
import pytest

from haarcade import doctor
from haarcade.detector import Detector

pytestmark = pytest.mark.slow


@pytest.fixture
def examine(monkeypatch):
    monkeypatch.setenv("DISPLAY", "")
    monkeypatch.setattr(doctor, "_camera_indices", list)
    return lambda: {topic: level for topic, _, level in doctor.examine()}


def test_a_sound_installation_decodes_and_detects(examine):
    levels = examine()
    assert (levels["photos"], levels["videos"]) == ("ok", "ok")
    assert "problem" not in levels.values()


def test_a_pyav_that_imports_but_opens_nothing_is_a_problem(examine, monkeypatch):
    monkeypatch.setattr(av, "open", lambda: None)
    levels = examine()
    assert (levels["av"], levels["photos"], levels["videos"]) == ("ok", "ok", "problem")


def test_a_detector_that_finds_nothing_is_a_problem(examine, monkeypatch):
    nothing = Detector().detect(doctor.PORTRAIT)[:0]
    monkeypatch.setattr(Detector, "detect", lambda *_: nothing)
    assert examine()["photos"] == "problem"
