"""What a redaction keeps out of its output folder, in the user's own state folder instead."""

import json
from contextlib import suppress
from pathlib import Path

from haarcade.annotation.ledger import Ledger
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import Roots
from haarcade.annotation.staging import digest_of
from haarcade.files import write_atomically


def private_folder(name: str) -> Path:
    from platformdirs import user_state_path  # Only a redaction needs it.

    folder = user_state_path("haarcade", appauthor=False) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def record_run(ledger: Ledger, settings: Settings, roots: Roots) -> None:
    """A redaction's ledger gets only a key to where the originals are."""
    if not settings.redacts:
        ledger.set_latest_run(settings, roots)
        return
    content = json.dumps(roots).encode()
    key = digest_of(content)
    with suppress(OSError):  # Reruns do without, and a review can be told the folder.
        write_atomically(private_folder("originals") / f"{key}.json", content)
    ledger.set_latest_run(settings, key)


def recall_roots(stored: Roots | str) -> Roots:
    """Return what `record_run` was given, or nothing if that was on another machine."""
    if not isinstance(stored, str):
        return stored
    try:
        return dict(json.loads((private_folder("originals") / f"{stored}.json").read_bytes()))
    except (OSError, ValueError):
        return {}
