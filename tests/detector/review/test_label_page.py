"""Whole labelling jobs, in Chromium."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from haarcade.labels import read_labels
from haarcade_training.datasets import read_set
from make_tutorial_scenes import write_scenes

pytestmark = pytest.mark.slow

TUTORIAL = Path(__file__).parents[3] / "docs/tutorial.md"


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


def test_the_tutorial_from_photos_to_a_model(tmp_path, open_tab):
    text = TUTORIAL.read_text(encoding="utf-8")
    label, *uses = (
        [sys.executable, "-m", *shlex.split(line)]
        for line in re.findall(r"^haarcade .*tutorial/labelled.*", text, re.MULTILINE)
    )
    write_scenes(tmp_path / "tutorial/train", 30, seed=1)
    write_scenes(tmp_path / "tutorial/test", 30, seed=2)
    run = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*label, "--effort=0.25", "--no-browser"], **run) as process:
        try:
            tab = open_tab(process.stdout.readline().split()[1])
            for picture in read_labels(tmp_path / "tutorial/train")[:15]:
                tab.shows(Path(picture.path).name)
                for box in picture.boxes:
                    tab.draw(*box.xywh)
                tab.press("Enter")
            tab.shows("015.jpg")
            tab.page.click("#train")
            tab.expect("progress").to_be_visible()
            tab.expect("progress").to_be_hidden(timeout=1_200_000)
            tab.expect("#problems").to_be_empty()
            tab.expect("#stage .box").not_to_have_count(0)
            tab.expect("#classes span").to_have_text(["sign"])
            assert tab.names()[0] == "015.jpg"
        finally:
            process.terminate()
            process.communicate()
    assert len(read_set(tmp_path / "tutorial/labelled")) == 15
    printed = "".join(subprocess.run(command, check=True, **run).stdout for command in uses)
    assert float(re.search(r"Recall at \d+ false alarms +(\S+)", printed)[1]) > 0.7
    assert (tmp_path / "tutorial/marked/index.html").exists()
