"""Checking an installation: what is there, what is wrong, and the remedy."""

import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import import_module, metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from haarcade.errors import HaarcadeError

OPENCV_WHEELS = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)
LIBRARIES = {"numpy": "numpy", "numba": "numba", "pillow": "PIL", "av": "av"}
CAMERAS_TRIED = 4
CAMERA_SECONDS = 8.0
# Eileen Collins, photographed by NASA; in the public domain.
PORTRAIT = Path(__file__).with_name("portrait.jpg")
_NOSE = 64, 66
_CODING_ERROR = 10
"""In grey levels: more than encoding a video changes its pixels."""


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
    checks = _opencv, _libraries, _processor, _cache, _photos, _videos, _display, _cameras
    broken = False
    for check in checks:
        topic = check.__name__[1:]
        try:
            for finding in check():
                broken |= finding.level == "problem"
                yield finding
        except Exception as error:  # A library of the wrong version can fail in any way.
            if broken and isinstance(error, ImportError):
                yield Finding(topic, "not checked. Mend the problem above", "note")
            else:
                remedy = "Install Haarcade afresh, in a new virtual environment"
                yield Finding(topic, f"failed with {error!r}. {remedy}", "problem")


def library_remedy(error: Exception) -> str | None:
    """What to do if the error is that a system library, which OpenCV's window needs, is missing."""
    if "cannot open shared object file" not in str(error):
        return None
    return (
        "On a server, run `pip uninstall -y opencv-python`, then `pip install "
        "opencv-python-headless`. For a window, run `sudo apt install libgl1 libglib2.0-0 libxcb1`"
    )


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
        remedy = library_remedy(error) or reinstall
        yield Finding("opencv", f"does not load ({error}). {remedy}", "problem")
    else:
        yield Finding("opencv", f"{version} ({', '.join(wheels.values()) or 'not from a wheel'})")


def _processor() -> Iterator[Finding]:
    from haarcade.simd.lanes import vector_bits
    from haarcade.threads import thread_count

    yield Finding("processor", f"{vector_bits()}-bit vectors, {thread_count(None)} cores")


def _cache() -> Iterator[Finding]:
    from haarcade.simd.compiler import cache_folder

    try:
        folder = cache_folder()
    except HaarcadeError as error:
        yield Finding("cache", str(error), "problem")
        return
    kernels = len(list(folder.rglob("*.nbc")))
    state = f"{kernels} compiled kernels" if kernels else "empty, so the next run compiles"
    yield Finding("cache", f"{folder}: {state}")


def _photos() -> Iterator[Finding]:
    from haarcade.detector import Detector

    nose_x, nose_y = _NOSE
    boxes = Detector().detect(PORTRAIT).boxes.tolist()
    if not any(x < nose_x < x + width and y < nose_y < y + height for x, y, width, height in boxes):
        raise HaarcadeError("the face in the test photo was not found")
    yield Finding("photos", "decoded a JPEG and found its face")


def _videos() -> Iterator[Finding]:
    import numpy as np

    from haarcade.media.images import read_image
    from haarcade.media.video import open_video
    from haarcade.media.video_writer import VideoWriter

    pixels = read_image(PORTRAIT)
    with TemporaryDirectory() as folder:
        path = Path(folder, "test.mp4")
        with closing(VideoWriter(path, (pixels.shape[1], pixels.shape[0]))) as writer:
            writer.write(pixels, 0)
        with open_video(path) as video:
            (frame,) = video.frames(colour=True)
    if np.abs(frame.pixels.astype(int) - pixels).mean() > _CODING_ERROR:
        raise HaarcadeError("the test video's picture changed")
    yield Finding("videos", "encoded an H.264 video and decoded the same picture")


def _display() -> Iterator[Finding]:
    import cv2

    from haarcade.live.display import display_problem

    if problem := display_problem():
        yield Finding("display", f"{problem}, or give `live` --no-window", "note")
    else:
        yield Finding("display", f"windows open, through {cv2.currentUIFramework()}")


def _cameras() -> Iterator[Finding]:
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
