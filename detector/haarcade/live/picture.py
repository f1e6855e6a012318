"""Drawing a frame: detections, the heat map, and the text over them."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.drawing.styles import REDACTING_STYLES, apply_style
from haarcade.tracking.tracker import Frame

# Smaller pictures are enlarged for the window, or the text would not fit.
NARROWEST_VIEW = 480


def picture(frame: Frame, style: str, heat: Floats | None = None, mirror: bool = False) -> Pixels:
    """A drawn copy of the frame. Mirroring comes before drawing, so that numbers read properly."""
    image = cast(Pixels, cv2.flip(frame.image, 1)) if mirror else frame.image.copy()
    redacting = style in REDACTING_STYLES
    found = frame.to_hide if redacting else frame.detections
    if mirror:
        found = found.transformed([[-1, 0, image.shape[1]], [0, 1, 0]])
    if redacting:
        apply_style(image, found, style)
    if heat is not None:
        depth = cv2.convertScaleAbs(heat[:, ::-1] if mirror else heat, alpha=255)
        cv2.addWeighted(image, 0.35, cv2.applyColorMap(depth, cv2.COLORMAP_INFERNO), 0.65, 0, image)
    if not redacting:
        apply_style(image, found, style, [f"#{number}" for number in frame.ids])
    return image


def with_text(image: Pixels, lines: Sequence[str]) -> Pixels:
    """A copy of the picture with lines of text at its top left."""
    zoom = NARROWEST_VIEW / image.shape[1]
    image = cast(Pixels, cv2.resize(image, None, fx=zoom, fy=zoom)) if zoom > 1 else image.copy()
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(0.42, image.shape[1] / 2000)
    stroke, pitch = round(scale * 2), round(scale * 44)
    for row, line in enumerate(lines):
        (width, _), _ = cv2.getTextSize(line, font, scale, stroke)
        backing = image[row * pitch : (row + 1) * pitch, : width + pitch]
        np.right_shift(backing, 2, out=backing)
        origin = pitch // 2, round((row + 0.72) * pitch)
        cv2.putText(image, line, origin, font, scale, (255, 255, 255), stroke, cv2.LINE_AA)
    return image
