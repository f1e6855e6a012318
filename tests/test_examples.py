"""The docs' examples run, and the reference agrees with the code."""

import ast
import inspect
import io
import re
import shutil
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import cv2
import numpy as np
import pytest

from haarcade import Detector

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored" / "0.1.0"
PACKAGES = (
    "haarcade",
    "haarcade_training",
    "haarcade_training.datasets",
    "haarcade_training.boosting",
)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def run(text):
    names, examples = {"__name__": "example"}, re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, names)
    return names


def recipe(title):
    (section,) = [part for part in page("recipes.md").split("\n## ") if part.startswith(title)]
    return run(section)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, samples):
    shutil.copytree(samples, tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def listed():
    """Each name in the first column of the reference's tables, with its parameters."""
    for part in page("api.md").split("\n## ")[1:]:
        package = part.split("`")[1]
        for name, parameters in re.findall(r"^\| `([\w.]+)(?:\((.*?)\))?` \|", part, re.MULTILINE):
            yield f"{package}.{name}", parameters


def test_the_reference_lists_every_public_name():
    public = {
        f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__
    }
    assert public <= {name for name, _ in listed()}


def test_the_reference_has_the_right_parameters_and_defaults():
    for name, parameters in listed():
        value = resolve_name(name)
        for parameter, default in re.findall(r"(\w+)(?:=([^,]+))?", parameters):
            real = inspect.signature(value).parameters[parameter]
            assert not default or ast.literal_eval(default) == real.default, (name, parameter)


@pytest.mark.slow
def test_the_references_examples():
    shutil.copy(STORED / "photos" / "clip.mp4", ".")
    shutil.copytree(STORED / "cartoons", "signs")
    run(page("api.md"))


def test_the_detectors_examples():
    run(page("detector.md"))
    assert cv2.imread("face.jpg").shape == (400, 300, 3)


def test_the_upload_endpoint():
    client = recipe("An upload")["app"].test_client()
    with Path("data/hopper.jpg").open("rb") as photo:
        answer = client.post("/blur", data={"photo": photo})
    before = cv2.imread("data/hopper.jpg", cv2.IMREAD_GRAYSCALE)
    after = cv2.imdecode(np.frombuffer(answer.data, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert after.shape == before.shape
    # A head blurred past recognition can still be detected, so measure the detail that is left.
    face, medals = np.s_[160:310, 195:335], np.s_[480:530, 330:460]
    detail = [
        cv2.Laplacian(image, cv2.CV_32F, ksize=9)[part].std()
        for part in (face, medals)
        for image in (before, after)
    ]
    assert detail[1] < 0.05 * detail[0]
    assert detail[3] > 0.95 * detail[2]
    assert client.post("/blur", data={"photo": (io.BytesIO(b"text"), "a.jpg")}).status_code == 400


def test_the_presence_log():
    face, log = cv2.imread("data/astronaut.jpg")[30:210, 120:330], io.StringIO()
    recipe("A presence")["log_visits"](([face] * 20 + [np.zeros_like(face)] * 120) * 2, log)
    events = [line.split(" ", 1)[1] for line in log.getvalue().splitlines()]
    assert events == ["enter 1", "leave 1", "enter 2", "leave 2"]


def test_the_avatars():
    recipe("Avatars")
    avatars = Detector().detect(Path("avatars").iterdir())
    assert [found.image_size for found in avatars] == [(256, 256)] * 2
    assert [found[0].box[3] for found in avatars] == pytest.approx([0.55 * 256] * 2, rel=0.2)
