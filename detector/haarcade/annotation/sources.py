"""Finding the photos and videos under the inputs."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from haarcade.media.images import IMAGE_SUFFIXES

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv"}
)
# Photos under other names. TIFF is left out, because raw files would pass for their previews.
_PHOTO_START = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftyp(avi|hei)", re.S)


class Source(NamedTuple):
    path: str
    """Absolute."""
    name: str
    """Where it stands in the mirrored tree, with forward slashes."""
    size: int = 0
    stamp: str = ""
    """Changes whenever the file does."""
    identity: str = ""
    """The same through every link to the file."""
    error: str | None = None

    @property
    def is_video(self) -> bool:
        return suffix_of(self.path) in VIDEO_SUFFIXES


def split_suffix(name: str) -> tuple[str, str]:
    return os.path.splitext(name)  # noqa: PTH122 (a Path for each of 100,000 files is slow)


def suffix_of(name: str) -> str:
    return split_suffix(name)[1].lower()


def identity_of(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


class Walk:
    """Iterates over the sources, keeping none. The tree starts at the inputs' common folder."""

    def __init__(self, inputs: Sequence[Path], output: Path) -> None:
        self._inputs, self._output = inputs, output.resolve()
        folders = [(path if path.is_dir() else path.parent).parts for path in inputs]
        self._shared_parts = len(os.path.commonprefix(folders))  # noqa: RUF071 (whole parts)
        self.passed_over = 0
        """Files and folders that are hidden, or are neither photos nor videos."""

    def __iter__(self) -> Iterator[Source]:
        for path in self._inputs:
            parts = list(path.parts[self._shared_parts :])
            if not self._shared_parts:  # Inputs on several drives.
                parts[0] = re.sub(r"\W", "", parts[0])
            if path.is_dir():
                yield from self._tree(path, "".join(f"{part}/" for part in parts))
            else:
                yield _describe(str(path), "/".join(parts))

    def _tree(self, root: Path, root_prefix: str) -> Iterator[Source]:
        avoid_output = not root.resolve().is_relative_to(self._output)
        waiting: list[tuple[Path, str, tuple[Path, ...]]] = [(root, root_prefix, ())]
        while waiting:
            folder, prefix, ancestors = waiting.pop()
            real = folder.resolve()
            if real in ancestors or (avoid_output and real.is_relative_to(self._output)):
                continue
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        name = prefix + entry.name
                        if entry.name.startswith("."):
                            self.passed_over += 1
                        elif _is_folder(entry):
                            waiting.append((Path(entry.path), f"{name}/", (*ancestors, real)))
                        elif _is_media(entry):
                            yield _describe(entry.path, name)
                        else:
                            self.passed_over += 1
            except OSError as error:
                yield Source(str(folder), prefix or "./", error=error.strerror)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself.
        return False


def _is_media(entry: os.DirEntry[str]) -> bool:
    suffix = suffix_of(entry.name)
    if suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES:
        return True
    try:
        if not entry.is_file():
            return False
        with Path(entry.path).open("rb", buffering=0) as file:
            return _PHOTO_START.match(file.read(12)) is not None
    except OSError:
        return False


def _describe(path: str, name: str) -> Source:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        return Source(path, name, error=error.strerror)
    if not stat.S_ISREG(status.st_mode):
        return Source(path, name, error="not an ordinary file")
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Source(path, name, status.st_size, stamp, identity_of(status))
