"""What `evaluate` hands to a detector, and which classes it scores."""

import numpy as np
import pytest
from PIL import Image

from haarcade import Detections, detector
from haarcade.engine import Description
from haarcade_training import evaluate

RED, BLUE = (2, "red"), (0, "blue")


class SquareFinder:
    """Finds a red and a blue square, and only in colour."""

    description = Description(("red", "blue"), (), (30, 50), uses_colour=True)

    def __init__(self):
        self.queries = []

    def default_threshold(self, preset):
        return 0.5

    def find(self, searches):
        return [self.find_one(*search) for search in searches]

    def find_one(self, image, query):
        self.queries.append(query)
        boxes, labels = [], []
        for channel, name in RED, BLUE:
            if len(points := np.argwhere(image[..., channel] > 200)[:, ::-1]):
                boxes.append([*points.min(axis=0), *np.ptp(points, axis=0) + 1])
                labels.append(name)
        scores = np.full(len(boxes), 0.9, np.float32)
        rows = np.float32(boxes).reshape(-1, 4), scores, None, np.array(labels, str)
        return Detections(*rows, image.shape[1::-1], self.description.class_names)


@pytest.fixture
def engine(monkeypatch):
    engine = SquareFinder()
    monkeypatch.setattr(detector, "open_engine", lambda *_: engine)
    return engine


@pytest.fixture
def squares(tmp_path):
    image, rows = Image.new("RGB", (200, 60)), ["image,x,y,width,height,label"]
    for x, colour in (10, "red"), (70, "blue"), (130, "green"):
        image.paste(colour, (x, 10, x + 40, 50))
        rows.append(f"a.png,{x},10,40,40,{colour.title()}")
    image.save(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    return tmp_path


def test_colour_classes_and_the_models_own_sizes(engine, squares, capsys):
    result = evaluate(squares, output=squares / "report.html")
    assert list(result.by_class) == ["Blue", "Red"] and result.mean_average_precision == 1
    assert "since no model has them: Green." in capsys.readouterr().err
    assert "By class" in (squares / "report.html").read_text(encoding="utf-8")
    evaluate(squares, max_size=45)
    assert [(each.min_size, each.max_size) for each in engine.queries] == [(30, 50), (30, 45)]


def test_chosen_and_pooled_classes(engine, squares):
    assert evaluate(squares, label="red").at_threshold(0.5) == (1, 0)
    assert evaluate(squares, label="square=*").at_threshold(0.5) == (2 / 3, 0)


def test_a_crop_is_searched_in_colour_whatever_the_models_sizes(engine, tmp_path):
    crop = Image.new("RGB", (40, 40))
    crop.paste("red", (1, 1, 39, 39))
    crop.save(tmp_path / "crop.png")
    assert evaluate(tmp_path / "crop.png", label="red").recall_at(0) == 1
    assert engine.queries[0].min_size < 96 < engine.queries[0].max_size
