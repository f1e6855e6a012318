"""A real window on a virtual screen, with real key presses."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ImageGrab

from haarcade.live.display import Display, display_problem
from live_sources import face_scene, wait_until

PROGRAMS = ("Xvfb", "xdotool", "openbox", "wmctrl")
# The command, with a camera that shows a face left of the middle.
PROGRAM = """
import sys, cv2, pathlib
from live_sources import ScriptedCamera, face_scene
from haarcade.commands.main import main
scene = face_scene(pathlib.Path(sys.argv.pop(1)), 60, 200, (640, 480), zoom=1)
cv2.VideoCapture = ScriptedCamera("good", picture=lambda number: scene ^ number % 2, period=0.05)
main()
"""


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def display():
    if not all(map(shutil.which, PROGRAMS)):
        pytest.skip(f"needs {', '.join(PROGRAMS)}")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "900x700x24"]
    quiet = {"stderr": subprocess.DEVNULL}
    with running(command, stdout=subprocess.PIPE, **quiet) as screen:
        name = f":{screen.stdout.readline().strip()}"
        environment = {**os.environ, "DISPLAY": name}
        with running(["openbox"], env=environment, **quiet):
            wait_until(lambda: not subprocess.run(["wmctrl", "-m"], env=environment).returncode)
            yield name


class App:
    def __init__(self, display, folder, samples, resources, options):
        self.display, self.folder = display, folder
        tests = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        self.environment = {**os.environ, "DISPLAY": display, "PYTHONPATH": tests}
        command = [sys.executable, "-c", PROGRAM, samples, "live", "--log", "log.jsonl", *options]
        self.process = resources.enter_context(running(command, cwd=folder, env=self.environment))
        wait_until(lambda: len(self.lines()) > 5, 180)
        self.window = wait_until(lambda: self.run("wmctrl", "-l")).split()[0]
        self.run("xdotool", "windowactivate", "--sync", self.window)
        # Gravity 10 places the picture itself, not its frame.
        self.run("wmctrl", "-i", "-r", self.window, "-e", "10,100,100,640,480")

    def run(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def press(self, key):
        # OpenCV keeps only the last of the keys pressed within one frame.
        self.run("xdotool", "key", key, "sleep", "0.3")

    def lines(self):
        log = self.folder / "log.jsonl"
        return log.read_text().split("\n")[:-1] if log.exists() else []

    def screen(self):
        return np.array(ImageGrab.grab((100, 100, 740, 580), xdisplay=self.display))[..., ::-1]

    def shows(self, condition):
        wait_until(lambda: condition(self.screen().astype(int)), 20)


@pytest.fixture
def start(display, tmp_path, samples):
    with ExitStack() as resources:
        yield lambda *options: App(display, tmp_path, samples, resources, options)


def green_columns(image):
    return np.nonzero((image == (80, 230, 60)).all(axis=2))[1]


def masked(image):
    return not image[280:340, 460:520].any()


@pytest.mark.slow
def test_every_key(start):
    app = start()
    app.shows(lambda screen: green_columns(screen).size)
    assert green_columns(app.screen()).min() > 320  # Mirrored,
    assert json.loads(app.lines()[-1])["detections"][0]["box"][0] < 320  # but only on screen.

    app.press("h")
    app.shows(lambda screen: np.median(screen[60:140, 5:60]) < 60)
    app.press("a")
    app.shows(lambda screen: screen[400:450, 100:200].std(axis=2).mean() > 0.5)
    app.press("a")
    app.shows(lambda screen: screen[400:450, 100:200].std(axis=2).mean() == 0)

    app.press("space")
    app.press("s")
    snapshot = wait_until(lambda: list(app.folder.glob("haarcade-*.png")))[0]
    assert green_columns(cv2.imread(str(snapshot))).max() < 320
    frames = len(app.lines())
    wait_until(lambda: masked(app.screen()) or app.press("d"))
    assert len(app.lines()) == frames
    app.press("space")
    wait_until(lambda: len(app.lines()) > frames)

    def raised_until_nothing_is_found():
        app.press("plus")
        return not json.loads(app.lines()[-1])["detections"]

    wait_until(raised_until_nothing_is_found)
    wait_until(lambda: app.press("minus") or json.loads(app.lines()[-1])["detections"])
    app.press("q")
    assert app.process.wait(20) == 0


@pytest.mark.slow
@pytest.mark.parametrize("output", [("--record", "out.mp4"), ("--serve", "0")])
def test_a_redacted_output_stays_redacted_and_esc_quits(start, output):
    app = start("--style", "mask", *output)
    app.shows(masked)
    app.press("d")
    app.shows(lambda screen: not masked(screen))
    app.press("s")
    snapshot = wait_until(lambda: list(app.folder.glob("haarcade-*.png")))[0]
    face = cv2.imread(str(snapshot), cv2.IMREAD_GRAYSCALE)[260:340, 120:180]
    assert np.abs(np.diff(face.astype(int))).max() < 10
    app.press("Escape")
    assert app.process.wait(20) == 0


@pytest.mark.slow
def test_the_close_button_quits_and_minimising_does_not(start):
    app = start()
    app.run("xdotool", "windowminimize", "--sync", app.window)
    frames = len(app.lines())
    wait_until(lambda: len(app.lines()) > frames + 10, 20)
    app.run("wmctrl", "-i", "-c", app.window)
    assert app.process.wait(20) == 0


def test_a_headless_opencv_is_named(monkeypatch):
    monkeypatch.setattr(cv2, "currentUIFramework", lambda: "")
    assert "opencv-python-headless" in display_problem()


@pytest.mark.parametrize(
    ("platform", "visible", "autosize", "key"),
    [("linux", -1, 0, None), ("linux", -1, -1, "\x1b"), ("darwin", 0, -1, None)],
    ids=["GTK open", "GTK closed", "macOS minimised"],
)
def test_an_invisible_window_need_not_be_closed(
    monkeypatch, samples, platform, visible, autosize, key
):
    monkeypatch.setattr(sys, "platform", platform)
    properties = {cv2.WND_PROP_VISIBLE: visible, cv2.WND_PROP_AUTOSIZE: autosize}
    for name in ("namedWindow", "resizeWindow", "imshow", "waitKey"):
        monkeypatch.setattr(cv2, name, lambda *arguments: -1)
    monkeypatch.setattr(cv2, "getWindowProperty", lambda title, which: properties[which])
    window = Display()
    window.show(face_scene(samples, None))
    assert window.key() == key
