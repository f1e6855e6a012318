"""What is known about one file, as plain values that are stored between runs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from haarcade.annotation.sources import is_video, split_suffix
from haarcade.annotation.staging import digest_of_file
from haarcade.arrays import Floats
from haarcade.boxes import iou
from haarcade.detections import UNNAMED, Detections
from haarcade.errors import HaarcadeError

# Boxes that overlap this much mark the same object.
SAME_IOU = 0.3


class Annotation(NamedTuple):
    """A box and what is known of it. In pixels from the top-left corner of the upright picture."""

    x: float
    y: float
    width: float
    height: float
    label: str = UNNAMED
    score: float = 1.0
    landmarks: Sequence[float] = ()
    """The x and y of each point in turn."""
    frame: int = 0
    """A video's frame or a TIFF's page."""
    track: int = 0
    """From 1 in a video, and 0 in a photo."""
    visible: bool = False
    """A redaction leaves it uncovered."""
    faint: bool = False
    """Under the threshold, on a track that reaches it elsewhere. Covered, but in no table."""


class Findings(NamedTuple):
    width: int
    height: int
    """Upright."""
    orientation: int
    format: str = ""
    """Pillow's name for a photo's."""
    boxes: Sequence[Annotation] = ()
    near_misses: Sequence[Annotation] = ()
    frames: int = 1
    """A video's frames or a TIFF's pages."""
    times: Sequence[float] = ()
    """Of a video's frames, in seconds."""
    cuts: Sequence[int] = ()
    """The frames that begin a new shot."""
    motion: Sequence[Sequence[float]] = ()
    """How many pixels across and down the whole picture moved on its way to each frame."""
    later_sizes: Sequence[Sequence[int]] = ()
    """The width and height of a TIFF's pages after the first."""
    note: str = ""
    threshold: float = 0.5
    """What the near misses fell short of."""

    def size_of(self, frame: int) -> tuple[int, int]:
        later = self.later_sizes
        width, height = later[frame - 1] if frame and later else self[:2]
        return width, height


class Correction(NamedTuple):
    boxes: Sequence[Annotation]
    """These stand in place of whatever a model finds."""
    seen: Sequence[Annotation]
    """What the model had found when they were saved."""
    digest: str
    """Of the original at that time."""


class Flag(NamedTuple):
    """A reason for a person to look, with where and when."""

    reason: str
    risk: float
    """Roughly how many objects it is likely to have cost."""
    box: Sequence[float] | None = None
    """x, y, width and height. None stands for the whole picture."""
    frame: int = 0


@dataclass(slots=True)
class Entry:
    """One photo or video in the ledger."""

    number: int
    path: str
    """Of the original."""
    name: str
    """Of the original, below the inputs' common folder."""
    copy: str = ""
    """Of its copy in the output folder."""
    short_stem: bool = True
    size: int = 0
    digest: str = ""
    """Of the original's content."""
    taken: str = ""
    """The camera's date."""
    revision: int = 0
    """Rises whenever the boxes may have changed."""
    error: str = ""
    search_key: str = ""
    """Stands for the settings that gave the findings."""
    picture_key: str = ""
    """Stands for the settings, the revision and the name that gave the pictures."""
    pictures: Sequence[str] = ()
    """The copy or the crops."""
    preview: str = ""
    """The gallery's picture of it, with nothing drawn."""
    flags: Sequence[Flag] = ()
    findings: Findings | None = None
    correction: Correction | None = None

    @property
    def is_video(self) -> bool:
        return is_video(self.name)

    @property
    def stem(self) -> str:
        """Of its labels and crops."""
        return split_suffix(self.copy)[0] if self.short_stem else self.copy

    @property
    def found(self) -> Sequence[Annotation]:
        """The model's boxes."""
        return self.findings.boxes if self.findings else ()

    @property
    def is_corrected(self) -> bool:
        """Whether a correction holds. A new rating changes the file, but not what is found."""
        correction = self.correction
        return correction is not None and (
            correction.digest == self.digest or list(correction.seen) == list(self.found)
        )

    @property
    def boxes(self) -> Sequence[Annotation]:
        """The boxes that count."""
        if self.correction is None:
            return self.found
        if self.is_corrected:
            return self.correction.boxes
        # The picture has changed, so the correction may add to what is found but not take away.
        last_track = max((box.track for box in self.found), default=0)
        added = unmatched(self.correction.boxes, [*self.correction.seen, *self.found])
        return [
            *self.found,
            *(box._replace(track=box.track and box.track + last_track) for box in added),
        ]

    @property
    def listed(self) -> list[Annotation]:
        """The boxes that tables, labels and drawings show."""
        return [box for box in self.boxes if not box.faint]

    @property
    def near_misses(self) -> list[Annotation]:
        """What a person might want to add: faint candidates, and boxes that a correction lacks."""
        if self.findings is None:
            return []
        return unmatched([*self.found, *self.findings.near_misses], self.boxes)

    @property
    def failure(self) -> str:
        """Why it has no results, or nothing."""
        return self.error or ("" if self.findings else "not annotated yet")

    def correct(self, boxes: Sequence[Annotation]) -> None:
        if self.findings is None or not self.digest:  # The first release kept no digest.
            self.digest = digest_of_file(Path(self.path))
        self.correction = Correction(boxes, self.found, self.digest)
        self.revision += 1


def check_frames(boxes: Iterable[Annotation], findings: Findings) -> None:
    for box in boxes:
        if not 0 <= box.frame < findings.frames:
            raise HaarcadeError(
                f"a box was given for frame {box.frame}, and the last is {findings.frames - 1}"
            )


def to_boxes(found: Detections, frame: int = 0) -> list[Annotation]:
    if not len(found):
        return []
    places = found.boxes.astype(float).round(2).tolist()
    points = np.empty((len(found), 0)) if found.landmarks is None else found.landmarks
    rows = points.astype(float).round(2).reshape(len(found), -1).tolist()
    return [
        Annotation(x, y, width, height, label, round(score, 7), row, frame)
        for (x, y, width, height), label, score, row in zip(
            places, found.labels.tolist(), found.scores.tolist(), rows, strict=True
        )
    ]


def to_detections(
    boxes: Sequence[Annotation],
    class_names: tuple[str, ...] = (),
    landmark_names: tuple[str, ...] = (),
) -> Detections:
    """The landmarks are kept only if every box has them."""
    points = None
    if boxes and all(box.landmarks for box in boxes):
        points = np.array([box.landmarks for box in boxes], np.float32).reshape(len(boxes), -1, 2)
    scores = np.array([box.score for box in boxes], np.float32)
    labels = np.array([box.label for box in boxes], str)
    return Detections(places_of(boxes), scores, points, labels, None, class_names, landmark_names)


def places_of(boxes: Sequence[Annotation]) -> Floats:
    return np.array([box[:4] for box in boxes], np.float32).reshape(-1, 4)


def by_frame(boxes: Iterable[Annotation]) -> defaultdict[int, list[Annotation]]:
    frames = defaultdict(list)
    for box in boxes:
        frames[box.frame].append(box)
    return frames


def by_track(boxes: Iterable[Annotation]) -> dict[int, list[Annotation]]:
    """Each track's boxes come in the order of their frames."""
    tracks = defaultdict(list)
    for box in sorted(boxes, key=lambda box: (box.track, box.frame)):
        tracks[box.track].append(box)
    return tracks


def unmatched(boxes: Sequence[Annotation], others: Iterable[Annotation]) -> list[Annotation]:
    """Return the boxes that none of `others` marks too."""
    rivals = by_frame(others) if boxes else {}
    return [
        box
        for frame, group in by_frame(boxes).items()
        for box, overlaps in zip(
            group, iou(places_of(group), places_of(rivals.get(frame, ()))), strict=True
        )
        if not (overlaps > SAME_IOU).any()
    ]
