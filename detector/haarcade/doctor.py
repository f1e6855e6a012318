"""Checking an installation: what is there, what is wrong, and the remedy."""

import platform
import sys
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

OPENCV_WHEELS = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)
LIBRARIES = {"numpy": "numpy", "numba": "numba", "pillow": "PIL", "av": "av"}
CAMERAS_TRIED = 4
CAMERA_SECONDS = 8.0


class Finding(NamedTuple):
    topic: str
    text: str
    """For anything but "ok", it ends with the remedy."""
    level: str = "ok"
    """"ok"; "note", where only `live` is limited; or "problem"."""


def examine() -> Iterator[Finding]:
    """Checks import what they need themselves, because a broken import is what they look for."""
    yield Finding("haarcade", metadata.version("haarcade"))
    yield Finding("python", f"{platform.python_version()} on {platform.platform()}")
    checks: tuple[Callable[[], Iterator[Finding]], ...]
    # OpenCV must load before PyAV: see haarcade.live.
    checks = (_opencv, _libraries, _processor, _cache, _display, _cameras)
    for check in checks:
        try:
            yield from check()
        except ImportError:
            yield Finding(check.__name__[1:], "not checked. Mend the problem above", "note")


def _libraries() -> Iterator[Finding]:
    for wheel, module in LIBRARIES.items():
        try:
            yield Finding(wheel, import_module(module).__version__)
        except (ImportError, OSError) as error:
            remedy = f"Run `pip install --force-reinstall {wheel}`"
            yield Finding(wheel, f"does not load ({error}). {remedy}", "problem")


def _opencv() -> Iterator[Finding]:
    wheels = {
        f"{wheel} {found.version}": wheel
        for wheel in OPENCV_WHEELS
        for found in metadata.distributions(name=wheel)
    }
    names = " ".join(dict.fromkeys(wheels.values())) or "opencv-python"
    reinstall = f"Run `pip uninstall -y {names}`, then `pip install opencv-python`"
    if len(set(wheels.values())) > 1:
        clash = f"{' and '.join(wheels)} overwrite each other's files. {reinstall}"
        yield Finding("opencv", clash, "problem")
    try:
        version = import_module("cv2").__version__
    except (ImportError, AttributeError) as error:
        system = "Install OpenCV's system libraries: `sudo apt install libgl1 libglib2.0-0`"
        remedy = system if "shared object file" in str(error) else reinstall
        yield Finding("opencv", f"does not load ({error}). {remedy}", "problem")
    else:
        yield Finding("opencv", f"{version} ({', '.join(wheels.values()) or 'not from a wheel'})")


def _processor() -> Iterator[Finding]:
    from haarcade.simd.lanes import vector_bits
    from haarcade.threads import thread_count

    yield Finding("processor", f"{vector_bits()}-bit vectors, {thread_count(None)} cores")


def _cache() -> Iterator[Finding]:
    from haarcade.errors import HaarcadeError
    from haarcade.simd.compiler import cache_folder

    try:
        folder = cache_folder()
    except HaarcadeError as error:
        yield Finding("cache", str(error), "problem")
        return
    kernels = len(list(folder.rglob("*.nbc")))
    state = f"{kernels} compiled kernels" if kernels else "empty, so the next run compiles"
    yield Finding("cache", f"{folder}: {state}")


def _display() -> Iterator[Finding]:
    import cv2

    from haarcade.live.display import display_problem

    if problem := display_problem():
        yield Finding("display", f"{problem}, or give `live` --no-window", "note")
    else:
        yield Finding("display", f"windows open, through {cv2.currentUIFramework()}")


def _cameras() -> Iterator[Finding]:
    from contextlib import closing

    from haarcade.errors import HaarcadeError
    from haarcade.live.feed import Feed
    from haarcade.live.source import parse_source

    working, failing = [], []
    for index in _camera_indices():
        with closing(Feed(parse_source(index))) as feed:
            try:
                if not feed.next(CAMERA_SECONDS):
                    raise HaarcadeError(f"camera {index}: sends nothing. Plug it in again")
                working.append(Finding(f"camera {index}", feed.description))
            except HaarcadeError as error:
                failing.append(Finding("cameras", str(error), "note"))
    # Beside a camera that works, a failure is an unused index or that camera's metadata device.
    yield from working or failing[:1]


def _camera_indices() -> list[int]:
    if sys.platform != "linux":
        return list(range(CAMERAS_TRIED))
    suffixes = (path.name.removeprefix("video") for path in Path("/dev").glob("video*"))
    return sorted(int(text) for text in suffixes if text.isdigit() and len(text) < 3) or [0]
