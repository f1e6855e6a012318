"""The styles that the commands offer: boxes, or any of the covers."""

from collections.abc import Sequence

from haarcade.arrays import Pixels
from haarcade.checks import check_choice
from haarcade.detections import Detections
from haarcade.drawing.covers import COVERS, MARGIN, redact_in_place
from haarcade.drawing.outlines import draw_in_place

REDACTING_STYLES = tuple(COVERS)
STYLES = ("box", *REDACTING_STYLES)


def apply_style(
    pixels: Pixels,
    found: Detections,
    style: str,
    captions: Sequence[str] | None = None,
    margin: float = MARGIN,
) -> None:
    """Draw on BGR pixels in place. Boxes take the captions, and covers the margin."""
    check_choice("style", style, STYLES)
    if style in COVERS:
        redact_in_place(pixels, found, style, margin)
    else:
        draw_in_place(pixels, found, captions)
