"""Finding files, opening them without hanging, and writing them whole or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

PARTIAL_PREFIX = ".haarcade-partial-"

# What operating systems, network drives and archivers leave among the user's files.
_SYSTEM_NAMES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "thumbs.db", "desktop.ini"}
    | {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb"}
    | {"__macosx", "network trash folder", "lost+found", "__pycache__"}
)


class FoundFile(NamedTuple):
    path: str
    name: str
    """Below the root, with forward slashes."""


def walk_files(
    root: str | os.PathLike[str],
    *,
    skipped: Collection[str | os.PathLike[str]] = (),
    on_error: Callable[[FoundFile, OSError], object] | None = None,
    on_passed_over: Callable[[FoundFile], object] | None = None,
) -> Iterator[FoundFile]:
    """Yield the ordinary files under `root`: a folder's own by name, then its subfolders'.

    Links are followed. A folder that several links lead to is entered once, and under its own
    name if it lies in the tree. The `skipped` folders are not entered, unless they hold `root`.

    `on_error` gets each folder that cannot be listed (its name ends in a slash) and each link
    that leads nowhere. Without it, the first kind raises OSError and the second is passed over.
    `on_passed_over` gets hidden and system entries, FIFOs, sockets and devices.
    """
    real_root = Path(root).resolve()
    resolved = (Path(folder).resolve() for folder in skipped)
    avoided = [folder for folder in resolved if not real_root.is_relative_to(folder)]
    entered: set[Path] = set()
    waiting = [FoundFile(os.fspath(root), "")]
    while waiting:
        folder = waiting.pop()
        real = Path(folder.path).resolve()
        if real in entered or any(map(real.is_relative_to, avoided)):
            continue
        if real != real_root / folder.name and _is_reached_directly(real, real_root):
            continue
        entered.add(real)
        try:
            with os.scandir(folder.path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if on_error is None:
                raise
            on_error(folder._replace(name=folder.name or "./"), error)
            continue
        subfolders = []
        for entry in entries:
            found = FoundFile(entry.path, folder.name + entry.name)
            try:
                kind = 0 if _is_hidden(entry.name) else _kind_of(entry)
            except OSError as error:
                if on_error:
                    on_error(found, error)
                continue
            if kind == stat.S_IFREG:
                yield found
            elif kind == stat.S_IFDIR:
                subfolders.append(found._replace(name=f"{found.name}/"))
            elif on_passed_over:
                on_passed_over(found)
        waiting += reversed(subfolders)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def _is_reached_directly(folder: Path, root: Path) -> bool:
    return folder.is_relative_to(root) and not any(map(_is_hidden, folder.relative_to(root).parts))


def _kind_of(entry: os.DirEntry[str]) -> int:
    # The listing already says which entries are files, so those cost no call to the system.
    return stat.S_IFREG if entry.is_file() else stat.S_IFMT(entry.stat().st_mode)


def require_regular(path: str | os.PathLike[str]) -> None:
    """Raise OSError unless `path` is an ordinary file: reading a FIFO or a device may never end."""
    mode = os.stat(path).st_mode  # noqa: PTH116 (making a Path takes longer than the call)
    if not stat.S_ISREG(mode):
        cause = "a folder, not a file" if stat.S_ISDIR(mode) else "not an ordinary file"
        raise OSError(errno.EINVAL, cause, os.fspath(path))


def open_regular(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open an ordinary file for reading, or raise OSError."""
    require_regular(path)
    return open(path, "rb")  # noqa: PTH123


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, which replaces `path` if the block succeeds."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(8)}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(partial)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
