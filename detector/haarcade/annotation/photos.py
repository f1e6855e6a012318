"""Annotating one photo, or each page of a TIFF."""

import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, TypeVar

from PIL import Image
from PIL.ExifTags import IFD, Base

from haarcade.annotation.candidates import sort_out
from haarcade.annotation.findings import Annotation, Findings, by_frame, check_frames, to_boxes
from haarcade.annotation.previews import preview_of
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import suffix_of
from haarcade.annotation.staging import Staged, finished
from haarcade.annotation.task import Task, chosen_for_crops, paint
from haarcade.arrays import Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.engine import Query, is_small
from haarcade.media.copies import Encoding, encoding_of, save_pages
from haarcade.media.formats import FORMAT_SUFFIXES, JPEG_FORMATS, format_named
from haarcade.media.images import decode, open_image, pages
from haarcade.media.metadata import read_exif
from haarcade.media.orientation import stored_orientation, upright_size

# A JPEG is decoded up to eight times smaller, while the smallest face keeps this many pixels.
SMALLEST_DECODED_FACE = 24
# Threads wait rather than hold more than this between them. One photo may always go ahead.
PIXELS_AT_ONCE = 150_000_000

Result = TypeVar("Result")
Pausing = Generator[tuple[Pixels, Query], Detections, Result]
"""Work that may pause once, to have a small picture searched together with others."""

_room = threading.Condition()
_pixels_held = 0


class Page(NamedTuple):
    pixels: Pixels
    encoding: Encoding


def annotate_photo(task: Task) -> Pausing[list[Staged]]:
    """Fill in the task's entry, and return its pictures."""
    entry, decoded = task.entry, None
    with ExitStack() as held:
        with open_image(entry.path) as image:
            if not is_small(image.size):  # A paused photo must keep no other waiting.
                held.enter_context(_holding(image.width * image.height))
            if task.model or entry.findings is None:
                entry.taken = date_taken(image)
                entry.findings, decoded = yield from _search_pages(task, image)
        check_frames(entry.boxes, entry.findings)
        preview = preview_of(entry, task.settings)
        if not (task.draws or preview):
            return []
        remaining = read_pages(entry.path, task.settings) if decoded is None else iter([decoded])
        first = next(remaining)
        staged = [task.stage_preview(*preview, first.pixels)] if preview else []
        if task.draws:
            stage = _stage_crops if task.settings.style.name == "crop" else _stage_copy
            staged += stage(task, first, remaining)
        return staged


def date_taken(image: Image.Image) -> str:
    exif = read_exif(image)
    date = exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal) if IFD.Exif in exif else None
    return ascii(date) if date else ""


def read_pages(path: str, settings: Settings) -> Iterator[Page]:
    with open_image(path) as image:
        for page in pages(image):
            encoding = _encoding(page, path, settings)
            yield Page(decode(page, colour=True).pixels, encoding)


def _encoding(page: Image.Image, path: str, settings: Settings) -> Encoding:
    style = settings.style
    kind = format_named(style.crop_format) if style.crop_format else None
    return encoding_of(page, Path(path), credits=style.credits, format=kind)


def _search_pages(task: Task, image: Image.Image) -> Pausing[tuple[Findings, Page | None]]:
    """Also return a single page as it was decoded, if that will do for its copy."""
    search, detector = task.settings.search, task.model
    orientation, is_jpeg = stored_orientation(image), image.format in JPEG_FORMATS
    # A JPEG's further pictures are previews and gain maps, which nobody misses.
    is_animated = not is_jpeg and image.format != "TIFF" and getattr(image, "is_animated", False)
    sizes: list[tuple[int, int]] = []
    boxes: list[Annotation] = []
    near_misses: list[Annotation] = []
    decoded = None
    for number, page in enumerate(pages(image)):
        sizes.append(size := upright_size(page))
        if not isinstance(detector, Detector):
            continue
        if number:
            task.staging.check_running()
        encoding = _encoding(page, task.entry.path, task.settings) if task.draws else None
        # A JPEG's own grey differs from its colours', and boxes must not depend on copying.
        colour = detector.uses_colour or (task.draws and not is_jpeg)
        allowed = search.min_size / SMALLEST_DECODED_FACE
        pixels, reduction = decode(page, colour=colour, reduction=allowed)
        neighbours = min(task.neighbours, max(PIXELS_AT_ONCE // (size[0] * size[1]), 1))
        asked = pixels, task.query(max(task.threads // neighbours, 1), reduction)
        seen = (yield asked) if is_small(size) and not number else task.find([asked])[0]
        candidates = to_boxes(seen.resized(size) if reduction > 1 else seen, number)
        found, near = sort_out(candidates, size, search.threshold, search.heeds_crowds)
        boxes += found
        near_misses += near
        is_whole = colour and reduction == 1 and number == 0
        decoded = Page(pixels, encoding) if encoding and is_whole else None
    findings = Findings(
        *sizes[0],
        orientation,
        "JPEG" if is_jpeg else str(image.format),
        boxes,
        near_misses,
        frames=len(sizes),
        later_sizes=sizes[1:],
        note="only the first frame was used" if is_animated else "",
        threshold=search.threshold,
    )
    return findings, decoded


def _stage_copy(task: Task, first: Page, remaining: Iterator[Page]) -> list[Staged]:
    entry, boxes = task.entry, by_frame(task.entry.boxes)

    def painted(page: Page, number: int) -> Page:
        paint(page.pixels, boxes[number], task.settings)
        return page

    if entry.findings and entry.findings.frames == 1:
        return [task.stage_picture(entry.copy, *painted(first, 0))]
    file = task.staging.new_file()
    save_pages(map(painted, chain([first], remaining), count()), file)
    return [finished(entry.copy, file)]


def _stage_crops(task: Task, first: Page, remaining: Iterator[Page]) -> list[Staged]:
    entry, staged = task.entry, list[Staged]()
    boxes = by_frame(chosen_for_crops(entry.boxes, task.settings))
    suffixes = FORMAT_SUFFIXES[first.encoding.format]
    suffix = suffix_of(entry.copy) if suffix_of(entry.copy) in suffixes else suffixes[0]
    for number, (pixels, encoding) in enumerate(chain([first], remaining)):
        for box in boxes[number]:
            name = f"{entry.stem}-{len(staged) + 1}{suffix}"
            staged.append(task.stage_picture(name, task.crop(pixels, box), encoding))
    return staged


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
