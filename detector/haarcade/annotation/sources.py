"""Finding the photos and videos under the inputs."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from haarcade.files import FoundFile, walk_files
from haarcade.media.formats import VIDEO_SUFFIXES
from haarcade.media.images import IMAGE_SUFFIXES

PREVIEW_FOLDER = "index_files"
# Photos under other names. TIFF is left out, because raw files would pass for their previews.
_PHOTO_START = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftyp(avi|hei)", re.S)

Roots = Mapping[str, str]
"""The start of a source's name, and the folder that it stands for. One, but for several drives."""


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
    error: str = ""


def split_suffix(name: str) -> tuple[str, str]:
    return os.path.splitext(name)  # noqa: PTH122 (a Path for each of 100,000 files is slow)


def suffix_of(name: str) -> str:
    return split_suffix(name)[1].lower()


def is_video(name: str) -> bool:
    return name[name.rfind(".") :].lower() in VIDEO_SUFFIXES


def identity_of(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def path_of(name: str, roots: Roots) -> str:
    """Return where a source lies, or "" if that is not known."""
    for start, folder in roots.items():
        if name.startswith(start):
            return folder.rstrip(os.sep) + os.sep + name[len(start) :].replace("/", os.sep)
    return ""


class Walk:
    """Iterates over the sources, keeping none. The tree starts at the inputs' common folder."""

    def __init__(self, inputs: Sequence[Path], output: Path) -> None:
        self._inputs, self._skipped = inputs, [output, output / PREVIEW_FOLDER]
        folders = [(path if path.is_dir() else path.parent).parts for path in inputs]
        shared = os.path.commonprefix(folders)  # noqa: RUF071 (whole parts)
        self._shared_parts = len(shared)
        drives = {f"{_letters(path.anchor)}/": path.anchor for path in inputs}
        self.roots: Roots = {"": str(Path(*shared))} if shared else drives
        self.passed_over = 0
        """Files and folders that are hidden, or are neither photos nor videos."""

    def __iter__(self) -> Iterator[Source]:
        for path in self._inputs:
            parts = list(path.parts[self._shared_parts :])
            if not self._shared_parts:
                parts[0] = _letters(parts[0])
            if path.is_dir():
                yield from self._tree(path, "".join(f"{part}/" for part in parts))
            else:
                yield _describe(str(path), "/".join(parts))

    def _tree(self, root: Path, start: str) -> Iterator[Source]:
        failed: list[Source] = []

        def fail(found: FoundFile, error: OSError) -> None:
            if found.name.endswith("/") or _has_media_suffix(found.name):
                failed.append(Source(found.path, start + found.name, error=str(error.strerror)))
            else:
                pass_over(found)

        def pass_over(found: FoundFile) -> None:
            if _has_media_suffix(found.name) and not Path(found.name).name.startswith("."):
                failed.append(_describe(found.path, start + found.name))  # A FIFO, say.
            else:
                self.passed_over += 1

        for found in walk_files(
            root, skipped=self._skipped, on_error=fail, on_passed_over=pass_over
        ):
            if is_media(found.path):
                yield _describe(found.path, start + found.name)
            else:
                pass_over(found)
        yield from failed


def is_media(path: str) -> bool:
    if _has_media_suffix(path):
        return True
    try:
        with Path(path).open("rb", buffering=0) as file:
            return _PHOTO_START.match(file.read(12)) is not None
    except OSError:
        return False


def _has_media_suffix(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES or is_video(name)


def _letters(drive: str) -> str:
    return re.sub(r"\W", "", drive)


def _describe(path: str, name: str) -> Source:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        return Source(path, name, error=str(error.strerror))
    if not stat.S_ISREG(status.st_mode):
        return Source(path, name, error="not an ordinary file")
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Source(path, name, status.st_size, stamp, identity_of(status))
