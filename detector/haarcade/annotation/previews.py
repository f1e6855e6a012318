"""Which picture the gallery shows for a file, and which files need a preview made."""

from collections import Counter
from typing import NamedTuple

from haarcade.annotation.findings import Entry, Findings
from haarcade.annotation.ledger import fold
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import PREVIEW_FOLDER
from haarcade.annotation.staging import digest_of

SMALL_SIDE, LARGE_SIDE = 400, 1600
# A copy no larger than this serves the gallery's grid as it is.
OWN_PREVIEW_SIDE = 1024
_BROWSER_FORMATS = "JPEG", "PNG", "GIF", "BMP", "WEBP", "AVIF"


class Preview(NamedTuple):
    name: str
    side: int


def shows_copy(findings: Findings, settings: Settings) -> bool:
    copies = settings.images and settings.style.name != "crop"
    return copies and findings.format in _BROWSER_FORMATS


def shows_original(findings: Findings, settings: Settings) -> bool:
    """Browsers agree on obeying the orientation of JPEGs alone."""
    turned_alike = findings.format == "JPEG" or findings.orientation == 1
    viewable = findings.format in _BROWSER_FORMATS and turned_alike
    return viewable and not (settings.images or settings.redacts)


def preview_of(entry: Entry, settings: Settings) -> Preview | None:
    """A redaction has none: a face painted out of the copy later would live on in it."""
    findings = entry.findings
    if findings is None or settings.redacts or shows_original(findings, settings):
        return None
    side = LARGE_SIDE
    if shows_copy(findings, settings):
        if max(findings.width, findings.height) <= OWN_PREVIEW_SIDE:
            return None
        side = SMALL_SIDE
    key = digest_of(fold(entry.copy))
    return Preview(f"{PREVIEW_FOLDER}/{key[:2]}/{key[2:]}-{side}.jpg", side)


def shown_frame(findings: Findings) -> int:
    """A video's fullest frame, and a TIFF's first page."""
    if not findings.times:
        return 0
    counts = Counter(box.frame for box in findings.boxes if not box.faint)
    return max(counts, key=counts.__getitem__, default=0)
