"""The folder that `haarcade label` fills, which is a set that `train` reads.

`labels.csv` lists the checked pictures and no others, and `images/` holds them. All else about
the work is in a database, out of `train`'s sight.
"""

import filecmp
import io
import json
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from haarcade.annotation.corrections import StaleRevisionError
from haarcade.annotation.folder import STATE_FOLDER
from haarcade.annotation.ledger import fold
from haarcade.annotation.sources import Source, split_suffix
from haarcade.annotation.staging import digest_of, digest_of_file
from haarcade.checks import check_whole
from haarcade.detections import UNNAMED
from haarcade.errors import HaarcadeError, UsageError
from haarcade.files import atomic_path, walk_files, write_atomically
from haarcade.labels import Box, LabelSet, Picture, read_labels, table

TABLE, IMAGES, MODEL = "labels.csv", "images", "model.npz"
DATABASE = f"{STATE_FOLDER}/labelling.sqlite"
VERSION = 1

_SCHEMA = f"""
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS pictures (
        number INTEGER PRIMARY KEY AUTOINCREMENT, name, folded UNIQUE,
        source, size, moment,  -- the original's path and bytes, and a frame's time in it
        revision DEFAULT 0, checked DEFAULT 0,
        boxes,                 -- JSON, or NULL until a person saves some
        lines,                 -- the same, as rows of the table, which is then quick to write
        model DEFAULT '',      -- the fingerprint of the model that made the guess that follows
        doubt DEFAULT 0, reason DEFAULT '', candidates DEFAULT '[[], []]'
    );
    CREATE INDEX IF NOT EXISTS pictures_by_source ON pictures (source, moment);
    CREATE TABLE IF NOT EXISTS classes (name UNIQUE);
    CREATE TABLE IF NOT EXISTS landmarks (name UNIQUE);  -- that someone has added to the table
    CREATE TABLE IF NOT EXISTS written (digest);  -- of the table, as we last left it
    PRAGMA user_version = {VERSION}; COMMIT
"""


class Guess(NamedTuple):
    """What a model makes of a picture."""

    found: Sequence[Box]
    near_misses: Sequence[Box]
    doubt: float
    reason: str


class Listed(NamedTuple):
    number: int
    name: str
    checked: bool
    edited: bool
    reason: str


class Item(NamedTuple):
    """A picture of the set."""

    listed: Listed
    path: Path
    revision: int
    boxes: Sequence[Box]
    """A person's or, until one has edited them, the model's."""
    candidates: Sequence[Box]


_LISTED = "number, name, checked, boxes IS NOT NULL, reason"
_INSERT = "INSERT INTO pictures (name, folded, source, size, moment) VALUES (?, ?, ?, ?, ?)"


class LabelFolder:
    """Threads may share one. It locks the folder against other programs until it is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        if self.path.is_file():
            raise UsageError(f"{path}: the output must be a folder, and this is a file")
        if self.path.exists() and not (self.path / DATABASE).exists() and any(walk_files(path)):
            raise UsageError(f"{path}: holds other files; name a new or empty folder")
        self.images, self.model = self.path / IMAGES, self.path / MODEL
        for folder in self.images, self.path / STATE_FOLDER:
            folder.mkdir(parents=True, exist_ok=True)
        self._lock = threading.RLock()
        self._database = sqlite3.connect(self.path / DATABASE, timeout=0, check_same_thread=False)
        try:
            with self._transaction():
                self._all("PRAGMA locking_mode = EXCLUSIVE")
                if self._all("PRAGMA user_version")[0][0] > VERSION:
                    raise HaarcadeError(f"{path}: written by a newer Haarcade; upgrade to open it")
                self._database.executescript(_SCHEMA)
                self._adopt_table()
                if not (self.path / TABLE).exists():
                    self._write_table()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def classes(self) -> list[str]:
        with self._transaction():
            return [name for (name,) in self._all("SELECT name FROM classes ORDER BY rowid")]

    def add_classes(self, names: Iterable[str]) -> None:
        with self._transaction():
            self._database.executemany("INSERT OR IGNORE INTO classes VALUES (?)", zip(names))

    def listing(self) -> list[Listed]:
        """Pictures that were started come first, then the least sure, and the checked last."""
        order = "checked, boxes IS NULL, doubt * NOT checked DESC, number"
        with self._transaction():
            rows = self._all(f"SELECT {_LISTED} FROM pictures ORDER BY {order}")
        return list(map(Listed._make, rows))

    def item(self, number: int) -> Item:
        check_whole("a picture's number", number, 1, 2**62)
        fields = f"source, revision, boxes, candidates, {_LISTED}"
        with self._transaction():
            rows = self._all(f"SELECT {fields} FROM pictures WHERE number = ?", number)
        if not rows:
            raise UsageError(f"there is no picture with the number {number}")
        source, revision, boxes, candidates, *rest = rows[0]
        listed, (found, near_misses) = Listed(*rest), map(_boxes, json.loads(candidates))
        copy = self.images / listed.name
        path = copy if copy.exists() else Path(os.fsdecode(source))
        shown = found if boxes is None else _boxes(json.loads(boxes))
        return Item(listed, path, revision, shown, [*found, *near_misses])

    def add(self, source: Source, name: str, moment: float | None = None) -> Path:
        """List a photo, or the frame at a `moment` of a video. Return its place in the set."""
        path = os.fsencode(source.path)
        with self._transaction():
            if moment is None and Path(source.path).is_relative_to(self.images):
                return self.images / self._add_own(Path(source.path))
            query = "SELECT name, source, size FROM pictures WHERE source = ? AND moment IS ?"
            query += (
                " UNION SELECT name, source, size FROM pictures WHERE folded = ? AND moment IS ?"
            )
            for known, earlier, size in self._all(query, path, moment, fold(name), moment):
                copy: Path = self.images / known
                if moment is None and copy.exists():
                    is_same = filecmp.cmp(copy, source.path)
                else:
                    has_moved = not os.path.lexists(earlier)
                    is_same = size == source.size and (earlier == path or has_moved)
                if is_same or (earlier == path and not copy.exists()):
                    self._all("UPDATE pictures SET source = ? WHERE folded = ?", path, fold(known))
                    return copy
            free = next(each for each in _variants(name) if not self._has(each))
            self._all(_INSERT, free, fold(free), path, source.size, moment)
        return self.images / free

    def forget_missing(self) -> None:
        """Drop the pictures that are gone and that nobody has worked on."""
        query = "SELECT number, name, source, moment FROM pictures WHERE boxes IS NULL"
        with self._transaction():
            for number, name, source, moment in self._all(query):
                is_there = moment is None and os.path.lexists(source)
                if not (is_there or (self.images / name).exists()):
                    self._all("DELETE FROM pictures WHERE number = ?", number)

    def save(self, number: int, revision: int, boxes: Sequence[Box], checked: bool) -> Item:
        """The first save copies a photo into the set, so that its boxes never lose their pixels."""
        with self._lock:
            with self._transaction():
                self._adopt_table()
            item = self.item(number)
            if item.revision != revision:
                raise StaleRevisionError(f"{item.listed.name}: changed elsewhere in the meantime")
            if item.path != (copy := self.images / item.listed.name):
                copy.parent.mkdir(parents=True, exist_ok=True)
                with atomic_path(copy) as partial:
                    shutil.copyfile(item.path, partial)
                    # With the same date, `add` can tell that they are the same without reading.
                    os.utime(partial, ns=(item.path.stat().st_mtime_ns,) * 2)
            with self._transaction():
                self._store(item.listed.name, boxes, checked)
                if checked or item.listed.checked:
                    self._write_table()
            return self.item(number)

    def unguessed(self, model: str) -> list[int]:
        """Return the unchecked pictures that the model with this fingerprint has not seen."""
        query = "SELECT number FROM pictures WHERE NOT checked AND model != ?"
        with self._transaction():
            return [number for (number,) in self._all(query, model)]

    def store_guess(self, number: int, model: str, guess: Guess) -> None:
        query = "UPDATE pictures SET model = ?, doubt = ?, reason = ?, candidates = ?"
        values = model, guess.doubt, guess.reason, json.dumps(guess[:2])
        with self._transaction():
            self._all(f"{query} WHERE number = ?", *values, number)

    def _add_own(self, path: Path) -> str:
        """List a photo that lies in the set already, and return its name."""
        name = path.relative_to(self.images).as_posix()
        if not name.isprintable():
            raise HaarcadeError(f"{path}: a table cannot hold this name; rename the file")
        if not self._all("SELECT 1 FROM pictures WHERE folded = ?", fold(name)):
            self._all(_INSERT, name, fold(name), os.fsencode(path), 0, None)
        return name

    def _has(self, name: str) -> bool:
        is_listed = self._all("SELECT 1 FROM pictures WHERE folded = ?", fold(name))
        return bool(is_listed) or (self.images / name).exists()

    def _store(self, name: str, boxes: Sequence[Box], checked: bool) -> None:
        picture = Picture(f"{IMAGES}/{name}", boxes=list(boxes))
        lines = self._as_table([picture]).partition("\n")[2]
        query = "UPDATE pictures SET boxes = ?, lines = ?, checked = ?, revision = revision + 1"
        self._all(f"{query} WHERE folded = ?", json.dumps(boxes), lines, checked, fold(name))
        self.add_classes(box.label for box in boxes)

    def _as_table(self, pictures: Sequence[Picture]) -> str:
        text = io.StringIO(newline="")
        points = [name for (name,) in self._all("SELECT name FROM landmarks ORDER BY rowid")]
        table.write(text, LabelSet(lambda: pictures, (), points))
        return text.getvalue()

    def _write_table(self) -> None:
        rows = self._all("SELECT lines FROM pictures WHERE checked ORDER BY folded")
        content = "".join([self._as_table([]), *(lines for (lines,) in rows)]).encode()
        write_atomically(self.path / TABLE, content)
        self._note_table(digest_of(content))

    def _note_table(self, digest: str) -> None:
        self._all("DELETE FROM written")
        self._all("INSERT INTO written VALUES (?)", digest)

    def _adopt_table(self) -> None:
        """Take in edits that were made to the table with another program."""
        path = self.path / TABLE
        digest = digest_of_file(path) if path.exists() else None
        if digest is None or self._all("SELECT 1 FROM written WHERE digest = ?", digest):
            return
        pictures = read_labels(path)
        self._all("UPDATE pictures SET checked = 0, revision = revision + 1 WHERE checked")
        points = (name for each in pictures for box in each.boxes for name in box.points)
        self._database.executemany("INSERT OR IGNORE INTO landmarks VALUES (?)", zip(points))
        for picture in pictures:
            if not Path(picture.path).is_relative_to(self.images):
                raise HaarcadeError(f"{picture.where}: move {picture.path} into {self.images}")
            boxes = [box._replace(label=box.label or UNNAMED, where="") for box in picture.boxes]
            self._store(self._add_own(Path(picture.path)), boxes, checked=True)
        self._note_table(digest)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """One within another is part of it."""
        with self._lock:
            try:
                if self._database.in_transaction:
                    yield
                else:
                    with self._database:
                        yield
            except sqlite3.Error as error:
                is_busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
                cause = "another `haarcade label` has it open" if is_busy else error
                raise HaarcadeError(f"{self.path / DATABASE}: {cause}") from error

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._database.execute(query, values).fetchall()


def _boxes(rows: Iterable[Sequence[Any]]) -> list[Box]:
    return [Box(*row) for row in rows]


def _variants(name: str) -> Iterator[str]:
    """Yield names that a table can hold: 1.jpg, 1~2.jpg and so on."""
    stem, suffix = split_suffix("".join(c if c.isprintable() else "_" for c in name).strip())
    return (f"{stem}{f'~{number}' if number > 1 else ''}{suffix}" for number in count(1))
