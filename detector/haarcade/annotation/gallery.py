"""The page for looking through a run's results."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from haarcade.annotation.findings import Entry
from haarcade.annotation.flags import reasons_of
from haarcade.annotation.previews import shown_frame, shows_copy, shows_original
from haarcade.annotation.settings import Settings
from haarcade.files import open_regular

GALLERY = "index.html"
_HEADER = re.compile(rb'Haarcade results.*?type="application/jsonl">\r?\n(\{.*?\})\r?\n', re.S)
_HEADER_WITHIN = 16_000
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def write_gallery(file: TextIO, entries: Iterable[Entry], settings: Settings) -> None:
    before, after = Path(__file__).with_suffix(".html").read_text("utf-8").split("<!-- data -->")
    label = settings.class_names[0] if len(settings.class_names) == 1 else None
    file.write(before)
    file.write(_line({"label": label, "redacts": settings.redacts}))
    file.writelines(_line(_card(entry, settings)) for entry in entries)
    file.write(after)


def read_header(folder: Path) -> dict[str, Any] | None:
    """Return what a folder's gallery says of its run, or None if it has no gallery of ours."""
    try:
        with open_regular(folder / GALLERY) as file:
            header = _HEADER.search(file.read(_HEADER_WITHIN))
        return dict(json.loads(header[1])) if header else None
    except (OSError, ValueError):
        return None


def _line(value: dict[str, Any]) -> str:
    # With no "<" in it, no file name can end the script element that holds the data.
    return _encode(value).replace("<", "\\u003c") + "\n"


def _card(entry: Entry, settings: Settings) -> dict[str, Any]:
    findings = entry.findings
    if entry.failure or findings is None:
        return {"name": entry.name, "error": entry.failure}
    listed, frame = entry.listed, shown_frame(findings)
    card: dict[str, Any] = {
        "name": entry.name,
        "labels": Counter(box.label for box in listed),
        "size": (findings.width, findings.height),
        "boxes": [(*box[:4], box.label) for box in listed if box.frame == frame],
    }
    if entry.flags:
        card["reasons"] = reasons_of(entry)
        card["flags"] = [flag.box for flag in entry.flags if flag.box and flag.frame == frame]
    if findings.times or findings.frames > 1:
        card["frames" if findings.times else "pages"] = findings.frames
    if findings.times:
        card["tracks"] = len({box.track for box in listed})
    if entry.is_corrected:
        card["corrected"] = True
    if entry.preview and not settings.redacts:
        card["preview"] = _address(entry.preview)
    if shows_original(findings, settings):
        card["original"] = Path(entry.path).as_uri()
    if settings.images and entry.pictures:
        card["files"] = list(map(_address, entry.pictures))
        # A redaction has nothing else to show, and some browsers can show any copy.
        plays = entry.is_video and settings.style.name != "crop"
        if shows_copy(findings, settings) or plays or settings.redacts:
            card["copy"] = card["files"][0]
    return card


def _address(name: str) -> str:
    return quote(os.fsencode(name))
