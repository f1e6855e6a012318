"""Trying an output path before the work starts."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from haarcade.errors import HaarcadeError


def try_output(path: Path, is_ours: Callable[[Path], bool], kind: str) -> None:
    """Fail if the file cannot be written, or if that would destroy something of another kind."""
    if path.exists() and not path.is_file():
        raise HaarcadeError(f"{path}: is a folder or a device; name a file to write")
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise HaarcadeError(
            f"{path}: exists and is not {kind}, so it is not replaced; "
            "move it away, or name another output"
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise HaarcadeError(f"{path}: cannot be written: {error.strerror}") from None
