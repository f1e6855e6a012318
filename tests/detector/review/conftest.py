import re
import shutil
from contextlib import ExitStack, closing

import numpy as np
import pytest
from PIL import Image

from haarcade import Detections, Detector, web
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.task import Task
from haarcade.review.correcting import Correcting
from haarcade.review.intake import take_in
from haarcade.review.label_folder import LabelFolder
from haarcade.review.labelling import Labelling
from haarcade.review.server import build_app


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: tmp_path / "state")


@pytest.fixture
def photos(tmp_path):
    """Make a folder of light photos of 320×240, no two alike."""

    def make(*names, root="in"):
        for name in names:
            (path := tmp_path / root / name).parent.mkdir(parents=True, exist_ok=True)
            random = np.random.default_rng(list(f"{root}/{name}".encode(errors="replace")))
            pixels = random.integers(120, 256, (6, 8, 3), np.uint8)
            Image.fromarray(pixels).resize((320, 240)).save(path)
        return tmp_path / root

    return make


@pytest.fixture
def finding(monkeypatch):
    """Have the model, with a threshold of 0.5, find rows of x, y, width, height and score.

    They may come from a function of the image."""

    def script(rows):
        def detect(self, image, threshold, **options):
            table = np.float32(rows(image) if callable(rows) else rows).reshape(-1, 5)
            found = Detections(table[:, :4], table[:, 4], labels=["face"] * len(table))
            return found[table[:, 4] >= threshold]

        def find(task, searches):
            return [detect(task.model, image, query.threshold) for image, query in searches]

        monkeypatch.setattr(Detector, "detect", detect)
        monkeypatch.setattr(Task, "find", find)
        monkeypatch.setattr(type(Detector().engine), "default_threshold", lambda *_: 0.5)

    return script


@pytest.fixture
def opened():
    """Holds what a test opens. Closing it is like ending the command."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def reviewing(tmp_path, opened):
    return lambda: opened.enter_context(closing(Correcting(AnnotatedFolder(tmp_path / "out"))))


@pytest.fixture
def labelling(tmp_path, opened):
    def start(*inputs, every=None, options=()):
        folder = opened.enter_context(closing(LabelFolder(tmp_path / "set")))
        assert not take_in(folder, inputs, every)
        return opened.enter_context(closing(Labelling(folder, options)))

    return start


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    program = shutil.which("chromium") or pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def open_tab(chromium, opened):
    """Open a workspace's page, or an address. A script's error or a request elsewhere fails."""
    faults, addresses, context = [], {}, chromium.new_context()

    def open(source):
        if source not in addresses:
            is_address = isinstance(source, str)
            serving = None if is_address else web.serving(build_app(source), 0, web.new_token())
            addresses[source] = source if is_address else opened.enter_context(serving)
        page, origin = context.new_page(), addresses[source].partition("/?")[0]
        own = re.compile(f"(blob:)?{re.escape(origin)}/")
        page.on("pageerror", faults.append)
        page.on("request", lambda request: own.match(request.url) or faults.append(request.url))
        page.goto(addresses[source])
        return Tab(page).ready()

    yield open
    context.close()
    assert not faults


class Tab:
    def __init__(self, page):
        self.page = page

    def expect(self, selector):
        return pytest.importorskip("playwright.sync_api").expect(self.page.locator(selector))

    def ready(self):
        self.expect("#name").not_to_be_empty()
        self.expect("#stage").to_have_attribute("aria-busy", "false")
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def saved(self):
        self.expect("#saving").to_have_text("Saved")

    def shows(self, name):
        self.expect("#name").to_have_text(name)
        self.ready()

    def names(self):
        return self.page.locator("#list b").all_text_contents()

    def spot(self, x, y):
        """Where a pixel of the picture is on the screen."""
        image = self.page.locator("#stage img")
        place = image.bounding_box()
        scale = place["width"] / image.evaluate("image => image.naturalWidth")
        return place["x"] + x * scale, place["y"] + y * scale

    def click(self, x, y):
        self.page.mouse.click(*self.spot(x, y))

    def drag(self, start, end, button="left"):
        mouse, start, end = self.page.mouse, self.spot(*start), self.spot(*end)
        mouse.move(*start)
        mouse.down(button=button)
        mouse.move(*end, steps=2)
        mouse.up(button=button)

    def draw(self, x, y, width, height):
        self.drag((x, y), (x + width, y + height))

    def wait_until_black(self, x, y, black=True):
        """For a pixel of the picture that is on show."""
        script = """([x, y]) => {
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.drawImage(document.querySelector("#stage img"), -x, -y);
            return canvas.getImageData(0, 0, 1, 1).data[1] < 40;
        }"""
        for _ in range(600):
            if self.page.evaluate(script, [x, y]) == black:
                return
            self.page.wait_for_timeout(50)
        raise AssertionError(f"the pixel at {x}, {y} never became {'black' if black else 'light'}")
