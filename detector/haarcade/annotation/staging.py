"""Where files are written before they are whole. Workers write nowhere else."""

import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from haarcade.errors import HaarcadeError


class Staged(NamedTuple):
    name: str
    """Where it belongs in the output folder."""
    file: Path
    digest: str


class RunEndedError(HaarcadeError):
    """Ends the whole run, where other errors fail one file."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of_file(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        digest = hashlib.sha256()
        while block := file.read(1 << 16):  # `file_digest` clears a buffer larger than most photos.
            digest.update(block)
        return digest.hexdigest()[:32]


class Staging:
    """A run's scratch folder. A file in it tells workers, on any machine, that the run is on."""

    def __init__(self, state: Path) -> None:
        self.folder = state / f"staging-{secrets.token_hex(8)}"
        self._sign = self.folder / "running"

    @contextmanager
    def opened(self) -> Iterator[None]:
        self.folder.mkdir()
        try:
            self._sign.touch()
            yield
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def stop_workers(self) -> None:
        self._sign.unlink(missing_ok=True)

    def check_running(self) -> None:
        if not self._sign.exists():
            raise RunEndedError(
                f"{self.folder}: a worker cannot see this folder; "
                "inputs and output need the same paths on every machine"
            )

    def new_file(self) -> Path:
        return self.folder / secrets.token_hex(12)

    def stage(self, name: str, content: bytes) -> Staged:
        file = self.new_file()
        file.write_bytes(content)
        return Staged(name, file, digest_of(content))


def clear_leftovers(state: Path, but: Staging) -> None:
    """Remove what killed runs were writing."""
    for folder in state.glob("staging*"):
        if folder != but.folder:
            shutil.rmtree(folder, ignore_errors=True)


def finished(name: str, file: Path) -> Staged:
    return Staged(name, file, digest_of_file(file))
