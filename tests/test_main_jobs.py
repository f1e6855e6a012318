"""Each command once, as a user types it. scripts/check_versions.sh repeats these on other versions
of Python and the libraries, so they may import nothing from the `dev` extra but pytest."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import av
import pytest

pytestmark = pytest.mark.slow
STORED = Path(__file__).parent / "stored" / "0.1.0"
CLIP = STORED / "photos" / "clip.mp4"


@pytest.fixture
def haarcade(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "haarcade", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def frame_count(path):
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0))


def test_doctor(haarcade):
    assert re.search(r"^ok +videos", haarcade("doctor"), re.MULTILINE)


def test_annotate_photos(haarcade, samples, tmp_path):
    haarcade("annotate", samples, "-o", "out", "--format", "csv")
    with (tmp_path / "out" / "detections.csv").open(encoding="utf-8-sig") as table:
        names = {Path(row["image"]).name for row in csv.DictReader(table) if row["x"]}
    assert names == {"astronaut.jpg", "hopper.jpg"}


def test_redact_photos_and_a_video(haarcade, tmp_path):
    haarcade("annotate", STORED / "photos", "-o", "out", "--style", "blur")
    assert (tmp_path / "out" / "astronaut.jpg").exists()
    assert frame_count(tmp_path / "out" / "clip.mp4") == frame_count(CLIP)


def test_live(haarcade, tmp_path):
    haarcade("live", CLIP, "--no-window", "--record", "out.mp4", "--log", "log.jsonl")
    lines = (tmp_path / "log.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(lines) == frame_count(tmp_path / "out.mp4") == frame_count(CLIP)
    assert json.loads(lines[-1])["detections"]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("cartoon.npz", "--effort 0.1"),
        ("cartoon.xml", "--stages 10 --positive-samples 200 --negative-samples 200"),
    ],
)
def test_train_and_evaluate(haarcade, model, options):
    haarcade("train", STORED / "cartoons", "-o", model, *options.split())
    printed = haarcade("evaluate", STORED / "cartoons", "--model", model)
    assert float(re.search(r"Recall at \d+ false alarms? +([\d.]+)", printed)[1]) > 0.8
