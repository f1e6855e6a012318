"""Drawing boxes, landmarks and captions."""

from collections.abc import Sequence, Sized
from typing import cast

import cv2
import numpy as np
from anyascii import anyascii

from haarcade.arrays import ChannelOrder, Pixels
from haarcade.checks import require
from haarcade.detections import Detections
from haarcade.drawing.canvas import canvas_for
from haarcade.media.images import ImageInput

Colour = tuple[int, int, int, int]

# Blue, green, red. All are light enough to carry black text.
CLASS_COLOURS = (
    (80, 230, 60),
    (255, 190, 60),
    (40, 170, 255),
    (230, 120, 255),
    (60, 240, 250),
    (110, 110, 255),
    (230, 240, 90),
    (255, 150, 170),
    (255, 255, 255),
    (150, 170, 0),
    (130, 170, 200),
    (170, 170, 170),
)
LEAST_HEIGHT_FOR_LANDMARKS = 40

_BLACK = 0, 0, 0, 255


def draw(
    image: ImageInput,
    found: Detections,
    *,
    captions: Sequence[str] | None = None,
    channels: ChannelOrder = "bgr",
    in_place: bool = False,
) -> Pixels:
    """Return a copy of the image, in colour, with boxes and landmarks.

    Where there are several classes, each has a colour and boxes carry their class's name.
    `captions` adds a short text for each box. `in_place` draws on the array itself.
    """
    pixels = canvas_for(image, found, channels, in_place)
    if captions is not None:
        listed = isinstance(captions, Sized) and not isinstance(captions, str)
        require("captions", captions, listed and len(captions) == len(found), "one for each box")
    if pixels.shape[2:] in ((), (1,)):
        require("in_place", in_place, not in_place, "False for a grey image")
        pixels = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
    draw_in_place(pixels, found, captions, channels)
    return pixels


def draw_in_place(
    pixels: Pixels,
    found: Detections,
    captions: Sequence[str] | None = None,
    channels: ChannelOrder = "bgr",
) -> None:
    labels = found.labels.tolist()
    captions = [""] * len(labels) if captions is None else captions
    classes = list(dict.fromkeys([*found.class_names, *sorted(set(labels))]))
    colours = {name: _colour(number, channels) for number, name in enumerate(classes)}
    boxes = np.rint(found.boxes).astype(int).tolist()
    # Thick enough to see when a large photo fills a screen, yet thin beside a small face.
    thickest = max(*pixels.shape[:2], 1000) / 500
    lines = [max(1, round(min(thickest, box[3] / 16))) for box in boxes]
    for row, (box, label, line) in enumerate(zip(boxes, labels, lines, strict=True)):
        _frame(pixels, box, line + 1, 1, _BLACK)  # An edge that shows on any background.
        _frame(pixels, box, line, 0, colours[label])
        if found.landmarks is not None and box[3] >= LEAST_HEIGHT_FOR_LANDMARKS:
            for x, y in found.landmarks[row].tolist():
                cv2.circle(pixels, (int(x), int(y)), line, colours[label], cv2.FILLED)
    for box, label, line, caption in zip(boxes, labels, lines, captions, strict=True):
        if text := f"{label if len(classes) > 1 else ''} {caption}".strip():
            _write(pixels, box, text, line, colours[label])


def _colour(number: int, channels: ChannelOrder) -> Colour:
    blue, green, red = CLASS_COLOURS[number % len(CLASS_COLOURS)]
    return (red, green, blue, 255) if channels == "rgb" else (blue, green, red, 255)


def _frame(pixels: Pixels, box: list[int], outside: int, inside: int, colour: Colour) -> None:
    """Four filled bars, which OpenCV draws far sooner than one thick rectangle."""
    x, y, width, height = box
    left, top, line = x - outside, y - outside, outside + inside
    wide, high = width + 2 * outside, height + 2 * outside
    for bar in (
        (left, top, wide, line),
        (left, y + height - inside, wide, line),
        (left, top, line, high),
        (x + width - inside, top, line, high),
    ):
        cv2.rectangle(pixels, bar, colour, cv2.FILLED)


def _write(pixels: Pixels, box: list[int], text: str, line: int, colour: Colour) -> None:
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.25 * max(line, 2)
    text = anyascii(text)  # The font has no other letters.
    stroke = max(1, round(scale * 1.5))
    (width, height), descent = cv2.getTextSize(text, font, scale, stroke)
    left = max(min(box[0] - line, pixels.shape[1] - width - 4), 0)
    bottom = max(box[1] - 1, height + descent + 2)
    top = bottom - height - descent - 2
    cv2.rectangle(pixels, (left, top), (left + width + 4, bottom), colour, cv2.FILLED)
    cv2.putText(
        pixels, text, (left + 2, bottom - descent), font, scale, _BLACK, stroke, cv2.LINE_AA
    )
