"""Looking through what `annotate` wrote, and correcting it."""

import math
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from haarcade.annotation.findings import Annotation, Entry, Findings
from haarcade.annotation.folder import LEDGER, OutputFolder, open_folder
from haarcade.annotation.following import follow
from haarcade.annotation.given import adopt_edited_labels
from haarcade.annotation.outputs import Outputs, with_classes
from haarcade.annotation.photos import read_pages
from haarcade.annotation.private import recall_roots
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import Roots
from haarcade.annotation.staging import Staging, digest_of_file
from haarcade.annotation.task import Task, paint
from haarcade.annotation.videos import drawn_boxes, read_frame
from haarcade.annotation.worker import attempt
from haarcade.arrays import Pixels
from haarcade.checks import check_whole, require
from haarcade.errors import HaarcadeError, UsageError

LONGEST_LABEL = 200
# In multiples of the picture's longer side.
LARGEST_BOX = 10


class StaleRevisionError(HaarcadeError):
    """Someone else has changed the file's boxes since they were read."""


class AnnotatedFolder:
    """An output folder of `annotate`. Threads may share one, and it holds no lock between calls.

    `originals` is the inputs' folder, if that has moved. Files are known by their `number`.
    """

    def __init__(
        self, path: str | os.PathLike[str], originals: str | os.PathLike[str] | None = None
    ) -> None:
        self.path = Path(path).resolve()
        self._roots: Roots = {} if originals is None else {"": str(Path(originals).absolute())}
        self._lock = threading.Lock()
        self.notes: list[str] = []
        """For the user, such as where an edited file was moved. It grows with later calls."""
        with self._opened() as (folder, settings):
            if not settings.redacts:
                adopt_edited_labels(folder, settings)

    @property
    def settings(self) -> Settings:
        """The latest run's."""
        with self._opened() as (_, settings):
            return settings

    def __len__(self) -> int:
        with self._opened() as (folder, _):
            return int(folder.ledger.one("SELECT count(*) FROM files WHERE listed")[0])

    def by_risk(self, start: int = 0, count: int = 100) -> list[Entry]:
        """Return a page of the latest run's files, the riskiest first. Saving reorders them."""
        check_whole("start", start, 0, 2**31)
        check_whole("count", count, 0, 2**31)
        with self._opened() as (folder, _):
            return folder.ledger.by_risk(start, count)

    def entry(self, number: int) -> Entry:
        with self._opened() as (folder, _):
            return folder.ledger.entry(number)

    def pixels(self, number: int, frame: int = 0, *, styled: bool = False) -> Pixels:
        """Return the upright original in BGR or, if `styled`, as its copy shows it."""
        entry, settings = self.entry(number), self.settings
        findings = _findings_of(entry)
        check_whole("frame", frame, 0, findings.frames - 1)
        if entry.is_video:
            pixels = read_frame(entry.path, findings.times[frame])
        else:
            pixels = next(islice(read_pages(entry.path, settings), frame, None)).pixels
        if styled and entry.is_video:
            paint(pixels, drawn_boxes(entry, findings, settings).get(frame, ()), settings)
        elif styled:
            paint(pixels, [box for box in entry.boxes if box.frame == frame], settings)
        return pixels

    def save(
        self, number: int, revision: int, boxes: Iterable[Annotation], *, rewrite: bool = True
    ) -> Entry:
        """Make `boxes` all of the file's boxes, if its revision is still `revision`.

        With `rewrite=False` they are only stored, which is quick; call `rewrite` soon after.
        """
        with self._opened() as (folder, settings):
            entry = _at_revision(folder.ledger.entry(number), revision)
            findings = _findings_of(entry)
            entry.correct([_checked(box, findings, settings) for box in boxes])
            folder.store_correction(entry)
            folder.ledger.change_settings(with_classes(settings, [entry]))
        return self.rewrite(number) if rewrite else entry

    def keep_track(
        self, number: int, revision: int, track: int, visible: bool = True, *, rewrite: bool = True
    ) -> Entry:
        """Have a redaction leave a whole track visible, or cover it again."""
        boxes = [
            box._replace(visible=visible) if box.track == track else box
            for box in self.entry(number).boxes
        ]
        return self.save(number, revision, boxes, rewrite=rewrite)

    def delete_track(
        self, number: int, revision: int, track: int, *, rewrite: bool = True
    ) -> Entry:
        boxes = [box for box in self.entry(number).boxes if box.track != track]
        return self.save(number, revision, boxes, rewrite=rewrite)

    def add_track(
        self, number: int, revision: int, box: Annotation, *, rewrite: bool = True
    ) -> Entry:
        """Follow a box from its frame of a video both ways, as a track with the next number."""
        entry = _at_revision(self.entry(number), revision)
        findings = _findings_of(entry)
        require("the file", entry.name, entry.is_video, "a video")
        track = 1 + max((each.track for each in (*entry.boxes, *entry.found)), default=0)
        box = _checked(box._replace(track=track, faint=False), findings, self.settings)
        boxes = [*entry.boxes, *follow(entry.path, findings, box)]
        return self.save(number, revision, boxes, rewrite=rewrite)

    def rewrite(self, number: int, *, tables: bool = True) -> Entry:
        """Write the file's copy and labels from its saved boxes, and then the tables."""
        entry, settings = self.entry(number), self.settings
        _findings_of(entry)
        _check_unchanged(entry)
        if not entry.is_corrected and entry.search_key != settings.search_key:
            raise HaarcadeError(f"{entry.name}: its boxes are an earlier run's; annotate it again")
        entry.error, staging = "", Staging(self.path / Path(LEDGER).parent)
        with staging.opened():
            # A video takes long, so other calls go on meanwhile.
            entry, staged = attempt(Task(entry, settings, staging, None, settings.images))
            if entry.error:
                raise HaarcadeError(f"{entry.path}: {entry.error}")
            with self._opened() as (folder, now):
                latest = folder.ledger.entry(number)
                if (latest.revision, now.picture_key) != (entry.revision, settings.picture_key):
                    return latest  # Whoever changed it writes it.
                outputs = Outputs(folder, now, staging)
                outputs.put_pictures(entry, staged, settings.images)
                outputs.put_labels(entry, corrected=True)
                if tables:
                    outputs.put_tables()
        return entry

    def write_tables(self) -> None:
        """Write the tables and the gallery, after `rewrite` with `tables=False`."""
        with self._opened() as (folder, settings), (staging := Staging(folder.state)).opened():
            Outputs(folder, settings, staging).put_tables()

    @contextmanager
    def _opened(self) -> Iterator[tuple[OutputFolder, Settings]]:
        if not (self.path / LEDGER).is_file():
            raise UsageError(f"{self.path}: not an output folder of `haarcade annotate`")
        with self._lock, open_folder(self.path) as folder:
            if (run := folder.ledger.latest_run()) is None:
                raise UsageError(f"{self.path}: nothing has been annotated into this folder yet")
            settings, roots = run
            folder.ledger.roots = self._roots or recall_roots(roots)
            folder.notes = self.notes
            yield folder, settings


def _at_revision(entry: Entry, revision: int) -> Entry:
    if entry.revision != revision:
        raise StaleRevisionError(f"{entry.name}: changed elsewhere in the meantime; load it again")
    return entry


def _findings_of(entry: Entry) -> Findings:
    if entry.findings is None:
        raise HaarcadeError(f"{entry.name}: {entry.failure}")
    if not Path(entry.path).is_file():
        raise HaarcadeError(
            f"{entry.path or entry.name}: the original is not there; "
            "name the originals' folder, or annotate them into this folder again"
        )
    return entry.findings


def _check_unchanged(entry: Entry) -> None:
    """Old boxes on a new picture would leave its faces bare. The first release kept no digest."""
    path = Path(entry.path)
    if digest_of_file(path) != entry.digest if entry.digest else path.stat().st_size != entry.size:
        raise HaarcadeError(f"{path}: has changed since it was annotated; annotate it again")


def class_name(label: object) -> str:
    name = label.strip() if isinstance(label, str) else ""
    require("a class", label, 0 < len(name) <= LONGEST_LABEL and name.isprintable(), "a short name")
    return name


def _checked(box: Annotation, findings: Findings, settings: Settings) -> Annotation:
    """Return the box in plain values, which it may not be if it comes from a page or an array."""
    check_whole("a box's frame", box.frame, 0, findings.frames - 1)
    check_whole("a box's track", box.track, *((1, 2**31) if findings.times else (0, 0)))
    label = class_name(box.label)
    try:
        x, y, width, height, score, *points = map(float, (*box[:4], box.score, *box.landmarks))
    except (TypeError, ValueError):
        raise UsageError(f"a box must be made of numbers, not {box!r}") from None
    across, down = findings.size_of(box.frame)
    fits = all(0 < side <= LARGEST_BOX * max(across, down) for side in (width, height))
    inside = -width < x < across and -height < y < down
    require("a box", box[:4], fits and inside, "of some size, and at least partly in the picture")
    require("a box's score", score, 0 <= score <= 1, "from 0 to 1")
    whole = len(points) in (0, 2 * len(settings.landmark_names)) and all(map(math.isfinite, points))
    require("a box's landmarks", points, whole, "none, or an x and a y for each of the model's")
    marks = int(box.frame), int(box.track), bool(box.visible), bool(box.faint)
    return Annotation(x, y, width, height, label, score, points, *marks)
