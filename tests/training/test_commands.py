"""`haarcade train` and `haarcade evaluate`, as a user runs them."""

import re
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import cv2
import pytest
from PIL import Image
from typer.testing import CliRunner

from haarcade import Detector
from haarcade.commands.main import build_app
from haarcade_training import compare, evaluate, train, training
from haarcade_training.datasets import DatasetError, read_backgrounds, read_set
from make_tutorial_scenes import draw_sign, write_scenes

PROGRAM = [sys.executable, "-c", "from haarcade.commands.main import main; main()"]
pytestmark = pytest.mark.slow
HOSTILE = "<img src=x onerror=document.title=1>&"
QUICK = {
    "m.xml": {"stages": 10, "positive_samples": 500, "negative_samples": 500},
    "m.npz": {"effort": 0.2},
}


def flags(name):
    return [f"--{key.replace('_', '-')}={value}" for key, value in QUICK[name].items()]


def haarcade(*arguments):
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Scenes, and 50 crops of the object."""
    root = tmp_path_factory.mktemp("data")
    write_scenes(root / "scenes", 40, seed=1)
    write_scenes(root / "test", 20, seed=2)
    write_scenes(root / "both/neg", 15, seed=3, most_objects=0)
    (root / "both/pos").mkdir()
    marks = [(photo, box) for photo in read_set(root / "scenes") for box in photo.boxes.tolist()]
    for index, (photo, (x, y, width, height)) in enumerate(marks[:50]):
        crop = Image.open(photo.path).crop((x, y, x + width, y + height))
        crop.save(root / f"both/pos/{HOSTILE}{index}.png")
    return root


@pytest.fixture(scope="module", params=QUICK)
def trained(request, data):
    return train(data / "both", output=data / request.param, **QUICK[request.param])


def test_fifty_crops_find_the_object_in_scenes(trained, data):
    assert evaluate(data / "test", trained.model).recall_at(20) > 0.8
    assert trained.evaluation.objects == 10 and trained.evaluation.recall.max() >= 0.8


def test_kill_and_rerun_gives_the_identical_model(trained, data, tmp_path):
    model = tmp_path / trained.model.name
    arguments = ["train", data / "both/pos", data / "both/neg", "-o", model, *flags(model.name)]
    with subprocess.Popen([*PROGRAM, *arguments, "--threads=1"]) as process:
        while process.poll() is None and not model.exists():
            time.sleep(0.005)
        process.kill()
    Detector(model)
    changed = haarcade(*arguments, "--no-mirror")
    assert changed.returncode == 1 and "mirror was True and is now False" in changed.stderr
    rerun = haarcade(*arguments)
    assert rerun.returncode == 0 and "Carrying on after round" in rerun.stderr
    assert model.read_bytes() == trained.model.read_bytes()


@pytest.mark.parametrize("name", QUICK)
def test_one_tiny_background(name, data, tmp_path):
    Image.effect_noise((30, 30), 40).save(tmp_path / "tiny.png")
    result = train(data / "both/pos", tmp_path / "tiny.png", tmp_path / name, **QUICK[name])
    assert re.search("[Aa]dd more.* background", result.ending) and result.report.exists()
    Detector(result.model)


def test_one_picture(data, tmp_path):
    cv2.imwrite(str(tmp_path / "sign.png"), draw_sign())
    settings = QUICK["m.xml"] | {"max_angles": (0.4, 0.4, 0.2)}
    result = train(tmp_path / "sign.png", data / "both/neg", tmp_path / "m.xml", **settings)
    assert evaluate(data / "test", result.model).recall_at(20) > 0.8


def test_the_check_names_every_problem_before_training(data, tmp_path):
    shutil.copytree(data / "both", tmp_path / "set")
    cut = tmp_path / "set/neg/000.jpg"
    cut.write_bytes(cut.read_bytes()[:3000])
    (tmp_path / "set/pos/empty.jpg").touch()
    (tmp_path / "bg.txt").write_text("\ngone.jpg\n")
    done = haarcade("train", tmp_path / "set", tmp_path / "bg.txt", "-o", tmp_path / "m.xml")
    assert done.returncode == 1 and not (tmp_path / "m.xml").exists()
    for problem in ("3 problems", "000.jpg: damaged", "empty.jpg: the file is empty", "bg.txt:2: "):
        assert problem in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["train", "both", "-o", "test/000.jpg"], 1, "not a model"),
        (["train", "both", "-o", "test/000.jpg/m.xml"], 1, "cannot be written"),
        (["train", "both", "-o", "test"], 1, "is a folder"),
        (["train", "both/pos", "-o", "new.xml"], 1, "no backgrounds"),
        (["train", "both", "-o", "new.xml", "--effort", "2"], 2, "has no setting effort"),
        (["train", "both", "-o", "new.xml", "--window", "24"], 2, "WIDTHxHEIGHT"),
        (["evaluate", "test", "-o", "test/boxes.csv"], 2, ".html or .svg"),
        (["evaluate", "test", "--overlap", "1"], 2, "overlap"),
    ],
)
def test_refusals(data, monkeypatch, arguments, status, message):
    monkeypatch.chdir(data)
    done = haarcade(*arguments)
    assert done.returncode == status and message in done.stderr


def test_evaluating_side_by_side_and_saving_false_alarms(trained, data, tmp_path):
    weak = train(data / "both", output=tmp_path / "weak.xml", **QUICK["m.xml"] | {"stages": 6})
    models = [trained.model, weak.model]
    done = haarcade(
        *["evaluate", data / "test", "--at=7", "-o", tmp_path / "curves.svg"],
        *["--false-alarms", tmp_path / "hard", *(f"--model={model}" for model in models)],
    )
    row = next(line for line in done.stdout.splitlines() if line.startswith("Recall at 7"))
    expected = [f"{each.recall_at(7):.3f}" for each in compare(data / "test", models, threads=1)]
    assert row.split()[-2:] == expected
    assert len(ElementTree.parse(tmp_path / "curves.svg").findall("{*}polyline")) == 2
    assert f"Saved {len(read_backgrounds(tmp_path / 'hard')):,} false alarms" in done.stderr


@pytest.fixture(scope="module")
def published(data):
    """Three parts, with the signs on the left and on the right as two classes."""
    for seed, (part, count) in enumerate({"train": 30, "valid": 8, "test": 9}.items(), 10):
        write_scenes(folder := data / "published" / part, count, seed=seed)
        header, *rows = (folder / "boxes.csv").read_text().splitlines()
        sides = ["left" if float(row.split(",")[1] or 0) < 150 else "right" for row in rows]
        lines = [f"{header},label", *map(",".join, zip(rows, sides, strict=True))]
        (folder / "boxes.csv").write_text("\n".join(lines))
    return data / "published"


def test_a_published_set_with_classes(published, tmp_path):
    model = tmp_path / "m.xml"
    command = ["train", published, "-o", model, *flags(model.name)]
    for labels in ([], ["--label=left", "--label=right"]):
        refused = haarcade(*command, *labels)
        assert refused.returncode == 1 and "choose one with --label: left (" in refused.stderr

    said = haarcade(*command, "--label=sign=left,right").stderr
    assert said.startswith("Read as CSV") and "in the test images" in said
    result = train(published, output=model, label=["sign=left,right"], **QUICK[model.name])
    assert {finding.photo.name[:5] for finding in result.evaluation.findings} == {"valid"}
    assert {finding.photo.name[:5] for finding in result.test.findings} == {"test/"}

    with pytest.raises(DatasetError, match="choose its class with --label: left, right"):
        evaluate(published, model)
    whole = evaluate(published, model, label="sign=*")
    assert whole.objects == result.test.objects and whole.recall.max() > 0.8
    small = haarcade("evaluate", published, "--model", model, "--label=sign=*", "--max-size=24")
    assert "the test part" in small.stderr and "Raise --max-size" in small.stdout


def test_only_our_own_report_is_replaced(trained, data, tmp_path):
    for _ in range(2):
        evaluate(data / "test", trained.model, output=tmp_path / "r.html")
    (tmp_path / "r.html").write_text("mine")
    done = haarcade("evaluate", data / "test", "--model", trained.model, "-o", tmp_path / "r.html")
    assert done.returncode == 1 and (tmp_path / "r.html").read_text() == "mine"


@pytest.fixture(scope="module")
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        yield page
        assert complaints == []


def test_the_report_in_a_browser(trained, page):
    page.goto(trained.report.as_uri())
    assert page.locator("svg.chart").count() == 3
    widths = page.eval_on_selector_all("polyline", "all => all.map(e => e.getBBox().width)")
    assert len(widths) == 5 and min(widths) > 100
    assert page.locator("rect.added").count() > 0
    assert trained.ending in page.inner_text("body")
    assert "of 10 objects" in page.inner_text(".verdict") and "flatter" in page.inner_text("body")


def test_a_narrow_report_with_odd_names_and_equal_curves(trained, data, page, tmp_path):
    twins = [shutil.copy(trained.model, tmp_path / f"{HOSTILE}{n}{'x' * 60}") for n in (1, 2)]
    compare(data / "both", twins, threshold=1, output=tmp_path / "r.html")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("img").count() == 0 and HOSTILE in page.inner_text("figcaption")
    lines = """cells => cells.map(cell => {
        const text = document.createRange();
        text.selectNodeContents(cell);
        return text.getClientRects().length;
    })"""
    assert set(page.eval_on_selector_all("td, code, figcaption b", lines)) == {1}
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    under, over = (
        float(line.get_attribute("stroke-width")) for line in page.locator("polyline").all()
    )
    assert under >= over + 2


@pytest.mark.parametrize(
    ("options", "passed"),
    [
        ([], {}),
        (["--colour"], {"colour": True}),
        (["--no-colour", "--rotation=180"], {"colour": False, "rotation": 180}),
    ],
)
def test_colour_and_rotation_are_passed_only_when_given(options, passed, monkeypatch):
    given = {}
    monkeypatch.setattr(training, "train", lambda *_, **settings: given.update(settings))
    assert CliRunner().invoke(build_app(), ["train", "set", "-o", "m", *options]).exit_code == 0
    assert {name: given[name] for name in given.keys() & {"colour", "rotation"}} == passed
