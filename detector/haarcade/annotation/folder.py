"""The output folder: the one place that adds, replaces or removes a file in it."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from haarcade.annotation.findings import Entry
from haarcade.annotation.flags import flags_of
from haarcade.annotation.ledger import Ledger, fold, open_ledger
from haarcade.annotation.migration import migrate
from haarcade.annotation.private import private_folder
from haarcade.annotation.sources import identity_of
from haarcade.annotation.staging import Staged, digest_of_file
from haarcade.errors import HaarcadeError, UsageError

STATE_FOLDER = ".haarcade"
LEDGER = f"{STATE_FOLDER}/ledger.sqlite"
SHELF = f"{STATE_FOLDER}/edited"
PICTURE, PREVIEW, SIDECAR = "picture", "preview", "sidecar"
"""Kinds of file. A sidecar is the user's own, which we add to and never remove."""
WHOLE_RUN = 0
"""Stands for the owner of a file that covers every source."""


class OccupiedError(HaarcadeError):
    """Writing a file would destroy something that is not ours."""


@contextmanager
def open_folder(path: Path) -> Iterator["OutputFolder"]:
    root = path.resolve()
    if root.exists() and not root.is_dir():
        raise UsageError(f"{path}: the output must be a folder, and this is a file")
    (root / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
    with open_ledger(root / LEDGER) as ledger:
        migrate(ledger, root)
        yield OutputFolder(root, ledger)


class OutputFolder:
    """A file is ours only while its content is what the ledger says that we wrote."""

    def __init__(self, root: Path, ledger: Ledger) -> None:
        self.root, self.ledger, self.state = root, ledger, root / STATE_FOLDER
        self.notes: list[str] = []
        """For the user, on files that were set aside or left."""
        self._checked_parent = root

    def has(self, name: str) -> bool:
        return os.path.lexists(f"{self.root}/{name}")

    def digests(self, name: str) -> list[str]:
        """Of what was last written there: two, if the run was killed while replacing it."""
        rows = self.ledger.all("SELECT digest FROM written WHERE folded = ?", fold(name))
        return [digest for (digest,) in rows]

    def basis(self, name: str) -> str | None:
        row = self.ledger.one("SELECT basis FROM written WHERE folded = ?", fold(name))
        return row[0] if row else None

    def is_current(self, name: str, digest: str) -> bool:
        """Whether this content was the last written there. The user's edits to it then stand."""
        return self.digests(name) == [digest] and self.has(name)

    def is_edited(self, name: str) -> bool:
        target, digests = self.root / name, self.digests(name)
        return bool(digests) and target.is_file() and digest_of_file(target) not in digests

    def check_place(self, name: str) -> None:
        """Raise OccupiedError if `name` is an input, a link, or behind one."""
        target = self.root / name
        if target.parent != self._checked_parent:
            if not Path(os.path.realpath(target.parent)).is_relative_to(self.root):
                raise OccupiedError(f"{name} lies behind a link out of the output folder")
            self._checked_parent = target.parent
        if not self.has(name):
            return
        if target.exists() and self.ledger.is_input(identity_of(target.stat())):
            raise OccupiedError(f"{name} in the output folder is an input, so it is left alone")
        if target.is_symlink() or not target.is_file():
            raise _in_the_way(name, "was not written by Haarcade")

    def check_free(self, name: str, coming: str = "") -> None:
        """Raise OccupiedError unless `name` may be replaced by content with that digest."""
        self.check_place(name)
        if self.has(name):
            digests = self.digests(name)
            if digest_of_file(self.root / name) not in (*digests, coming):
                state = "has been edited" if digests else "was not written by Haarcade"
                raise _in_the_way(name, state)

    def is_free(self, name: str, coming: str = "") -> bool:
        try:
            self.check_free(name, coming)
        except OccupiedError:
            return False
        return True

    def publish(self, owner: int, kind: str, files: Sequence[Staged], basis: str = "") -> None:
        """Make `files` the owner's files of this kind, and remove its earlier ones."""
        try:
            changed = [file for file in files if not self.is_current(file.name, file.digest)]
            for file in changed:
                self.check_free(file.name, file.digest)
                self._check_owner(file.name, owner)
            # Recorded first, beside the old digests: after a kill, either content is known as ours.
            for file in files:
                self.record(owner, kind, file.name, file.digest, basis)
            self.ledger.commit()
            for name, whole, digest in changed:
                self.move_in(whole, name)
                self.forget(name, but=digest)
        except BaseException:
            self.discard(files)
            raise
        self.discard([file for file in files if file not in changed])
        kept = {fold(file.name) for file in files}
        query = "SELECT folded, name FROM written WHERE owner = ? AND kind = ?"
        for folded, name in self.ledger.all(query, owner, kind):
            if folded not in kept:
                self.remove(os.fsdecode(name))

    def move_in(self, file: Path, name: str) -> None:
        target = self.root / name
        try:
            file.replace(target)
        except FileNotFoundError:
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)

    def discard(self, files: Sequence[Staged]) -> None:
        for file in files:
            file.file.unlink(missing_ok=True)

    def record(self, owner: int, kind: str, name: str, digest: str, basis: str = "") -> None:
        row = fold(name), digest, os.fsencode(name), owner, kind, basis
        self.ledger.all("INSERT OR REPLACE INTO written VALUES (?, ?, ?, ?, ?, ?)", *row)

    def forget(self, name: str, but: str = "") -> None:
        self.ledger.all("DELETE FROM written WHERE folded = ? AND digest != ?", fold(name), but)

    def remove(self, name: str) -> None:
        """Remove a file, unless it is no longer ours."""
        if self.is_free(name):
            (self.root / name).unlink(missing_ok=True)
            self.forget(name)

    def set_aside(self, name: str, privately: bool) -> None:
        """Move a file that the user has edited to where nothing overwrites it."""
        if name != SHELF:
            self.check_place(name)
        shelf = private_folder("edited") if privately else self.root / SHELF
        shelf.mkdir(exist_ok=True)
        place = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=shelf))
        kept = shutil.move(self.root / name, place / Path(name).name)
        self.forget(name)
        self.notes.append(f"{name} had been edited, and your version is now {kept}")

    def store_correction(self, entry: Entry) -> None:
        """Until it is written again, a redacted copy no longer counts as up to date."""
        entry.flags = flags_of(entry)
        self.ledger.store(entry)
        self.ledger.all(
            "UPDATE written SET basis = 'outdated' WHERE owner = ? AND kind = ? AND basis != ''",
            *(entry.number, PICTURE),
        )

    def record_failure(self, entry: Entry) -> None:
        """The cause is shown in the folder, so it names no place outside."""
        cause = entry.error
        for place in sorted([str(self.root), *self.ledger.roots.values()], key=len, reverse=True):
            cause = cause.replace(place.rstrip(os.sep) + os.sep, "") if place != os.sep else cause
        query = "UPDATE files SET error = ? WHERE number = ?"
        self.ledger.all(query, os.fsencode(cause), entry.number)

    def _check_owner(self, name: str, owner: int) -> None:
        """A crop's name may be that of a copy whose original is no longer among the inputs."""
        query = (
            "SELECT 1 FROM written JOIN files ON owner = number "
            "WHERE written.folded = ? AND owner != ? AND NOT listed"
        )
        if self.has(name) and self.ledger.one(query, fold(name), owner):
            raise _in_the_way(name, "was made from another file")


def _in_the_way(name: str, state: str) -> OccupiedError:
    return OccupiedError(f"{name} {state}; move it out of the output folder")
