"""Whole labelling jobs, in Chromium."""

import time
from pathlib import Path

import numpy as np
import pytest

from haarcade.boxes import iou
from haarcade.labels import read_labels
from haarcade_training.datasets import read_set
from make_tutorial_scenes import write_scenes

pytestmark = pytest.mark.slow


def test_only_checked_pictures_reach_the_set(photos, labelling, open_tab, opened, tmp_path):
    tab = open_tab(labelling(photos(*(f"{number}.jpg" for number in range(1, 6)))))
    tab.press("c")
    tab.page.keyboard.type("cat\n")
    tab.draw(10, 20, 50, 60)
    tab.press("Escape", "c")
    tab.page.keyboard.type("=dog\n")
    tab.draw(100, 20, 50, 60)
    tab.draw(200, 20, 50, 60)
    tab.press("2", "i", "Enter")
    tab.shows("2.jpg")
    tab.press("Enter")
    tab.shows("3.jpg")
    tab.press("Enter")
    tab.shows("4.jpg")
    tab.draw(10, 20, 50, 60)
    tab.press("p")
    tab.shows("3.jpg")
    tab.press("u")
    tab.saved()
    tab.expect("#tally").to_have_text("2 of 5 pictures checked")
    opened.close()

    first, second = read_set(tmp_path / "set")
    assert (first.name, second.name, len(second.boxes)) == ("images/1.jpg", "images/2.jpg", 0)
    assert first.labels.tolist() == ["cat", "=dog", "cat"]
    assert first.ignored.tolist() == [False, False, True]
    assert first.boxes[1] == pytest.approx([100, 20, 50, 60], abs=0.6)

    tab = open_tab(labelling())
    assert tab.names() == ["3.jpg", "4.jpg", "5.jpg", "1.jpg", "2.jpg"]
    tab.expect("#classes span").to_have_text(["cat", "=dog"])
    tab.press("n")
    tab.expect("#stage .box").to_have_count(1)


def test_ten_thousand_pictures_make_a_short_page(photos, labelling, open_tab):
    folder = photos("0000.jpg", "9999.jpg")
    for number in range(1, 9999):
        (folder / f"{number:04}.jpg").touch()
    tab = open_tab(labelling(folder))
    tab.expect("#tally").to_have_text("0 of 10,000 pictures checked")
    assert len(tab.names()) < 30
    tab.page.evaluate("document.querySelector('#list').scrollTop = 1e9")
    tab.page.click("text=9999.jpg")
    tab.shows("9999.jpg")


def test_a_training_that_fails_says_why(photos, labelling, open_tab):
    tab = open_tab(labelling(photos("1.jpg", "2.jpg")))
    tab.press("Enter")
    tab.shows("2.jpg")
    tab.page.click("#train")
    tab.expect("#problems").to_contain_text("no boxes", timeout=120_000)
    tab.expect("#train").to_be_enabled()


def test_from_photos_to_a_model_that_suggests(tmp_path, labelling, open_tab):
    write_scenes(tmp_path / "in", 30, seed=1)
    truth = {
        Path(each.path).name: np.float32([box.xywh for box in each.boxes]).reshape(-1, 4)
        for each in read_labels(tmp_path / "in")
    }
    workspace = labelling(tmp_path / "in", options=["--effort=0.25"])
    tab = open_tab(workspace)
    for name in sorted(truth)[:12]:
        tab.shows(name)
        for box in truth[name].tolist():
            tab.draw(*box)
        tab.press("Enter")
    tab.shows("012.jpg")
    tab.press("t")
    tab.expect("progress").to_be_visible()
    deadline = time.monotonic() + 1200
    while workspace.activity()["doing"] and time.monotonic() < deadline:
        tab.page.wait_for_timeout(500)
    assert not workspace.activity()["problems"]
    tab.expect("#reasons").not_to_be_empty()

    rest = [row for row in workspace.rows() if row["state"] == "unchecked"]
    assert tab.names()[:3] == ["012.jpg", *[r["name"] for r in rest if r["name"] != "012.jpg"][:2]]
    hits = []
    for row in rest:
        boxes = workspace.sheet(row["number"])["boxes"]
        places = np.float32([[box[key] for key in ("x", "y", "width", "height")] for box in boxes])
        hits += (iou(truth[row["name"]], places.reshape(-1, 4)) > 0.5).any(axis=1).tolist()
    assert np.mean(hits) > 0.5
    assert len(read_set(tmp_path / "set")) == 12
