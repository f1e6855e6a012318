"""A run's results, as the files that cover the whole run need them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TextIO

from haarcade.annotation.findings import Entry
from haarcade.annotation.ledger import Ledger
from haarcade.annotation.settings import Settings
from haarcade.labels import Box, LabelSet, Picture
from haarcade.labels.records import named_points

FACE_POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")


class Run(NamedTuple):
    ledger: Ledger
    settings: Settings
    label: str
    """What the model finds, such as "face"."""

    def labels(self) -> LabelSet:
        named = (box.points for picture in self._pictures() for box in picture.boxes)
        return LabelSet(self._pictures, [self.label], list(next(named, ())))

    def _pictures(self) -> Iterator[Picture]:
        for entry in self.ledger.entries():
            names = self.ledger.names_of(entry.source) if entry.findings else ("", "")
            yield from pictures_of(entry, self.label, *names)


Table = Callable[[TextIO, Run], None]


def pictures_of(entry: Entry, label: str, name: str, stem: str) -> Iterator[Picture]:
    source, findings = entry
    if findings is None:
        yield Picture(source.path, error=source.error)
        return
    for number, rows in enumerate(findings.frames):
        boxes = [
            Box(
                x,
                y,
                width,
                height,
                label,
                score,
                points=named_points(list(zip(rest[::2], rest[1::2], strict=True)), FACE_POINTS),
            )
            for x, y, width, height, score, *rest in rows
        ]
        frame, time = (number, findings.times[number]) if findings.times else (None, None)
        yield Picture(
            source.path, (findings.width, findings.height), boxes, frame, time, name, stem
        )


def review_line(entry: Entry) -> str | None:
    """Say why a person should look at this file first, if they should."""
    reason = {"none": "nothing found", "doubtful": "doubtful"}.get(entry.verdict)
    if reason is None or entry.findings is None:
        return None
    return f"{entry.source.name}: {entry.findings.note or reason}"


def write_review(file: TextIO, run: Run) -> None:
    for line in filter(None, map(review_line, run.ledger.entries())):
        print(f"./{line}", file=file)
