import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from PIL import Image

from haarcade import annotate

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "haarcade", "annotate"]


@pytest.fixture(autouse=True)
def state_folder(private, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(private))


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def test_a_broken_file_gives_status_1_and_a_summary(library, out):
    photos = library("1.jpg", "blank.jpg")
    (photos / "\x1b[2Jbroken.jpg").write_text("words")
    result = run(photos, "-o", out, "--style", "blur", "--format", "CSV, coco", "--format", "voc")
    assert result.returncode == 1
    assert f"{photos}/\\x1b[2Jbroken.jpg: not an image" in result.stderr
    assert "Traceback" not in result.stderr
    assert "2 annotated, 0 already up to date, 1 failed" in result.stdout
    assert "blank.jpg: nothing found" in result.stdout
    assert "anonym" not in result.stdout.lower()
    assert {"coco.json", "detections.csv", "1.xml"} < {path.name for path in out.iterdir()}


def test_wrong_usage_gives_status_2(library):
    photos = library("1.jpg")
    result = run(photos, "-o", photos)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


def test_a_terminal_gets_a_progress_bar(library, out):
    screen, terminal = os.openpty()
    command = [*COMMAND, library("1.jpg", "2.jpg"), "-o", out]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        # A read gives a few kilobytes at most, and Linux ends the last one with an error.
        with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):
            while chunk := reader.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert b"/2" in shown


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_leaves_whole_files_and_carries_on(library, tmp_path, out, contents, how):
    photos = library("0.jpg")
    for number in range(1, 150):
        shutil.copy(photos / "0.jpg", photos / f"{number}.jpg")
    annotate(photos, tmp_path / "whole", formats="csv,yolo", min_size=48)
    whole = contents(tmp_path / "whole")
    command = [*COMMAND, photos, "-o", out, "--format", "csv,yolo", "--min-size", "48"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while len(list(out.glob("*.jpg"))) < 5 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert contents(out).items() < whole.items()
    assert how == signal.SIGKILL or not list(out.glob(".haarcade/staging*"))
    summary = annotate(photos, out, formats="csv,yolo", min_size=48)
    assert summary.reused >= 4
    assert contents(out) == whole
    assert [path.name for path in (out / ".haarcade").iterdir()] == ["ledger.sqlite"]


def test_crop_options_and_given_boxes_reach_the_run(library, tmp_path, out):
    photos, labels = library("blank.png"), tmp_path / "boxes.csv"
    labels.write_text("image,x,y,width,height\nblank.png,5,5,10,10\nblank.png,30,9,20,20\n")
    options = "--style crop --crop-size 30x40 --face-share 0.8 --largest --crop-format webp"
    assert run(photos, "-o", out, "--boxes", labels, *options.split()).returncode == 0
    (crop,) = out.glob("blank*")
    with Image.open(crop) as image:
        assert (image.format, image.size) == ("WEBP", (30, 40))
