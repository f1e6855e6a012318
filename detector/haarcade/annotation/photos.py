"""Annotating one photo."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from haarcade.annotation.findings import Findings, to_rows
from haarcade.annotation.search import search
from haarcade.annotation.sources import suffix_of
from haarcade.annotation.staging import Staged
from haarcade.annotation.task import Task
from haarcade.arrays import Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.drawing.crops import crop
from haarcade.drawing.styles import apply_style
from haarcade.media import images
from haarcade.media.copies import Encoding, encoding_of
from haarcade.media.formats import FORMAT_SUFFIXES, JPEG_FORMATS
from haarcade.media.orientation import stored_orientation, upright_size

# A JPEG is decoded up to eight times smaller, while the smallest face keeps this many pixels.
SMALLEST_DECODED_FACE = 24
# Threads wait rather than hold more than this between them. One photo may always go ahead.
PIXELS_AT_ONCE = 150_000_000
# A JPEG no larger than this serves the gallery as it is.
OWN_PREVIEW_SIDE = 800

_room = threading.Condition()
_pixels_held = 0


def annotate_photo(task: Task, detector: Detector) -> tuple[Findings, list[Staged]]:
    path, settings = Path(task.source.path), task.settings
    with ExitStack() as held:
        with images.open_image(path) as image:
            held.enter_context(_holding(image.width * image.height))
            orientation = stored_orientation(image)
            size = upright_size(image)
            # A JPEG's further pictures are previews and gain maps, which nobody misses.
            is_jpeg = image.format in JPEG_FORMATS
            has_more = not is_jpeg and getattr(image, "is_animated", False)
            encoding = encoding_of(image, path) if settings.images else None
            # Searching the same pixels whether or not a copy is made gives the same boxes.
            allowed = max(int(settings.min_size / SMALLEST_DECODED_FACE), 1)
            colour = settings.images and not is_jpeg
            pixels, reduction = images.decode(image, colour=colour, reduction=allowed)
            image.close()
        neighbours = min(task.neighbours, max(PIXELS_AT_ONCE // (size[0] * size[1]), 1))
        min_size, threads = settings.min_size / reduction, max(task.threads // neighbours, 1)
        candidates = search(task, detector, images.to_grey(pixels), min_size, threads)
        if reduction > 1:
            candidates = candidates.resized(size)
        found = candidates[candidates.scores >= settings.threshold]
        doubtful = any(map(settings.is_doubtful, candidates.scores.tolist()))
        note = "only the first frame or page was used" if has_more else ""
        findings = Findings(*size, orientation, [to_rows(found)], None, doubtful or has_more, note)
        if encoding is None:
            return findings, []
        if is_jpeg:
            del pixels
            pixels = images.read_image(path)
        return findings, _stage_pictures(task, pixels, found, encoding)


def _stage_pictures(
    task: Task, pixels: Pixels, found: Detections, encoding: Encoding
) -> list[Staged]:
    """Return the copy or the crops. The last picture is the one for the gallery."""
    if task.settings.style == "crop":
        suffixes = FORMAT_SUFFIXES[encoding.format]
        suffix = suffix_of(task.name) if suffix_of(task.name) in suffixes else suffixes[0]
        staged = [
            task.stage_picture(f"{task.stem}-{number}{suffix}", picture, encoding)
            for number, picture in enumerate(crop(pixels, found), 1)
        ]
        apply_style(pixels, found, "box")
    else:
        apply_style(pixels, found, task.settings.style)
        staged = [task.stage_picture(task.name, pixels, encoding)]
        if encoding.format == "JPEG" and max(pixels.shape) <= OWN_PREVIEW_SIDE:
            return staged
    return [*staged, task.stage_preview(pixels)]


@contextmanager
def _holding(pixels: int) -> Iterator[None]:
    global _pixels_held
    with _room:
        _room.wait_for(lambda: not _pixels_held or _pixels_held + pixels <= PIXELS_AT_ONCE)
        _pixels_held += pixels
    try:
        yield
    finally:
        with _room:
            _pixels_held -= pixels
            _room.notify_all()
