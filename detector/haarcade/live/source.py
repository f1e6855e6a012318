"""What SOURCE means, and what to call it in messages."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.camera import Camera, backend_number
from haarcade.live.connection import Connection
from haarcade.live.stream import open_file, open_url

SourceInput = int | str | os.PathLike[str]
MAX_CAMERA_INDEX = 99  # OpenCV reads the hundreds as a backend.
MAX_CAMERA_SIDE = 16384
MAX_FPS = 1000


@dataclass(frozen=True)
class Source:
    name: str
    """Safe to print: it holds no password."""
    connect: Callable[[], Connection]
    is_camera: bool = False

    @property
    def opens_on_callers_thread(self) -> bool:
        """macOS can ask for the camera permission only from the main thread."""
        return self.is_camera and sys.platform == "darwin"


def parse_source(
    source: SourceInput,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    backend: str | None = None,
) -> Source:
    text = str(source) if isinstance(source, int) else os.fspath(source)
    if scheme := re.match(r"\s*([A-Za-z][A-Za-z0-9+]+)://", text):
        url = f"{scheme[1].lower()}://{text[scheme.end() :].strip()}"
        video = Source(public_name(url), partial(open_url, url))
    elif re.fullmatch(r"-?[0-9]+", text):
        if not 0 <= int(text) <= MAX_CAMERA_INDEX:
            raise UsageError(f"a camera index is from 0 to {MAX_CAMERA_INDEX}, not {text}")
        return _camera(int(text), size, fps, backend)
    elif Path(text).is_char_device() or text.startswith(("/dev/video", "/dev/v4l/")):
        return _camera(text, size, fps, backend)
    elif Path(text).exists():
        video = Source(text, partial(open_file, Path(text)))
    elif re.search(r":(?!\\).*@|[?&]\w+=", text):
        raise HaarcadeError("no such file. A stream's address starts like rtsp:// or http://")
    else:
        raise HaarcadeError(f"{text}: no such file")
    if (size, fps, backend) != (None, None, None):
        raise UsageError(f"size, fps and backend are for cameras, and {video.name} is not one")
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
) -> Source:
    if size is not None and not (len(size) == 2 and 0 < min(size) <= max(size) <= MAX_CAMERA_SIDE):
        raise UsageError(f"size is a width and a height from 1 to {MAX_CAMERA_SIDE}, not {size}")
    if fps is not None and not 0 < fps <= MAX_FPS:
        raise UsageError(f"fps must be above 0 and at most {MAX_FPS}, not {fps}")
    connect = partial(Camera, device, size, fps, backend_number(backend))
    return Source(f"camera {device}", connect, is_camera=True)
