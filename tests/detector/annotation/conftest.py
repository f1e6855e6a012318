import csv
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

from haarcade import Detections, Detector
from haarcade.annotation.task import Task
from haarcade.detections import scale_odds
from haarcade.media.images import read_image


@pytest.fixture(scope="session")
def portrait(samples):
    """One face, about 70 pixels high, away from the middle of an oblong picture."""
    with Image.open(samples / "astronaut.jpg") as image:
        return image.resize((320, 320)).crop((48, 0, 304, 192))


@pytest.fixture(autouse=True)
def private(tmp_path_factory, monkeypatch):
    """Stands in for the user's own state folder."""
    folder = tmp_path_factory.mktemp("private")
    monkeypatch.setattr("platformdirs.user_state_path", lambda *names, **options: folder)
    return folder


@pytest.fixture(scope="session")
def face(portrait):
    """The portrait's box, as the bundled model finds it."""
    return Detector().detect(portrait).boxes[0].astype(float)


@pytest.fixture(scope="session")
def is_masked(face):
    """Whether the middle of a box is black, in a picture file or in pixels."""

    def check(picture, box=face):
        pixels = picture if isinstance(picture, np.ndarray) else read_image(picture)
        x, y, width, height = (round(value) for value in box[:4])
        return (
            pixels[y + height // 5 : y + height * 4 // 5, x + width // 5 : x + width * 4 // 5].max()
            < 40
        )

    return check


@pytest.fixture
def scripted(monkeypatch):
    """Have every search find rows of x, y, width, height and a multiple of the usual odds."""

    def script(*rows):
        def find(task, searches):
            table = np.float32(rows).reshape(-1, 5)
            usual = task.model.engine.default_threshold(task.model.preset)
            scores = np.float32([scale_odds(usual, odds) for odds in table[:, 4].tolist()])
            found = Detections(table[:, :4], scores, labels=np.full(len(rows), "face"))
            return [found[scores >= query.threshold] for _, query in searches]

        monkeypatch.setattr(Task, "find", find)

    return script


@pytest.fixture
def library(tmp_path, portrait):
    """Make a folder of photos. Those named "blank..." have no face."""

    def make(*names, root="in"):
        for name in names:
            path = tmp_path / root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            blank = path.name.startswith("blank")
            (Image.new("RGB", (64, 48), "grey") if blank else portrait).save(path)
        return tmp_path / root

    return make


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def read_boxes():
    """Map each image in a folder's detections.csv to its boxes, best first."""

    def read(folder):
        boxes = defaultdict(list)
        with (folder / "detections.csv").open(newline="", errors="surrogateescape") as file:
            for row in csv.DictReader(file):
                box = [float(row[key]) for key in ("x", "y", "width", "height") if row[key]]
                boxes[row["image"]] += [box] if box else []
        return dict(boxes)

    return read


@pytest.fixture(scope="session")
def contents():
    """Map the name of each visible file under a folder to its bytes."""

    def read(folder):
        files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
        return {
            name: path.read_bytes()
            for name, path in files.items()
            if path.is_file() and not name.startswith(".")
        }

    return read
