"""Run Haarcade from a checkout, with nothing installed but Python 3.11 or later.

python3 scripts/run.py annotate data -o annotated    any haarcade command
python3 scripts/run.py test                          the tests; further arguments go to pytest
python3 scripts/run.py check                         ruff and mypy
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# The tests of one file share slow fixtures, so they go to one worker.
ON_ALL_CORES = "--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"


def run_module(*arguments, folder=None):
    with subprocess.Popen([PYTHON, "-m", *arguments], cwd=folder) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue  # The child got it too, and may be closing a recording.
    if process.returncode:
        sys.exit(process.returncode)


def pip_install(*arguments):
    # An older wheel is better than compiling the newest OpenCV, as an older Mac would have to.
    run_module("pip", "install", "--quiet", "--prefer-binary", *arguments, folder=ROOT)


def replace_opencv_if_unusable():
    """A server lacks the libraries that OpenCV's window needs, and the rest needs no window."""
    if subprocess.run([PYTHON, "-c", "import cv2"], capture_output=True).returncode:
        print("OpenCV does not load here, so its headless build is used", file=sys.stderr)
        question = "from importlib.metadata import version; print(version('opencv-python'))"
        version = subprocess.check_output([PYTHON, "-c", question], text=True).strip()
        run_module("pip", "uninstall", "-qqy", "opencv-python")
        pip_install(f"opencv-python-headless=={version}")


def install(extras):
    """Install into .venv, unless that was already done for this pyproject.toml."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{digest[:16]}"
    if not stamp.exists():
        print(f"Installing into {ENVIRONMENT}", file=sys.stderr)
        # As `python -m venv` does: on macOS, a copy of Python may not find its own library.
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        # Both builds own the same files, so an earlier choice is made afresh.
        run_module("pip", "uninstall", "-qqy", "opencv-python", "opencv-python-headless")
        pip_install("--editable", f".{extras}")
        replace_opencv_if_unusable()
        stamp.touch()


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Haarcade needs Python 3.11 or later.")
    task = arguments[0] if arguments else None
    install("[dev]" if task in ("test", "check") else "")
    if task == "test":
        run_module("pytest", *ON_ALL_CORES, *arguments[1:], folder=ROOT)
    elif task == "check":
        run_module("ruff", "check", folder=ROOT)
        run_module("ruff", "format", "--check", folder=ROOT)
        run_module("mypy", folder=ROOT)
    else:
        run_module("haarcade", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
