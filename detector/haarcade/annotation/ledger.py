"""The record of a folder's files, results and corrections, on disk so that memory stays flat.

It holds no path outside the folder but the run's roots, and a redaction's not even those. Every
query is read to its end at once: an open cursor would keep the lock while a traceback lives.
"""

import json
import os
import sqlite3
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from haarcade.annotation.findings import Annotation, Correction, Entry, Findings, Flag
from haarcade.annotation.settings import Search, Settings, Style
from haarcade.annotation.sources import Roots, path_of
from haarcade.annotation.staging import digest_of
from haarcade.checks import check_whole
from haarcade.errors import HaarcadeError, UsageError

VERSION = 2
# A killed run loses the results of at most this many seconds.
COMMIT_SECONDS = 0.5
# Long enough for one of a review's calls to let go of the lock.
WAIT_SECONDS = 1
ROWS_AT_ONCE = 256

# Names are blobs, because a file's name need not be valid text.
SCHEMA = (
    "CREATE TABLE run (settings, roots)",
    """CREATE TABLE files (
        number INTEGER PRIMARY KEY,
        place UNIQUE,        -- a digest of the original's path
        listed,              -- whether it is among the latest run's inputs
        stamp,
        folded UNIQUE,       -- the copy's name, as `fold` gives it
        folded_stem,
        in_table DEFAULT 0,  -- whether the CSV table was written with it
        corrected DEFAULT 0, risk DEFAULT 0, total DEFAULT 0,
        name, copy DEFAULT '', short_stem, size, digest DEFAULT '', taken DEFAULT '',
        revision DEFAULT 0, error DEFAULT '', search_key DEFAULT '', picture_key DEFAULT '',
        results              -- JSON: the pictures, preview, flags, findings and correction
    )""",
    "CREATE INDEX files_by_name ON files (name)",
    "CREATE INDEX files_by_stem ON files (folded_stem)",
    """CREATE TABLE written (
        folded, digest, name,
        owner,               -- a number in `files`, or 0 for the whole run
        kind,
        basis,               -- what it was made from, for each kind to say
        PRIMARY KEY (folded, digest)
    ) WITHOUT ROWID""",
    "CREATE INDEX written_by_owner ON written (owner, kind)",
    f"PRAGMA user_version = {VERSION}",
)
# A temporary table lies outside the output folder, so its paths never reach that.
_INPUTS = (
    "CREATE TEMP TABLE inputs "
    "(path PRIMARY KEY, place, name, size, stamp, identity, error) WITHOUT ROWID"
)
_ENTRIES = (
    "SELECT number, name, copy, short_stem, size, digest, taken, revision, error, search_key, "
    "picture_key, results FROM files"
)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class DamagedLedgerError(Exception):
    """SQLite read it, but it does not hold what was stored."""


def fold(name: str) -> bytes:
    """Return a key that is equal for names which some disk takes for the same."""
    return os.fsencode(unicodedata.normalize("NFD", name).casefold())


def place_of(path: str) -> str:
    return digest_of(os.fsencode(path))


@contextmanager
def open_ledger(path: Path) -> Iterator["Ledger"]:
    """Yield the ledger, locked against other runs. It may be empty, or of an older version."""
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            ledger = Ledger(database)
            if ledger.version > VERSION:
                raise HaarcadeError(f"{path}: written by a newer Haarcade; upgrade to open it")
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; COMMIT"
            )
            database.execute(_INPUTS)
            try:
                yield ledger
            except BaseException:
                with suppress(sqlite3.Error):
                    database.commit()
                raise
            database.commit()
    except (sqlite3.Error, DamagedLedgerError) as error:
        raise HaarcadeError(f"{path}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return "another run is writing to this folder; wait for it to end"
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return f"{error}; check that the folder is writable and its disk has room"
    return (
        f"damaged ({error}); restore it from a backup, or delete it and run the same command "
        "again, which keeps the folder's files but forgets the corrections saved in a review"
    )


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise DamagedLedgerError("a record cannot be read") from error


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self.roots: Roots = {}
        """Where the latest run's originals are."""
        self._committed = time.monotonic()

    @property
    def version(self) -> int:
        return int(self.one("PRAGMA user_version")[0])

    def all(self, query: str, *values: object) -> list[Any]:
        return self.database.execute(query, values).fetchall()

    def one(self, query: str, *values: object) -> Any:
        return next(iter(self.all(query, *values)), None)

    def commit(self) -> None:
        self.database.commit()
        self._committed = time.monotonic()

    def commit_if_due(self) -> None:
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def is_input(self, identity: str) -> bool:
        return self.one("SELECT 1 FROM inputs WHERE identity = ?", identity) is not None

    def latest_run(self) -> tuple[Settings, Roots | str] | None:
        if (row := self.one("SELECT settings, roots FROM run")) is None:
            return None
        with decoding():
            values, roots = map(json.loads, row)
            style = values.pop("style")
            style["crop_size"] = style["crop_size"] and tuple(style["crop_size"])
            search, images = Search(**values.pop("search")), values.pop("images")
            names = {key: tuple(value) for key, value in values.items()}
            return Settings(search, Style(**style), images, **names), roots

    def set_latest_run(self, settings: Settings, roots: Roots | str) -> None:
        self.all("DELETE FROM run")
        self.all("INSERT INTO run VALUES (?, ?)", _encode(asdict(settings)), _encode(roots))

    def change_settings(self, settings: Settings) -> None:
        self.all("UPDATE run SET settings = ?", _encode(asdict(settings)))

    def erase_deleted(self) -> None:
        """Write the file afresh, so that nothing that was deleted can be read from it."""
        self.database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def select(self, clauses: str, *values: object) -> list[Entry]:
        rows = self.all(f"{_ENTRIES} {clauses}", *values)
        with decoding():
            return [self._entry(*row) for row in rows]

    def entry(self, number: int) -> Entry:
        check_whole("a file's number", number, 1, 2**62)
        for entry in self.select("WHERE number = ? AND listed", number):
            return entry
        raise UsageError(f"the latest run has no file with the number {number}")

    def by_risk(self, start: int, count: int) -> list[Entry]:
        order = "ORDER BY risk DESC, name"
        numbers = f"SELECT number FROM files WHERE listed {order} LIMIT ? OFFSET ?"
        return self.select(f"WHERE number IN ({numbers}) {order}", count, start)

    def flagged(self) -> Iterator[Entry]:
        """Yield the files that a person should look at, the riskiest first."""
        query = "SELECT number FROM files WHERE listed AND risk > 0 AND NOT length(error)"
        return (self.entry(number) for (number,) in self.all(f"{query} ORDER BY risk DESC, name"))

    def entries(self, condition: str = "TRUE") -> Iterator[Entry]:
        """Yield the latest run's files, in the order of their names."""
        after = b""
        clauses = f"WHERE listed AND {condition} AND name > ? ORDER BY name LIMIT {ROWS_AT_ONCE}"
        while entries := self.select(clauses, after):
            after = os.fsencode(entries[-1].name)
            yield from entries

    def store(self, entry: Entry) -> None:
        """Keep all but its names."""
        self.all(
            "UPDATE files SET digest = ?, taken = ?, revision = ?, error = ?, search_key = ?, "
            "picture_key = ?, corrected = ?, risk = ?, total = ?, results = ? WHERE number = ?",
            entry.digest,
            entry.taken,
            entry.revision,
            os.fsencode(entry.error),
            entry.search_key,
            entry.picture_key,
            entry.correction is not None,
            sum(flag.risk for flag in entry.flags),
            len(entry.listed),
            _encode([entry.pictures, entry.preview, entry.flags, entry.findings, entry.correction]),
            entry.number,
        )

    def _entry(self, number: int, name: bytes, copy: bytes, short_stem: int, *rest: Any) -> Entry:
        size, digest, taken, revision, error, search_key, picture_key, results = rest
        text = os.fsdecode(name)
        entry = Entry(number, path_of(text, self.roots), text, os.fsdecode(copy), bool(short_stem))
        entry.size, entry.digest, entry.taken, entry.revision = size, digest, taken, revision
        entry.error, entry.search_key, entry.picture_key = (
            os.fsdecode(error),
            search_key,
            picture_key,
        )
        if results:
            entry.pictures, entry.preview, flags, findings, correction = json.loads(results)
            entry.flags = [Flag(*flag) for flag in flags]
            if findings:
                stored = Findings(*findings)
                entry.findings = stored._replace(
                    boxes=_boxes(stored.boxes), near_misses=_boxes(stored.near_misses)
                )
            if correction:
                boxes, seen, original = correction
                entry.correction = Correction(_boxes(boxes), _boxes(seen), original)
        return entry


def _boxes(rows: Sequence[Sequence[Any]]) -> list[Annotation]:
    return list(map(Annotation._make, rows))
