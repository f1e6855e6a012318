import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """\
from pathlib import Path
from typing import assert_type

import haarcade
from haarcade import Detection, Detections, Detector, annotate, crop, redact
from haarcade import Detectr  # wrong
from haarcade_training import evaluate, trian  # wrong

detector = Detector(preset="fast")
found = detector.detect(b"", channels="rgb", rotate=True)
assert_type(found, Detections)
assert_type(found[0], Detection)
assert_type(found[found.scores > 0.9], Detections)
assert_type(detector.detect(Path().glob("*.jpg")), list[Detections])
assert_type(haarcade.__version__, str)
crop(redact("a.jpg", found, style="mask"), found, size=(64, 64))

Detector(preset="quick")  # wrong
detector.detect("a.jpg", preset="quick")  # wrong
detector.detect("a.jpg", minsize=30)  # wrong
annotate("in", "out", preset="quick")  # wrong
evaluate("test", preset="quick")  # wrong
redact("a.jpg", found, style="smudge")  # wrong
haarcade.anotate  # wrong
"""


@pytest.mark.slow
def test_mypy_rejects_exactly_the_wrong_lines(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    sources = os.pathsep.join(str(ROOT / name) for name in ("detector", "training"))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "program.py"]
    environment = os.environ | {"MYPYPATH": sources}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    rejected = set(map(int, re.findall(r"program\.py:(\d+): error", done.stdout)))
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert rejected == {number for number, line in lines if "# wrong" in line}, done.stdout
