"""Keeping a folder of redacted copies fit to be shared whole, whatever commands came before."""

import os
from collections import deque
from pathlib import Path

from haarcade.annotation.findings import Entry
from haarcade.annotation.folder import (
    LEDGER,
    PICTURE,
    PREVIEW,
    SHELF,
    SIDECAR,
    STATE_FOLDER,
    OutputFolder,
)
from haarcade.annotation.gallery import read_header
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import is_media
from haarcade.annotation.staging import digest_of_file
from haarcade.errors import HaarcadeError, UsageError
from haarcade.files import walk_files
from haarcade.media.images import read_image

MARK = f"{STATE_FOLDER}/redacted"
"""Present in a folder from before its first redacted copy."""
# These name no original, and a person may have corrected them.
_HARMLESS_KINDS = "yolo", "classes.txt", SIDECAR


def check_not_redacted(output: Path) -> None:
    """Refuse to write bare pictures, or the originals' paths, in or under a redacted folder."""
    root = output.resolve()
    for folder in root, *root.parents:
        # The gallery tells where the mark is missing: in the first release's folders, and where
        # someone has deleted the hidden folder.
        if os.path.lexists(folder / MARK) or (read_header(folder) or {}).get("redacts"):
            raise UsageError(
                f"{folder} holds a redaction; give --style blur, pixelate or mask again, "
                "or choose an output folder outside it"
            )


def clear_for_redaction(folder: OutputFolder, settings: Settings) -> None:
    """Remove all that is not redacted with these settings, or refuse before removing anything."""
    _check_strangers(folder)
    ledger, outdated = folder.ledger, []
    for stored, owner in ledger.all(
        "SELECT DISTINCT name, owner FROM written WHERE kind = ? AND basis != ? ORDER BY owner",
        *(PICTURE, settings.picture_key),
    ):
        outdated.append(name := os.fsdecode(stored))
        if folder.has(name) and (obstacle := _obstacle(folder, name, owner)):
            state = "was redacted differently" if folder.basis(name) else "is an unredacted picture"
            raise UsageError(
                f"{folder.root / name} {state} from an earlier run, and {obstacle}; "
                "move it out of the folder, or redact into another one"
            )
    earlier = ledger.latest_run()
    named_originals = not (earlier and earlier[0].redacts and folder.has(MARK))
    for stored, kind in ledger.all("SELECT DISTINCT name, kind FROM written"):
        if kind == PREVIEW or (named_originals and kind not in (PICTURE, *_HARMLESS_KINDS)):
            outdated.append(os.fsdecode(stored))
    for name in outdated:
        if folder.is_edited(name):
            folder.set_aside(name, privately=True)
        folder.remove(name)
    if folder.has(SHELF):
        folder.set_aside(SHELF, privately=True)


def mark_redacted(folder: OutputFolder, settings: Settings) -> None:
    if not folder.has(MARK):
        folder.ledger.erase_deleted()  # An earlier run's roots.
        if settings.images:
            (folder.root / MARK).touch()


def _check_strangers(folder: OutputFolder) -> None:
    """Refuse a folder that holds originals or another run's output, and name other pictures."""
    strangers, parents = [], {folder.root}
    for path, name in walk_files(folder.root):
        if (parent := Path(path).parent) not in parents:
            parents.add(parent)
            if (parent / LEDGER).exists() and not (parent / MARK).exists():
                raise UsageError(
                    f"{parent} holds unredacted output of another run; redact into another folder"
                )
        if not folder.digests(name) and is_media(path):
            strangers.append(name)
    if strangers:
        folder.notes.append(
            f"Check before sharing: the output folder held {len(strangers):,} pictures that "
            f"Haarcade has no record of, such as {strangers[0]}"
        )


def _obstacle(folder: OutputFolder, name: str, owner: int) -> str:
    """Say why removing this picture would lose something, if it would."""
    if not folder.is_free(name):
        return "it has been edited"
    entries = folder.ledger.select("WHERE number = ? AND listed", owner)
    if not entries or entries[0].error:
        return "its original is not among the inputs"
    return "" if _is_readable(entries[0]) else "its original is damaged"


def _is_readable(entry: Entry) -> bool:
    try:
        if digest_of_file(Path(entry.path)) == entry.digest:
            return True
        if entry.is_video:
            from haarcade.annotation.videos import read_frames  # PyAV is slow to import.

            deque(read_frames(entry.path, colour=False), maxlen=0)
        else:
            read_image(entry.path)
    except (HaarcadeError, OSError):
        return False
    return True
