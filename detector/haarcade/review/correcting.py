"""The page's job in `haarcade review`: correcting an output folder of `annotate`."""

import threading
from dataclasses import replace
from pathlib import Path

from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.findings import Annotation, Entry
from haarcade.annotation.flags import describe, flags_of
from haarcade.annotation.following import follow
from haarcade.arrays import Pixels
from haarcade.detections import UNNAMED
from haarcade.errors import HaarcadeError, UsageError
from haarcade.media.scrubbing import Scrubber
from haarcade.review.rewriting import Rewriter
from haarcade.review.workspace import Activity, PageBox, Row, Setup, Sheet


class Correcting:
    def __init__(self, folder: AnnotatedFolder) -> None:
        self._folder = folder
        self._rewriter = Rewriter(folder)
        self._scrubbing = threading.Lock()
        self._scrubbed: dict[int, Scrubber] = {}
        """The video on show stays open, so that its next frame costs no seek."""

    def setup(self) -> Setup:
        settings = self._folder.settings
        return Setup(
            job="redaction" if settings.redacts else "review",
            title=self._folder.path.name,
            classes=settings.class_names or [UNNAMED],
        )

    def rows(self) -> list[Row]:
        return [_row(entry) for entry in self._folder.by_risk(0, len(self._folder))]

    def sheet(self, number: int) -> Sheet:
        self._close_video()  # A rerun may have brought another file.
        return _sheet(self._folder.entry(number))

    def pixels(self, number: int, frame: int, styled: bool) -> Pixels:
        with self._scrubbing:
            if number in self._scrubbed and not styled:
                return self._scrubbed[number].frame(frame).pixels
        pixels = self._folder.pixels(number, frame, styled=styled)
        entry = self._folder.entry(number)
        if frame and not styled and entry.is_video and entry.findings:
            self._close_video()
            with self._scrubbing:
                self._scrubbed[number] = Scrubber(Path(entry.path), entry.findings.times)
        return pixels

    def save(self, number: int, revision: int, boxes: list[PageBox], checked: bool) -> Sheet:
        """Any saved picture counts as checked."""
        try:
            annotations = [Annotation(**box) for box in boxes]
        except TypeError:
            raise UsageError(f"a box's fields are {', '.join(Annotation._fields)}") from None
        with self._rewriter.changing(number):
            return _sheet(self._folder.save(number, revision, annotations, rewrite=False))

    def followed(self, number: int, frame: int, track: int) -> list[PageBox]:
        """Return a saved box as it moves through its shot, forwards and backwards."""
        entry = self._folder.entry(number)
        for box in entry.boxes:
            if (box.frame, box.track) == (frame, track) and entry.is_video and entry.findings:
                moved = follow(entry.path, entry.findings, box._replace(faint=False))
                return [each._asdict() for each in moved]
        raise UsageError(f"{entry.name}: track {track} has no box in frame {frame}")

    def activity(self) -> Activity:
        return Activity(
            doing="Writing the results" if self._rewriter.is_busy else "",
            done=None,
            problems=list(self._rewriter.problems.values()),
            notes=self._folder.notes,
            orderings=0,
        )

    def close(self) -> None:
        """Return once every copy, label and table is written."""
        self._close_video()
        self._rewriter.finish()

    def _close_video(self) -> None:
        with self._scrubbing:
            while self._scrubbed:
                self._scrubbed.popitem()[1].close()


def _row(entry: Entry) -> Row:
    row = Row(number=entry.number, name=entry.name, state="unchecked", reason=entry.failure)
    if entry.failure:
        row["state"] = "failed"
    elif entry.is_corrected and not any(flag.box for flag in entry.flags):
        row["state"] = "checked"  # A flag with no place is a note, which no check removes.
    elif entry.flags:
        row["state"], row["reason"] = "flagged", entry.flags[0].reason
    return row


def _sheet(entry: Entry) -> Sheet:
    if (findings := entry.findings) is None:
        raise HaarcadeError(f"{entry.name}: {entry.failure}")
    # A first edit ends the model's doubts, but the person may still be working through them.
    flags = [*entry.flags, *flags_of(replace(entry, correction=None))]
    reasons = {describe(flag, findings): flag for flag in flags}
    return Sheet(
        row=_row(entry),
        revision=entry.revision,
        frames=findings.frames,
        times=findings.times,
        cuts=findings.cuts,
        boxes=[box._asdict() for box in entry.boxes],
        suggestions=[box._asdict() for box in entry.near_misses],
        reasons=[
            {"text": text, "box": flag.box, "frame": flag.frame} for text, flag in reasons.items()
        ],
    )
