"""Whole reviews, in Chromium."""

import csv
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from clips import make_clip
from haarcade import annotate
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.videos import read_frames
from haarcade.media.images import read_image

pytestmark = pytest.mark.slow

GUEST, WRONG, NEAR = (20, 20, 60, 60), (220, 20, 60, 60), (20, 160, 50, 50)
MISSED = (200, 150, 60, 60)
MARKUP = "<img src=x onerror=document.title='x'>&amp;#%41?.png"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def redacted(photos, finding, out):
    finding([(*GUEST, 0.99), (*WRONG, 0.9), (*NEAR, 0.45)])
    annotate(photos("1.png", "2.png"), out, style="mask", threshold=0.5, formats="csv,yolo")


def masked(pixels, *boxes):
    return [bool(pixels[y + h // 2, x + w // 2].max() < 40) for x, y, w, h in boxes]


def stored(out, name="1.png"):
    (entry,) = [entry for entry in AnnotatedFolder(out).by_risk() if entry.name == name]
    return np.array([box[:4] for box in entry.boxes])


def table(out):
    with (out / "detections.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_an_editor_finishes_a_redaction_with_the_mouse(redacted, reviewing, open_tab, out, opened):
    tab = open_tab(reviewing())
    tab.expect("#stage .box").to_have_count(2)
    tab.click(50, 50)
    tab.page.click("#keep")
    tab.click(250, 50)
    tab.page.click("#delete")
    tab.click(45, 185)
    tab.draw(*MISSED)
    tab.saved()
    tab.page.click("#preview")
    tab.wait_until_black(230, 180)
    tab.wait_until_black(50, 50, black=False)
    tab.expect("#doing").to_have_text("Up to date.")
    everything = GUEST, WRONG, NEAR, MISSED
    assert masked(read_image(out / "1.png"), *everything) == [False, False, True, True]
    assert len((out / "1.txt").read_text().splitlines()) == 3
    assert [row["image"] for row in table(out)] == ["./1.png"] * 3 + ["./2.png"] * 2

    tab.page.click("#check")
    tab.shows("2.png")
    tab.page.click("#previous")
    tab.shows("1.png")
    tab.page.reload()
    tab.shows("1.png")
    tab.expect("#stage .box").to_have_count(3)
    tab.expect("#stage .visible").to_have_count(1)

    opened.close()
    annotate(out.parent / "in", out, style="mask", threshold=0.3, formats="csv,yolo")
    assert masked(read_image(out / "1.png"), *everything) == [False, False, True, True]


def test_up_to_date_is_said_only_of_a_written_copy(redacted, reviewing, open_tab, out):
    tab = open_tab(reviewing())
    tab.press("a")
    tab.expect("#doing").to_have_text("Up to date.")
    assert masked(read_image(out / "1.png"), NEAR) == [True]


def test_boxes_move_and_resize_at_any_zoom(redacted, reviewing, open_tab, opened, out):
    tab = open_tab(reviewing())
    tab.page.mouse.move(*tab.spot(50, 50))
    before = tab.page.inner_text("#zoom")
    tab.page.mouse.wheel(0, -120)
    tab.expect("#zoom").not_to_have_text(before)
    tab.drag((120, 100), (130, 120), button="right")
    tab.drag((50, 50), (60, 55))
    tab.drag((90, 85), (110, 95))
    tab.saved()
    opened.close()
    assert stored(out) == pytest.approx(np.array([(30, 25, 80, 70), WRONG]), abs=0.6)


def test_the_keyboard_alone_does_it_all(redacted, reviewing, open_tab, opened, out):
    tab = open_tab(reviewing())
    tab.press("a", "j", "v", "j", "Delete", "Control+z", "Control+y")
    tab.press("0", "b", "ArrowRight", "ArrowRight", "Shift+ArrowDown", "Alt+ArrowUp")
    tab.press("ArrowLeft", "Escape", "?")
    tab.expect("#keys").to_contain_text("Keep visible")
    tab.press("Escape")
    tab.expect("#stage").to_be_focused()
    tab.press("Enter")
    tab.shows("2.png")
    tab.press("b", "ArrowUp", "ArrowUp", "Control+z", "Control+z", "Enter")
    tab.expect("#tally").to_have_text("2 of 2 pictures checked")
    tab.expect("#message").to_contain_text("No other picture")
    opened.close()
    assert stored(out).tolist() == [[*GUEST], [*NEAR], [120, 71, 96, 104]]
    assert stored(out, "2.png").tolist() == [[*GUEST], [*WRONG]]
    assert masked(read_image(out / "1.png"), GUEST, WRONG, NEAR) == [False, False, True]


@pytest.mark.parametrize(("choice", "kept"), [("#discard", WRONG), ("#insist", GUEST)])
def test_two_tabs_never_silently_undo_each_other(
    redacted, reviewing, open_tab, opened, out, choice, kept
):
    first, second = map(open_tab, [reviewing()] * 2)
    first.press("j", "Delete")
    first.saved()
    second.press("j", "j", "Delete")
    second.expect("#trouble").to_contain_text("changed elsewhere")
    second.press("n", "Enter")
    second.shows("1.png")
    second.expect("#trouble").to_be_visible()
    second.page.click(choice)
    second.expect("#trouble").to_be_hidden()
    second.press("n")
    second.shows("2.png")
    opened.close()
    assert stored(out).tolist() == [[*kept]]


def test_a_failed_save_is_shown_and_can_be_tried_again(redacted, reviewing, open_tab, out):
    tab = open_tab(reviewing())
    (moved := out.parent / "in/1.png").rename(away := moved.with_name("away"))
    tab.press("a")
    tab.expect("#trouble").to_contain_text("the original is not there")
    away.rename(moved)
    tab.press("Tab", "Tab", "Enter")
    tab.saved()


def test_names_stay_text_and_failures_say_why(photos, finding, out, reviewing, open_tab):
    finding([(*GUEST, 0.9)])
    (photos(MARKUP, "e\u0301.png") / "words.png").write_text("words")
    annotate(out.parent / "in", out)
    tab = open_tab(reviewing())
    tab.shows(MARKUP)
    tab.press("j", "c")
    tab.page.keyboard.type("<i>n</i>\n")
    tab.saved()
    tab.expect("#stage text").to_have_text("<i>n</i> 0.90")
    assert tab.page.locator("img").count() == 1
    assert tab.page.title() == "out · Haarcade"
    tab.page.click("#list .failed")
    tab.expect("#message").to_contain_text("not an image")
    tab.press("/")
    tab.page.keyboard.type("É\n")
    tab.shows("e\u0301.png")
    assert len(tab.names()) == 1


def test_each_page_of_a_tiff_has_its_own_boxes(photos, finding, out, reviewing, open_tab, opened):
    finding([])
    first, second = (Image.new("RGB", size, "white") for size in ((320, 240), (100, 300)))
    first.save(photos("1.png") / "0.tif", save_all=True, append_images=[second])
    annotate(out.parent / "in", out, style="mask")
    tab = open_tab(reviewing())
    tab.press(".")
    tab.expect("#clock").to_have_text("page 2 of 2")
    tab.draw(20, 240, 40, 40)
    tab.saved()
    opened.close()
    with Image.open(out / "0.tif") as copy:
        assert np.array(copy).min() == 255
        copy.seek(1)
        assert masked(np.array(copy), (20, 240, 40, 40)) == [True]


def test_tracks_are_kept_deleted_and_added(tmp_path, finding, out, reviewing, open_tab, opened):
    def walker(frame):
        return 100 + 3 * frame, 150, 48, 48

    pattern = np.random.default_rng(0).integers(60, 256, (6, 6, 3), np.uint8)
    frames = np.full((20, 240, 320, 3), 200, np.uint8)
    for number, frame in enumerate(frames):
        x, y, side, _ = walker(number)
        frame[y : y + side, x : x + side] = cv2.resize(pattern, (side, side))
    make_clip(tmp_path / "clip.mp4", frames)
    finding([(*GUEST, 0.99), (*WRONG, 0.9)])
    annotate(tmp_path / "clip.mp4", out, style="mask", threshold=0.5)

    tab = open_tab(reviewing())
    tab.expect(".lane").to_have_text(["#1 face", "#2 face"])
    tab.page.click("[data-track='1'] span")
    tab.press("v")
    tab.page.click("[data-track='2'] span")
    tab.press("Delete")
    tab.page.fill("#scrubber", "9")
    tab.press(".")
    tab.expect("#clock").to_have_text("frame 10 · 0:00.4")
    tab.draw(*walker(10))
    tab.saved()
    tab.press("Control+z")
    tab.expect(".lane").to_have_text(["#1 visible", "suggestions"])
    tab.press("Control+y", "r", "Space")
    tab.expect(".lane").to_have_text(["#1 visible", "#3 face", "suggestions"])
    tab.expect("#clock").to_contain_text("frame 19")
    tab.saved()
    tab.wait_until_black(181, 174)
    opened.close()

    for number, pixels in enumerate(read_frames(str(out / "clip.mp4"), colour=True)):
        assert masked(pixels, GUEST, WRONG, walker(number)) == [False, False, True]
    followed = [float(row["x"]) for row in table(out) if row["track"] == "3"]
    assert followed == pytest.approx([walker(number)[0] for number in range(20)], abs=4)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_the_command_loses_no_edit_however_it_ends(
    redacted, reviewing, open_tab, opened, out, ending
):
    # With so long a pause, nothing is written before the end.
    program = (
        "import signal, haarcade.review.rewriting as rewriting, haarcade.commands.main as main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "rewriting.PAUSE_SECONDS = 600; main.main()"
    )
    command = [sys.executable, "-c", program, "review", out, "--originals", out.parent / "in"]
    with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True) as process:
        try:
            tab = open_tab(process.stdout.readline().split()[1])
            tab.press("a")
            tab.saved()
            assert masked(read_image(out / "1.png"), NEAR) == [False]
        finally:
            process.send_signal(getattr(signal, ending))
            process.communicate()
    tab.expect("#problems").to_contain_text("Haarcade has stopped")
    if ending == "SIGKILL":
        reviewing()
        opened.close()
    else:
        assert process.returncode == 0
    assert masked(read_image(out / "1.png"), NEAR) == [True]
    assert len(table(out)) == 5
    assert not list(out.glob(".haarcade/unwritten*"))
