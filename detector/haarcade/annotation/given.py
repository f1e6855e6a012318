"""Taking the boxes of a label file as corrections."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from haarcade.annotation.findings import Annotation, Entry, by_frame
from haarcade.annotation.folder import OutputFolder
from haarcade.annotation.outputs import CSV_TABLE, with_classes
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import suffix_of
from haarcade.annotation.tracks import number_tracks
from haarcade.detections import UNNAMED
from haarcade.labels import Box, Picture
from haarcade.labels.checks import check_boxes
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.reading import existing, find_labels

# Formats round a box by up to this many pixels at each edge, which is no correction.
ROUNDING = 1.0
# For joining boxes into tracks before a video's own times are known.
_USUAL_RATE = 25


class Given(NamedTuple):
    """Numbers of entries."""

    unsearched: set[int]
    corrected: set[int]


def take_boxes(labels: Path, folder: OutputFolder, settings: Settings) -> Given:
    """A picture that the labels do not name keeps its boxes; a redaction searches it as usual."""
    ledger, given = folder.ledger, Given(set(), set())
    (named, is_whole), unnamed, cleared = _read(labels, folder), [], []
    if is_whole and labels.resolve() == folder.root / CSV_TABLE:
        for (number,) in ledger.all("SELECT number FROM files WHERE in_table AND listed"):
            if number not in named:  # Its rows have been deleted.
                named[number] = []
                cleared.append(ledger.entry(number).name)
    for entry in ledger.entries():
        if entry.number in named or not settings.redacts:
            given.unsearched.add(entry.number)
        if entry.number not in named:
            unnamed.append(entry.name)
        elif not entry.error and _correct(entry, named[entry.number], settings):
            given.corrected.add(entry.number)
            folder.store_correction(entry)
    fate = "were searched as usual" if settings.redacts else "keep the boxes they had, if any"
    for names, what in (unnamed, fate), (cleared, "now have no boxes"):
        if names:
            folder.notes.append(
                f"Files that {labels.name} does not name {what}: {len(names):,}, such as {names[0]}"
            )
    return given


def adopt_edited_labels(folder: OutputFolder, settings: Settings) -> None:
    """Take edits to the folder's own YOLO and VOC files as corrections of uncorrected photos."""
    edited = defaultdict(list)
    for stored, owner, basis in folder.ledger.all(
        "SELECT DISTINCT written.name, owner, basis FROM written JOIN files ON owner = number "
        "WHERE kind IN ('yolo', 'voc') AND listed"
    ):
        if folder.is_edited(name := os.fsdecode(stored)):
            edited[suffix_of(name)].append((owner, basis))
    for suffix, files in edited.items():
        try:
            named, _ = _read(folder.root / f"*{suffix}", folder)
        except DatasetError as error:
            folder.notes.append(f"The edited labels cannot be read: {error}")
            continue
        for owner, basis in files:
            entry = folder.ledger.entry(owner)
            is_same_photo = entry.findings and basis in ("", entry.digest)
            applies = owner in named and is_same_photo and entry.correction is None
            if applies and _correct(entry, named[owner], settings):
                folder.store_correction(entry)
                settings = with_classes(settings, [entry])
    folder.ledger.change_settings(settings)


def _read(labels: Path, folder: OutputFolder) -> tuple[dict[int, list[Picture]], bool]:
    """Return each entry's labels, and whether they account for all that the file holds.

    The pictures are sought where the labels put them, and then among the inputs.
    """
    numbers = {str(folder.root / entry.copy): entry.number for entry in folder.ledger.entries()}
    numbers |= {os.path.realpath(entry.path): entry.number for entry in folder.ledger.entries()}
    path, failure = existing(labels), ""
    for images in None, *folder.ledger.roots.values():
        problems, named = Problems(), defaultdict(list)
        if (found := find_labels(path, images, problems)) is None:
            raise DatasetError(f"{path}: holds no labels in a format that Haarcade reads")
        check_boxes(found.pictures, problems)
        # One with no `where` is merely a photo that has no label file.
        for picture in (picture for picture in found.pictures if picture.where):
            named[numbers.get(os.path.realpath(picture.path), 0)].append(picture)
        others = named.pop(0, [])
        if others and not named:
            problems.add(path, f"labels none of the inputs, but pictures such as {others[0].path}")
        try:
            problems.raise_any()
        except DatasetError as error:
            failure = failure or str(error)
            continue
        folder.notes += problems.notes
        return dict(named), not (others or problems.notes)
    raise DatasetError(failure)


def _correct(entry: Entry, pictures: Sequence[Picture], settings: Settings) -> bool:
    """Give the entry these boxes, and return whether that changed anything."""
    present = entry.boxes if entry.findings else ()
    known = by_frame(box for box in present if not box.faint)
    boxes = [
        _annotation(box, picture.frame or 0, known[picture.frame or 0], settings)
        for picture in pictures
        for box in picture.boxes
    ]
    if entry.is_video:
        loose = [box for box in boxes if not box.track]
        boxes = [box for box in boxes if box.track]
        tracks = {box.track for box in boxes}
        boxes += [box for box in present if box.faint and box.track in tracks]
        clock = [frame / _USUAL_RATE for frame in range(max([0, *by_frame(loose)]) + 1)]
        last = max([0, *tracks, *(box.track for box in present)])
        boxes += [box._replace(track=last + box.track) for box in number_tracks(loose, clock)]
    elif pictures and not any(picture.frame for picture in pictures):
        # Most formats know one page of a TIFF, or put all of its boxes on the first.
        later = [box for box in present if box.frame]
        moved = {box[:4] for box in later} - {box[:4] for box in known[0]}
        boxes = [box for box in boxes if box[:4] not in moved] + later
    if entry.findings and sorted(box[:5] + box[7:] for box in boxes) == sorted(
        box[:5] + box[7:] for box in present
    ):
        return False
    entry.correct(sorted(boxes, key=lambda box: box.frame))
    return True


def _annotation(
    box: Box, frame: int, known: Sequence[Annotation], settings: Settings
) -> Annotation:
    """A box that was there already keeps what its label format cannot hold."""
    for old in known:
        apart = (abs(new - was) for new, was in zip(_edges(box), _edges(old), strict=True))
        if max(apart) < ROUNDING:
            return old._replace(label=box.label or old.label)
    only_class = settings.class_names[0] if len(settings.class_names) == 1 else UNNAMED
    x, y, width, height = (round(value, 2) for value in box.xywh)
    score = 1 if box.score is None else box.score
    # Its landmarks are left out: they seldom move along when a person edits the box.
    return Annotation(
        x, y, width, height, box.label or only_class, score, (), frame, box.track or 0
    )


def _edges(box: Box | Annotation) -> tuple[float, float, float, float]:
    return box.x, box.y, box.x + box.width, box.y + box.height
