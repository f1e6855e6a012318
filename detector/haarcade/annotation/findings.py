"""What was found in one file, as plain values that are stored between runs."""

from typing import NamedTuple

import numpy as np

from haarcade.annotation.sources import Source
from haarcade.detections import Detections

Row = list[float]
"""x, y, width, height and score, then x and y of each landmark."""


class Findings(NamedTuple):
    width: int
    height: int
    """Upright."""
    orientation: int
    frames: list[list[Row]]
    """A photo has one frame."""
    times: list[float] | None
    """Of a video's frames, in seconds."""
    doubtful: bool
    note: str = ""
    style: str | None = None
    """That of `pictures`; None if none were asked for."""
    pictures: tuple[str, ...] = ()
    """The copy or the crops. The last is the one that the gallery shows."""

    @property
    def total(self) -> int:
        return sum(map(len, self.frames))


class Entry(NamedTuple):
    """A source with its outcome: findings, or else an error."""

    source: Source
    findings: Findings | None

    @property
    def verdict(self) -> str:
        if self.findings is None:
            return "failed"
        if not self.findings.total:
            return "none"
        return "doubtful" if self.findings.doubtful else "found"


def to_rows(found: Detections) -> list[Row]:
    if not len(found):
        return []
    columns = [found.boxes.astype(float).round(2), found.scores.astype(float).round(7)[:, None]]
    if found.landmarks is not None:
        columns.append(found.landmarks.astype(float).round(2).reshape(len(found), -1))
    rows: list[Row] = np.hstack(columns).tolist()
    return rows
