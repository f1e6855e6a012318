import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def haarcade(*arguments, flags=(), **variables):
    command = [sys.executable, *flags, "-m", "haarcade", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


@pytest.mark.parametrize("command", ["", "annotate", "live", "train", "evaluate", "doctor"])
def test_help_imports_neither_numba_nor_opencv(command):
    done = haarcade(*command.split(), "--help", flags=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert not imported & {"numba", "cv2"}


def test_a_missing_system_library_gets_a_remedy(tmp_path, samples):
    problem = "libGL.so.1: cannot open shared object file: No such file or directory"
    (tmp_path / "cv2.py").write_text(f"raise ImportError({problem!r})")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    done = haarcade("annotate", samples, "-o", tmp_path / "out", PYTHONPATH=paths)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "apt install libgl1" in line
    assert "opencv-python-headless" in line


@pytest.mark.parametrize(
    ("option", "status"), [(["--model", "gone.npz"], 1), (["--preset", "best"], 2)]
)
def test_a_failure_is_one_line_with_its_status(tmp_path, samples, option, status):
    done = haarcade("annotate", samples, "-o", tmp_path, *option)
    assert done.returncode == status
    (line,) = done.stderr.splitlines()
    assert option[1] in line


def test_output_in_a_windows_code_page_takes_any_name(tmp_path, samples):
    (tmp_path / "海").mkdir()
    (tmp_path / "海" / "海.jpg").write_bytes((samples / "hopper.jpg").read_bytes())
    arguments = "annotate", tmp_path / "海", "-o", tmp_path / "海-out"
    done = haarcade(*arguments, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0, done.stderr
    assert "\\u6d77" in done.stdout
