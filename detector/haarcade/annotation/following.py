"""Following a box that a person drew in one frame of a video, forwards and backwards."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import cv2
import numpy as np

from haarcade.annotation.findings import Annotation, Findings
from haarcade.annotation.tracks import shot_around
from haarcade.annotation.videos import read_frames
from haarcade.arrays import Pixels
from haarcade.tracking.motion import shift

# Frames are shrunk until the box is this high, which is as much as `shift` looks at.
HEIGHT = 32
# Going backwards needs the earlier frames, which are held as JPEGs up to this total.
BYTES_HELD = 200_000_000
# The object is given up after so many frames in a row that do not show it.
PATIENCE = 10


def follow(path: str, findings: Findings, box: Annotation) -> list[Annotation]:
    """Return the box in each frame of its shot, for as long as its object can be told."""
    shot, scale = shot_around(box.frame, findings), min(HEIGHT / box.height, 1)
    size = max(round(findings.width * scale), 1), max(round(findings.height * scale), 1)
    frames = (
        np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.uint8)
        for grey in islice(read_frames(path, colour=False), shot.start, shot.stop)
    )
    earlier: deque[Pixels] = deque()
    held = 0
    for grey in islice(frames, box.frame - shot.start):
        earlier.append(cv2.imencode(".jpg", grey)[1])
        held += earlier[-1].size
        while held > BYTES_HELD:
            held -= earlier.popleft().size
    start = next(frames)
    backwards = (np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)) for jpeg in reversed(earlier))
    before = list(_moved(box, start, backwards, scale, step=-1))
    return [*reversed(before), box, *_moved(box, start, frames, scale, step=1)]


def _moved(
    box: Annotation, known: Pixels, frames: Iterable[Pixels], scale: float, step: int
) -> Iterator[Annotation]:
    """`known` is the frame that the box was last seen in."""
    place, first, missed = np.array(box[:4], np.float32) * np.float32(scale), box.frame, 0
    for distance, grey in enumerate(frames, 1):
        if (moved := shift(known, grey, place)) is None:
            if (missed := missed + 1) > PATIENCE:
                return
            continue
        place[:2] += moved
        centre = place[:2] + place[2:] / 2
        if (centre < 0).any() or (centre > grey.shape[::-1]).any():
            return
        known, missed = grey, 0
        x, y = (place[:2].astype(float) / scale).round(2).tolist()
        yield box._replace(x=x, y=y, landmarks=(), frame=first + step * distance)
