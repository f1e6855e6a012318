"""Matching a run's sources with the ledger's files, and giving each a name of its own."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from haarcade.annotation.findings import Entry
from haarcade.annotation.ledger import ROWS_AT_ONCE, Ledger, fold, place_of
from haarcade.annotation.photos import date_taken
from haarcade.annotation.sources import Source, is_video, split_suffix, suffix_of
from haarcade.annotation.staging import digest_of_file
from haarcade.errors import HaarcadeError
from haarcade.media.images import open_image

# Different pictures in these formats seldom have the same size in bytes.
_COMPRESSED = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".heic")
# Tools pair a label with an image by stem, so a stem that another file shares is not handed out.
# One that was handed out stays, because its label may have been corrected. The run itself has
# .txt files of the two names.
_SETTLE_STEMS = """
UPDATE files SET short_stem = folded_stem NOT IN (CAST('classes' AS BLOB), CAST('review' AS BLOB))
    AND NOT EXISTS (
        SELECT 1 FROM files AS other WHERE other.number != files.number
        AND (other.folded_stem = files.folded_stem OR other.folded = files.folded_stem)
    )
WHERE short_stem IS NULL AND folded IS NOT NULL
"""


def plan(ledger: Ledger, sources: Iterable[Source]) -> int:
    """Make `sources` the ledger's listed files. Return how many, each counted once."""
    ledger.database.executemany(
        "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            (os.fsencode(path), place_of(path), os.fsencode(name), *facts)
            for path, name, *facts in sources
        ),
    )
    ledger.all("CREATE INDEX inputs_by_identity ON inputs (identity)")
    ledger.all("UPDATE files SET listed = coalesce(place IN (SELECT place FROM inputs), 0)")
    after = b""
    while rows := ledger.all(
        "SELECT path, inputs.name, inputs.size, inputs.stamp, identity, inputs.error, number "
        "FROM inputs LEFT JOIN files USING (place) WHERE path > ? AND (files.name IS NOT "
        "inputs.name OR files.stamp != inputs.stamp OR length(files.error) OR inputs.error != '')"
        f" ORDER BY path LIMIT {ROWS_AT_ONCE}",
        after,
    ):
        after = rows[-1][0]
        for path, name, *facts, number in rows:
            _enter(ledger, Source(os.fsdecode(path), os.fsdecode(name), *facts), number)
    ledger.all(_SETTLE_STEMS)
    return int(ledger.one("SELECT count(*) FROM inputs")[0])


def _enter(ledger: Ledger, source: Source, number: int | None) -> None:
    """Take in a source that is new, changed, renamed or failing."""
    entry = ledger.select("WHERE number = ?", number)[0] if number else None
    if entry and not source.error and not _is_same_photo(entry, source):
        ledger.all("UPDATE files SET place = NULL, listed = 0 WHERE number = ?", number)
        entry = None
    copy = entry.copy if entry else ""
    if not source.error and not (entry and copy and entry.name == source.name):
        copy, entry = _claim_name(ledger, source, entry)
    values = {
        "number": entry and entry.number,
        "place": place_of(source.path),
        "stamp": source.stamp,
        "size": entry.size if entry and source.error else source.size,
        "name": os.fsencode(source.name),
        "copy": os.fsencode(copy),
        "folded": fold(copy) or None,
        "stem": fold(split_suffix(copy)[0]) or None,
        "error": os.fsencode(source.error),
    }
    if entry:
        _check_content(ledger, entry, source)
    ledger.database.execute(
        "INSERT INTO files (number, place, listed, stamp, size, name, copy, folded, folded_stem, "
        "error) VALUES (:number, :place, 1, :stamp, :size, :name, :copy, :folded, :stem, :error) "
        "ON CONFLICT (number) DO UPDATE SET place = :place, listed = 1, stamp = :stamp, "
        "size = :size, name = :name, copy = :copy, folded = :folded, folded_stem = :stem, "
        "error = :error, short_stem = CASE WHEN folded = :folded THEN short_stem END",
        values,
    )


def _is_same_photo(entry: Entry, source: Source) -> bool:
    """An edit keeps the camera's date. The next card in the same reader brings another."""
    if not entry.taken:
        return True
    try:
        with open_image(source.path) as image:
            return date_taken(image) in ("", entry.taken)
    except HaarcadeError:
        return True


def _claim_name(ledger: Ledger, source: Source, own: Entry | None) -> tuple[str, Entry | None]:
    """Return the name for the source's copy, and its entry, which may be that of a moved file.

    Where another file has the name in any letter case, it becomes `NAME~2`.
    """
    wanted = _copy_name(source.name)
    stem, suffix = split_suffix(wanted)
    for attempt in count(1):
        name = wanted if attempt == 1 else f"{stem}~{attempt}{suffix}"
        holder = ledger.one(
            "SELECT number, listed, stamp FROM files "
            "WHERE folded = ?1 OR (folded_stem = ?1 AND short_stem)",
            fold(name),
        )
        if holder is None or (own and own.number == holder[0]):
            break
        number, listed, stamp = holder
        if not (own or listed):
            (other,) = ledger.select("WHERE number = ?", number)
            if _has_moved(other, stamp, source):
                return other.copy, other
    return name, own


def _copy_name(name: str) -> str:
    if is_video(name):
        from haarcade.media.video_writer import CONTAINERS  # PyAV is slow to import.

        if suffix_of(name) not in CONTAINERS:
            return f"{name}.mkv"
    return name


def _has_moved(entry: Entry, stamp: str, source: Source) -> bool:
    if entry.size != source.size:
        return False
    if entry.digest:
        return entry.digest == _digest(source)
    # The first release kept no digest.
    same_time = stamp.split()[:2] == source.stamp.split()[:2]
    return same_time or is_video(source.name) or suffix_of(source.name) in _COMPRESSED


def _check_content(ledger: Ledger, entry: Entry, source: Source) -> None:
    """Drop what was found if the file now holds something else."""
    if entry.findings and not source.error and entry.digest != _digest(source):
        entry.findings, entry.search_key, entry.picture_key, entry.flags = None, "", "", ()
        ledger.store(entry)


def _digest(source: Source) -> str | None:
    try:
        return digest_of_file(Path(source.path))
    except OSError:
        return None
