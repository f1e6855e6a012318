"""The record of a run's sources and results, on disk so that memory stays flat."""

import json
import os
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from haarcade.annotation.findings import Entry, Findings
from haarcade.annotation.sources import Source, split_suffix
from haarcade.errors import HaarcadeError

VERSION = 1

# Paths are blobs, because a file's name need not be valid text.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
PRAGMA user_version = {VERSION};
CREATE TABLE IF NOT EXISTS sources
    (path BLOB PRIMARY KEY, name BLOB, size, stamp, identity, error BLOB) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS sources_by_identity ON sources (identity);
CREATE TABLE IF NOT EXISTS failures (path BLOB PRIMARY KEY, error BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS names
    (path BLOB PRIMARY KEY, name BLOB, folded BLOB UNIQUE, stem BLOB, size) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS names_by_stem ON names (stem);
CREATE TABLE IF NOT EXISTS results (path BLOB PRIMARY KEY, key, findings);
CREATE TABLE IF NOT EXISTS written
    (folded BLOB, digest, name BLOB, path BLOB, kind, PRIMARY KEY (folded, digest)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS written_by_path ON written (path, kind);
DELETE FROM sources;
DELETE FROM failures;
COMMIT;
"""
_RESERVED_STEMS = (b"classes", b"review")  # The run has .txt files of these names.


def fold(name: str) -> bytes:
    """Return a key that is equal for names which some disk takes for the same."""
    return os.fsencode(unicodedata.normalize("NFD", name).casefold())


@contextmanager
def open_ledger(path: Path) -> Iterator["Ledger"]:
    """Yield the ledger, locked against other runs."""
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if database.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                raise HaarcadeError(f"{path}: written by a newer Haarcade")
            database.executescript(_SCHEMA)
            yield Ledger(database)
            database.commit()
    except sqlite3.Error as error:
        busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        cause = "another run is writing to this folder" if busy else error
        raise HaarcadeError(f"{path}: {cause}") from error


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def one(self, query: str, *values: object) -> Any:
        return self.database.execute(query, values).fetchone()

    def plan(self, sources: Iterable[Source]) -> int:
        """Take in this run's sources, and return how many there are, each counted once."""
        self.database.executemany(
            "INSERT OR IGNORE INTO sources VALUES (?, ?, ?, ?, ?, ?)",
            (
                (os.fsencode(path), os.fsencode(name), *facts, error and os.fsencode(error))
                for path, name, *facts, error in sources
            ),
        )
        return int(self.one("SELECT count(*) FROM sources")[0])

    def sources(self) -> Iterator[Source]:
        for row in self.database.execute("SELECT * FROM sources ORDER BY path"):
            yield _source(*row)

    def is_input(self, identity: str) -> bool:
        return self.one("SELECT 1 FROM sources WHERE identity = ?", identity) is not None

    def claim_name(self, source: Source, wanted: str) -> None:
        """Give the source `wanted` or, where another has that in any letter case, `wanted~2`."""
        path, (stem, suffix) = os.fsencode(source.path), split_suffix(wanted)
        for attempt in count(1):
            name = wanted if attempt == 1 else f"{stem}~{attempt}{suffix}"
            holder, size = self.one(
                "SELECT path, size FROM names WHERE folded = ?", fold(name)
            ) or (path, 0)
            if holder == path:
                break
            if size == source.size and not os.path.lexists(holder):  # The file has moved.
                self.database.execute("UPDATE written SET path = ? WHERE path = ?", (path, holder))
                break
        row = path, os.fsencode(name), fold(name), fold(split_suffix(name)[0]), source.size
        self.database.execute("INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?)", row)

    def names_of(self, source: Source) -> tuple[str, str]:
        """Return the name of the source's copy, and the stem of its labels and crops.

        Tools pair a label with an image by stem, so where stems clash neither gets the short one.
        """
        path = os.fsencode(source.path)
        name, stem = self.one("SELECT name, stem FROM names WHERE path = ?", path)
        rivals = "SELECT 1 FROM names WHERE (stem = ? OR folded = ?) AND path != ?"
        clash = stem in _RESERVED_STEMS or self.one(rivals, stem, stem, path)
        name = os.fsdecode(name)
        return name, name if clash else split_suffix(name)[0]

    def recall(self, source: Source, key: str) -> Findings | None:
        query = "SELECT findings FROM results WHERE path = ? AND key = ?"
        row = self.one(query, os.fsencode(source.path), key)
        return Findings(*json.loads(row[0])) if row else None

    def remember(self, source: Source, key: str, findings: Findings) -> None:
        row = os.fsencode(source.path), key, json.dumps(findings, separators=(",", ":"))
        self.database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", row)
        self.database.commit()

    def forget(self, source: Source) -> None:
        self.database.execute("DELETE FROM results WHERE path = ?", (os.fsencode(source.path),))

    def fail(self, source: Source, error: str) -> None:
        row = os.fsencode(source.path), os.fsencode(error)
        self.database.execute("INSERT OR REPLACE INTO failures VALUES (?, ?)", row)

    def entries(self) -> Iterator[Entry]:
        """Yield the outcome for each of this run's sources, in the order of their paths."""
        for *columns, findings in self.database.execute(
            "SELECT path, name, size, stamp, identity, failures.error, findings FROM sources "
            "LEFT JOIN failures USING (path) LEFT JOIN results USING (path) ORDER BY sources.path"
        ):
            source = _source(*columns)
            yield Entry(source, None if source.error else Findings(*json.loads(findings)))


def _source(
    path: bytes, name: bytes, size: int, stamp: str, identity: str, error: bytes | None
) -> Source:
    cause = os.fsdecode(error) if error else None
    return Source(os.fsdecode(path), os.fsdecode(name), size, stamp, identity, cause)
