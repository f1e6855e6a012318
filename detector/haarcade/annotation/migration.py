"""Bringing a ledger that is empty, or of an earlier version, up to the present one."""

import json
import os
from pathlib import Path
from typing import Any

from haarcade.annotation.findings import Annotation, Findings, Flag
from haarcade.annotation.gallery import read_header
from haarcade.annotation.ledger import SCHEMA, VERSION, Ledger, decoding, fold, place_of
from haarcade.annotation.private import record_run
from haarcade.annotation.settings import Search, Settings, Style
from haarcade.annotation.sources import PREVIEW_FOLDER, Roots, split_suffix, suffix_of
from haarcade.annotation.staging import digest_of_file
from haarcade.annotation.tracks import number_tracks
from haarcade.detections import FACE_POINTS, UNNAMED, numbered_points
from haarcade.media.formats import FORMAT_SUFFIXES

_FORMAT_OF_KIND = {"detections.csv": "csv", "detections.jsonl": "jsonl", "coco.json": "coco"} | {
    kind: kind for kind in ("yolo", "voc", "xmp")
}


def migrate(ledger: Ledger, folder: Path) -> None:
    """All or nothing."""
    if (version := ledger.version) == VERSION:
        return
    with ledger.database, decoding():
        ledger.all("BEGIN")
        if version == 1:
            ledger.all("ALTER TABLE written RENAME TO old_written")
        for statement in SCHEMA:
            ledger.all(statement)
        if version == 1:
            _from_version_1(ledger, folder)
    if version == 1:
        ledger.erase_deleted()  # The originals' paths.


def _from_version_1(ledger: Ledger, folder: Path) -> None:
    label = (read_header(folder) or {}).get("label", UNNAMED)
    roots: Roots = {}
    style, points = None, 0
    for path, copy, size, stamp, name, error, stored in ledger.all(
        "SELECT path, names.name, coalesce(names.size, 0), stamp, sources.name, failures.error, "
        "findings FROM (SELECT path FROM names UNION SELECT path FROM sources) "
        "LEFT JOIN names USING (path) LEFT JOIN sources USING (path) "
        "LEFT JOIN failures USING (path) LEFT JOIN results USING (path)"
    ):
        path, copy = os.fsdecode(path), os.fsdecode(copy or b"")
        if name and path.replace(os.sep, "/").endswith(text := os.fsdecode(name)):
            roots = {"": path[: -len(text)]}
        (number,) = ledger.one(
            "INSERT INTO files (place, listed, stamp, folded, folded_stem, name, copy, size) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING number",
            *(place_of(path), name is not None, stamp or ""),
            *(fold(copy) or None, fold(split_suffix(copy)[0]) or None),
            *(name or os.fsencode(copy), os.fsencode(copy), size),
        )
        ledger.all("UPDATE old_written SET path = ? WHERE path = ?", number, os.fsencode(path))
        (entry,) = ledger.select("WHERE number = ?", number)
        entry.error = "failed in an earlier release; annotate it again" if error else ""
        if stored:
            *found, doubtful, note, drawn, pictures = json.loads(stored)
            entry.findings = _findings(label, copy, *found)
            if pictures and pictures[-1].startswith(f"{PREVIEW_FOLDER}/"):
                entry.preview = pictures.pop()
            entry.pictures = pictures
            entry.flags = [Flag(note or "a score is near the threshold", 0.5)] if doubtful else []
            entry.digest = _digest_if_unchanged(Path(path), stamp)
            style = (drawn if name else None) or style
            points = max([points, *(len(box.landmarks) // 2 for box in entry.found)])
        ledger.store(entry)
    _carry_written(ledger)
    kinds = [kind for (kind,) in ledger.all("SELECT DISTINCT kind FROM written")]
    settings = Settings(
        Search(),
        Style(style or ("blur" if "review.txt" in kinds else "box")),
        images=style is not None,
        formats=tuple(name for kind, name in _FORMAT_OF_KIND.items() if kind in kinds),
        class_names=(label,),
        landmark_names=FACE_POINTS if points == len(FACE_POINTS) else numbered_points(points),
    )
    record_run(ledger, settings, roots)
    for table in "sources", "failures", "names", "results", "old_written":
        ledger.all(f"DROP TABLE {table}")


def _findings(
    label: str, name: str, width: int, height: int, orientation: int, frames: Any, times: Any
) -> Findings:
    boxes = [
        Annotation(x, y, box_width, box_height, label, score, landmarks, frame)
        for frame, rows in enumerate(frames)
        for x, y, box_width, box_height, score, *landmarks in rows
    ]
    boxes = number_tracks(boxes, times) if times else boxes
    kind = next((key for key, ends in FORMAT_SUFFIXES.items() if suffix_of(name) in ends), "")
    return Findings(width, height, orientation, kind, boxes, (), len(frames), times or ())


def _digest_if_unchanged(path: Path, stamp: str | None) -> str:
    try:
        status = path.stat()
        same = (stamp or "").startswith(f"{status.st_size} {status.st_mtime_ns} ")
        return digest_of_file(path) if same else ""
    except OSError:
        return ""


def _carry_written(ledger: Ledger) -> None:
    ledger.all(
        "INSERT INTO written SELECT folded, digest, name, "
        "CASE typeof(path) WHEN 'integer' THEN path ELSE 0 END, CASE "
        "WHEN kind LIKE '%picture' AND CAST(name AS TEXT) GLOB 'index_files/*' THEN 'preview' "
        "WHEN kind = 'redacted picture' THEN 'picture' ELSE kind END, "
        "CASE kind WHEN 'redacted picture' THEN 'first release' ELSE '' END FROM old_written"
    )
    # A label keeps the name that it has.
    for number, copy, name in ledger.all(
        "SELECT number, copy, written.name FROM files JOIN written ON owner = number "
        "WHERE kind IN ('yolo', 'voc')"
    ):
        short = os.fsdecode(copy) != split_suffix(os.fsdecode(name))[0]
        ledger.all("UPDATE files SET short_stem = ? WHERE number = ?", short, number)
