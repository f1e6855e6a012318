"""Putting a file's pictures and labels in place, and the tables that cover the whole run."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO

from haarcade.annotation.findings import Annotation, Entry, by_frame
from haarcade.annotation.flags import flags_of, review_line
from haarcade.annotation.folder import PICTURE, PREVIEW, SIDECAR, WHOLE_RUN, OutputFolder
from haarcade.annotation.gallery import GALLERY, read_header, write_gallery
from haarcade.annotation.previews import preview_of
from haarcade.annotation.settings import Settings
from haarcade.annotation.staging import Staged, Staging, digest_of, finished
from haarcade.errors import HaarcadeError
from haarcade.labels import WRITTEN_FORMATS, Box, LabelSet, Picture, Sidecar
from haarcade.labels.records import NO_POINTS, named_points

REVIEW_LIST, CSV_TABLE = "review.txt", "detections.csv"


class Outputs:
    def __init__(self, folder: OutputFolder, settings: Settings, staging: Staging) -> None:
        self.folder, self.settings, self.staging = folder, settings, staging
        self._formats = {name: WRITTEN_FORMATS[name] for name in settings.formats}
        labels = LabelSet(self._all_pictures, settings.class_names, settings.landmark_names)
        self._tables: dict[str, Callable[[TextIO], None]] = {
            name: partial(_write_labels, write, labels)
            for format in self._formats.values()
            for name, write in format.tables.items()
        }
        self._tables[GALLERY] = lambda file: write_gallery(file, folder.ledger.entries(), settings)
        if settings.redacts:
            self._tables[REVIEW_LIST] = self._write_review_list

    def picture_key(self, entry: Entry) -> str:
        return ascii((self.settings.picture_key, entry.revision, entry.copy, entry.short_stem))

    def has_pictures(self, entry: Entry) -> bool:
        is_current = entry.picture_key == self.picture_key(entry)
        return is_current and all(map(self.folder.has, entry.pictures))

    def has_preview(self, entry: Entry) -> bool:
        wanted = preview_of(entry, self.settings)
        return wanted is None or (entry.preview == wanted.name and self.folder.has(wanted.name))

    def put_pictures(self, entry: Entry, staged: Sequence[Staged], drawn: bool) -> None:
        """Take in what a worker made, and store the entry."""
        folder, preview = self.folder, preview_of(entry, self.settings)
        previews = [file for file in staged if preview and file.name == preview.name]
        if drawn:
            if entry.pictures:  # The record must not outlive the pictures that it describes.
                folder.ledger.all(
                    "UPDATE files SET picture_key = '' WHERE number = ?", entry.number
                )
            pictures = [file for file in staged if file not in previews]
            basis = self.settings.picture_key if self.settings.redacts else ""
            folder.publish(entry.number, PICTURE, pictures, basis)
            entry.pictures = [file.name for file in pictures]
            entry.picture_key = self.picture_key(entry)
        if previews or entry.preview:
            folder.publish(entry.number, PREVIEW, previews)
            entry.preview = previews[0].name if previews else ""
        entry.flags = flags_of(entry)
        folder.ledger.store(entry)

    def put_labels(self, entry: Entry, corrected: bool = False) -> None:
        """A label that the user has edited stands, unless the boxes were `corrected` since."""
        for kind, format in self._formats.items():
            if format.sidecar is None or entry.is_video:
                continue
            photo = next(self._pictures(entry))
            if format.merges and self.settings.redacts:  # Nothing of the original's may come along.
                photo.path = str(self.folder.root / entry.copy)
            make = partial(format.sidecar, photo, self.settings.class_names)
            if format.merges and self._is_beside_original(entry):
                self._merge_sidecar(entry, make)
            else:
                self._put_label(entry, kind, make(), corrected)

    def _put_label(self, entry: Entry, kind: str, label: Sidecar | None, corrected: bool) -> None:
        folder = self.folder
        if label and folder.is_current(label.name, digest_of(label.content)):
            return
        if label and folder.is_edited(label.name):
            if corrected:
                folder.set_aside(label.name, privately=self.settings.redacts)
            elif folder.basis(label.name) in ("", entry.digest):
                return
        folder.publish(
            entry.number, kind, [self.staging.stage(*label)] if label else [], entry.digest
        )

    def _is_beside_original(self, entry: Entry) -> bool:
        original, copy = Path(entry.path), self.folder.root / entry.copy
        return copy.name == original.name and copy.parent.resolve() == original.parent.resolve()

    def _merge_sidecar(self, entry: Entry, make: Callable[[], Sidecar | None]) -> None:
        """The user's own file is added to once, so that a region removed from it stays so."""
        folder, basis = self.folder, digest_of(ascii([box[:5] for box in entry.listed]).encode())
        query = "SELECT name FROM written WHERE owner = ? AND kind = ? AND basis = ?"
        done = folder.ledger.one(query, entry.number, SIDECAR, basis)
        if (done and folder.has(os.fsdecode(done[0]))) or not (sidecar := make()):
            return
        folder.check_place(sidecar.name)
        staged = self.staging.stage(*sidecar)
        folder.move_in(staged.file, staged.name)
        folder.forget(staged.name)
        folder.record(entry.number, SIDECAR, staged.name, staged.digest, basis)

    def check_tables(self) -> None:
        """Raise OccupiedError if someone else's file has a table's name."""
        folder = self.folder
        has_lost_ledger = not folder.digests(GALLERY) and read_header(folder.root) is not None
        for name in self._tables:
            if has_lost_ledger and folder.has(name):
                folder.record(WHOLE_RUN, name, name, digest="unknown")
            if not folder.is_edited(name):
                folder.check_free(name)

    def put_tables(self) -> None:
        folder = self.folder
        for name, write in self._tables.items():
            path = self.staging.new_file()
            try:
                with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
                    write(file)
            except OSError as error:
                raise HaarcadeError(f"{folder.root / name}: {error.strerror}") from error
            table = finished(name, path)
            if folder.is_edited(name) and not folder.is_free(name, table.digest):
                if folder.is_current(name, table.digest):
                    folder.notes.append(
                        f"{name} has been edited, and is left as it is; "
                        "to apply edited boxes, pass it with --boxes"
                    )
                else:
                    folder.set_aside(name, privately=self.settings.redacts)
            folder.publish(WHOLE_RUN, name, [table])
        if CSV_TABLE in self._tables:
            in_table = "listed AND NOT length(error)"
            folder.ledger.all(
                f"UPDATE files SET in_table = ({in_table}) WHERE in_table != ({in_table})"
            )

    def _write_review_list(self, file: TextIO) -> None:
        file.writelines(f"./{review_line(entry)}\n" for entry in self.folder.ledger.flagged())

    def _all_pictures(self) -> Iterator[Picture]:
        for entry in self.folder.ledger.entries():
            yield from self._pictures(entry)

    def _pictures(self, entry: Entry) -> Iterator[Picture]:
        """Yield the entry's photo, pages or frames, as label formats take them."""
        path = f"./{entry.copy or entry.name}" if self.settings.redacts else entry.path
        findings = entry.findings
        if entry.failure or findings is None:
            yield Picture(path, error=entry.failure)
            return
        frames, times = by_frame(entry.listed), findings.times
        for frame in range(findings.frames):
            number, time = (frame, times[frame]) if times else (frame or None, None)
            boxes = [self._box(box) for box in frames.get(frame, ())]
            yield Picture(
                path, findings.size_of(frame), boxes, number, time, entry.copy, entry.stem
            )

    def _box(self, box: Annotation) -> Box:
        points = NO_POINTS
        if box.landmarks:
            pairs = list(zip(box.landmarks[::2], box.landmarks[1::2], strict=True))
            points = named_points(pairs, self.settings.landmark_names)
        return Box(*box[:6], box.track or None, points)


def with_classes(settings: Settings, entries: Iterable[Entry]) -> Settings:
    """Add the classes that people have brought in, after those that the model knows."""
    known = settings.class_names
    added = {box.label for entry in entries for box in entry.boxes} - set(known)
    return replace(settings, class_names=(*known, *sorted(added)))


def _write_labels(
    write: Callable[[TextIO, LabelSet], None], labels: LabelSet, file: TextIO
) -> None:
    write(file, labels)
