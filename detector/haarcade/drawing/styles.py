"""Drawing detections on an image, or hiding them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from haarcade.arrays import Floats, Pixels
from haarcade.detections import Detections
from haarcade.errors import UsageError

REDACTING_STYLES = ("blur", "pixelate", "mask")
STYLES = ("box", *REDACTING_STYLES)

# A box runs from forehead to chin. A square this many times larger, about the same centre,
# takes in hair, ears and the back of a turned head, whichever way up it is.
HEAD_SCALE = 1.9
# Counted across the head, not in pixels, so a face keeps about 3×3 values at any size.
CELLS_ACROSS_HEAD = 6

_GREEN = (80, 230, 60)
_BLACK = (0, 0, 0)


def draw(
    image: Pixels, detections: Detections, style: str, labels: Sequence[str] | None = None
) -> None:
    """Draw on a BGR image in place. `labels` holds a short text for each detection."""
    if style not in STYLES:
        raise UsageError(f"style must be one of {', '.join(STYLES)}, not {style!r}")
    for box, _, landmarks in detections:
        if style == "box":
            _outline(image, box, landmarks)
        else:
            _hide(image, box, style)
    if labels is not None:
        for box, label in zip(detections.boxes, labels, strict=True):
            _write_label(image, box, label)


def _line_width(image: Pixels, box: Floats) -> int:
    """Thick enough to see when a large photo fills a screen, yet thin beside a small face."""
    return max(1, round(min(max(*image.shape[:2], 1000) / 500, float(box[3]) / 16)))


def _outline(image: Pixels, box: Floats, landmarks: Floats | None) -> None:
    x, y, width, height = box.tolist()
    corners = (round(x), round(y)), (round(x + width), round(y + height))
    line = _line_width(image, box)
    cv2.rectangle(image, *corners, _BLACK, line + 2)  # An edge that shows on any background.
    cv2.rectangle(image, *corners, _GREEN, line)
    if landmarks is not None and height >= 40:
        for point in np.rint(landmarks).astype(int).tolist():
            cv2.circle(image, point, line, _GREEN, cv2.FILLED, cv2.LINE_AA)


def _write_label(image: Pixels, box: Floats, label: str) -> None:
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.25 * max(_line_width(image, box), 2)
    stroke = max(1, round(scale * 1.5))
    (width, height), descent = cv2.getTextSize(label, font, scale, stroke)
    left, bottom = max(round(float(box[0])), 0), max(round(float(box[1])), height + descent + 2)
    top = bottom - height - descent - 2
    cv2.rectangle(image, (left, top), (left + width + 4, bottom), _GREEN, cv2.FILLED)
    cv2.putText(
        image, label, (left + 2, bottom - descent), font, scale, _BLACK, stroke, cv2.LINE_AA
    )


def _hide(image: Pixels, box: Floats, style: str) -> None:
    x, y, width, height = box.tolist()
    side = HEAD_SCALE * max(width, height, 1)
    left, top = x + (width - side) / 2, y + (height - side) / 2
    head = image[
        max(math.floor(top), 0) : max(math.ceil(top + side), 0),
        max(math.floor(left), 0) : max(math.ceil(left + side), 0),
    ]
    if style == "mask" or head.size == 0:
        head[:] = 0
        return
    size = head.shape[1::-1]
    cells = [max(int(length * CELLS_ACROSS_HEAD / side), 1) for length in size]
    coarse = cv2.resize(head, cells, interpolation=cv2.INTER_AREA)
    if style == "pixelate":
        head[:] = cv2.resize(coarse, size, interpolation=cv2.INTER_NEAREST_EXACT)
    else:
        # Made from the cells alone, so unlike a plain Gaussian it has no detail to recover.
        smooth = cv2.GaussianBlur(cv2.resize(coarse, None, fx=8, fy=8), (0, 0), 4)
        head[:] = cv2.resize(smooth, size)
