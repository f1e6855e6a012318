import csv
from collections import defaultdict

import pytest
from PIL import Image


@pytest.fixture(scope="session")
def portrait(samples):
    """One face, about 70 pixels high, away from the middle of an oblong picture."""
    with Image.open(samples / "astronaut.jpg") as image:
        return image.resize((320, 320)).crop((48, 0, 304, 192))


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
