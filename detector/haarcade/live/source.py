"""What SOURCE means, and what to call it in messages."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from haarcade.checks import check_number, check_size, require
from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.camera import Camera, backend_number
from haarcade.live.connection import Connection
from haarcade.live.stream import open_file, open_pipe, open_url

SourceInput = int | str | os.PathLike[str]
MAX_CAMERA_INDEX = 99  # OpenCV reads the hundreds as a backend.
MAX_CAMERA_SIDE = 16384
LEAST_FPS, MAX_FPS = 0.001, 1000


@dataclass(frozen=True)
class VideoSource:
    name: str
    """Safe to print: it holds no password."""
    connect: Callable[[], Connection]
    is_camera: bool = False
    is_pipe: bool = False

    @property
    def opens_on_callers_thread(self) -> bool:
        """macOS can ask for the camera permission only from the main thread."""
        return self.is_camera and sys.platform == "darwin"


def parse_source(
    source: SourceInput,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    backend: str | None = None,
) -> VideoSource:
    require("source", source, isinstance(source, int | str | os.PathLike), "a number or a name")
    text = str(source) if isinstance(source, int) else os.fspath(source)
    if fps is not None:
        check_number("fps", fps, LEAST_FPS, MAX_FPS)
    if text == "-":
        if os.isatty(0):
            raise UsageError("- reads video from standard input: pipe some in")
        video = VideoSource("standard input", partial(open_pipe, fps), is_pipe=True)
    elif scheme := re.match(r"\s*([A-Za-z][A-Za-z0-9+]+)://", text):
        url = f"{scheme[1].lower()}://{text[scheme.end() :].strip()}"
        video = VideoSource(public_name(url), partial(open_url, url, fps))
    elif re.fullmatch(r"-?[0-9]+", text):
        if not 0 <= int(text) <= MAX_CAMERA_INDEX:
            raise UsageError(f"a camera index is from 0 to {MAX_CAMERA_INDEX}, not {text}")
        return _camera(int(text), size, fps, backend)
    elif Path(text).is_char_device() or text.startswith(("/dev/video", "/dev/v4l/")):
        return _camera(text, size, fps, backend)
    elif Path(text).exists():
        if fps is not None:
            raise UsageError(f"fps is for cameras and snapshot addresses, and {text} is a file")
        video = VideoSource(text, partial(open_file, Path(text)))
    elif re.search(r":(?!\\).*@|[?&]\w+=", text):
        raise HaarcadeError("no such file. A stream's address starts like rtsp:// or http://")
    else:
        raise HaarcadeError(f"{text}: no such file")
    if (size, backend) != (None, None):
        raise UsageError(f"size and backend are for cameras, and {video.name} is not one")
    return video


def public_name(url: str) -> str:
    """The scheme and host alone: cameras take passwords in the path and the query too."""
    scheme, rest = url.split("://", 1)
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    tail = rest[len(authority) :]
    host = authority.rpartition("@")[2]
    # With an @ further on, what looks like the host may be the start of a password.
    if "@" in tail or not re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(:\d+)?", host):
        return f"{scheme}://..."
    return f"{scheme}://{host}{'/...' if tail.strip('/') else ''}"


def _camera(
    device: int | str, size: tuple[int, int] | None, fps: float | None, backend: str | None
) -> VideoSource:
    if size is not None:
        check_size("size", size, 1, MAX_CAMERA_SIDE)
    connect = partial(Camera, device, size, fps, backend_number(backend))
    return VideoSource(f"camera {device}", connect, is_camera=True)
