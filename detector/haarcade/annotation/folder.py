"""The output folder: the one place that adds, replaces or removes a file in it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from haarcade.annotation.ledger import Ledger, fold, open_ledger
from haarcade.annotation.sources import identity_of
from haarcade.annotation.staging import Staged, Staging, digest_of, digest_of_file
from haarcade.errors import HaarcadeError, UsageError

STATE_FOLDER = ".haarcade"
PLAIN, REDACTED = "picture", "redacted picture"
WHOLE_RUN = ""
"""Stands for the source of a file that covers them all."""


class OccupiedError(HaarcadeError):
    """Writing a file would destroy something that is not ours."""


@contextmanager
def open_folder(path: Path) -> Iterator["OutputFolder"]:
    root = path.resolve()
    if root.exists() and not root.is_dir():
        raise UsageError(f"{path}: the output must be a folder, and this is a file")
    state = root / STATE_FOLDER
    state.mkdir(parents=True, exist_ok=True)
    with open_ledger(state / "ledger.sqlite") as ledger:
        staging = Staging(state / "staging")
        with staging.opened():
            yield OutputFolder(root, ledger, staging)


class OutputFolder:
    """A file is ours only while its content is what the ledger says that we wrote."""

    def __init__(self, root: Path, ledger: Ledger, staging: Staging) -> None:
        self.root, self.ledger, self.staging = root, ledger, staging
        self._database = ledger.database
        self._checked_parent = root

    def has(self, name: str) -> bool:
        return os.path.lexists(f"{self.root}/{name}")

    def check_free(self, name: str) -> None:
        """Raise OccupiedError unless `name` may be written."""
        target = self.root / name
        if target.parent != self._checked_parent:
            if not Path(os.path.realpath(target.parent)).is_relative_to(self.root):
                raise OccupiedError(f"{target} lies behind a link out of the output folder")
            self._checked_parent = target.parent
        if not self.has(name):
            return
        if target.exists() and self.ledger.is_input(identity_of(target.stat())):
            raise OccupiedError(f"{target} is an input, so it is not overwritten")
        digests = self._digests(name)
        if not digests or target.is_symlink() or not target.is_file():
            raise OccupiedError(f"{target} was not written by Haarcade; move it out of the way")
        if digest_of_file(target) not in digests:
            raise OccupiedError(f"{target} has been edited; move it out of the way")

    def publish(self, source: str, kind: str, files: Sequence[Staged]) -> None:
        """Make `files` the source's files of this kind, and remove its earlier ones."""
        path = os.fsencode(source)
        try:
            changed = [file for file in files if not self._is_current(file.name, file.digest)]
            for file in changed:
                self.check_free(file.name)
            # Recorded first, beside the old digests: after a kill, either content is known as ours.
            self._database.executemany(
                "INSERT OR REPLACE INTO written VALUES (?, ?, ?, ?, ?)",
                [(fold(name), digest, os.fsencode(name), path, kind) for name, _, digest in files],
            )
            self._database.commit()
            for name, whole, digest in changed:
                target = self.root / name
                target.parent.mkdir(parents=True, exist_ok=True)
                whole.replace(target)
                self._database.execute(
                    "DELETE FROM written WHERE folded = ? AND digest != ?", (fold(name), digest)
                )
        finally:
            for file in files:
                file.file.unlink(missing_ok=True)
        kept = {fold(file.name) for file in files}
        kinds = (PLAIN, REDACTED) if kind in (PLAIN, REDACTED) else (kind, kind)
        query = "SELECT folded, name FROM written WHERE path = ? AND kind IN (?, ?)"
        for folded, name in self._database.execute(query, (path, *kinds)).fetchall():
            if folded not in kept:
                self._remove(os.fsdecode(name))

    def publish_bytes(self, source: str, kind: str, name: str, content: bytes) -> None:
        if not self._is_current(name, digest_of(content)):
            self.publish(source, kind, [self.staging.stage(name, content)])

    def remove_plain_pictures(self) -> None:
        """Clear out what earlier runs left unredacted, or refuse if it cannot be made again."""
        query = (
            "SELECT written.name, sources.path IS NOT NULL AND error IS NULL "
            "FROM written LEFT JOIN sources USING (path) WHERE kind = ?"
        )
        for stored, replaceable in self._database.execute(query, (PLAIN,)):
            name = os.fsdecode(stored)
            if self.has(name) and not (replaceable and self._is_free(name)):
                raise UsageError(
                    f"{self.root / name} is an unredacted picture from an earlier run; "
                    "redact into another folder"
                )
        for stored, _ in self._database.execute(query, (PLAIN,)):
            self._remove(os.fsdecode(stored))
        self._database.commit()

    def _digests(self, name: str) -> list[str]:
        rows = self._database.execute("SELECT digest FROM written WHERE folded = ?", (fold(name),))
        return [digest for (digest,) in rows]

    def _is_current(self, name: str, digest: str) -> bool:
        """Whether this content was the last written there. The user's edits to it then stand."""
        return self._digests(name) == [digest] and self.has(name)

    def _is_free(self, name: str) -> bool:
        try:
            self.check_free(name)
        except OccupiedError:
            return False
        return True

    def _remove(self, name: str) -> None:
        if self._is_free(name):
            (self.root / name).unlink(missing_ok=True)
            self._database.execute("DELETE FROM written WHERE folded = ?", (fold(name),))
