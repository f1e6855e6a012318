"""The page for looking through a run's results."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from haarcade.annotation.findings import Entry
from haarcade.annotation.settings import Settings
from haarcade.annotation.tables import Run


def write_gallery(file: TextIO, run: Run) -> None:
    page = files(__package__).joinpath("gallery.html").read_text("utf-8")
    before, after = page.split("<!-- data -->")
    settings = run.settings
    file.write(before)
    file.write(_line({"label": run.label, "redacts": settings.redacts}))
    file.writelines(_line(_card(entry, settings)) for entry in run.ledger.entries())
    file.write(after)


def _line(value: dict[str, Any]) -> str:
    # With no "<" in it, no file name can end the script element that holds the data.
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c") + "\n"


def _card(entry: Entry, settings: Settings) -> dict[str, Any]:
    source, findings = entry
    card: dict[str, Any] = {"name": source.name, "verdict": entry.verdict}
    if findings is None:
        return card | {"note": source.error}
    card |= {"count": max(map(len, findings.frames)), "note": findings.note}
    if findings.times:
        card["frames"] = len(findings.times)
    if settings.images:
        link, preview = (quote(os.fsencode(findings.pictures[end])) for end in (0, -1))
        return card | {"link": link, "preview": preview}
    if settings.redacts or source.is_video:
        return card
    # There is no copy, so the page draws the boxes over the original.
    original = Path(source.path).as_uri()
    boxes = [[round(value) for value in row[:4]] for row in findings.frames[0]]
    size = findings.width, findings.height
    return card | {"link": original, "preview": original, "size": size, "boxes": boxes}
