"""Frames with tracked detections, for the command and for Python."""

import atexit
from collections.abc import Generator
from dataclasses import dataclass

from haarcade.arrays import Array, Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.live.feed import Feed, Shot
from haarcade.live.source import SourceInput, parse_source
from haarcade.tracking.follower import Follower

POLL_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """Counts the frames delivered, from 0."""
    time: float
    """Seconds since the first frame."""
    image: Pixels
    """BGR, not mirrored and not drawn on. It is yours to keep or change."""
    detections: Detections
    """The confirmed tracks, smoothed."""
    ids: Array
    """The track number of each detection."""
    to_hide: Detections
    """What redaction must cover: also tracks that are not yet confirmed, or lately lost."""


def watch(
    source: SourceInput = 0,
    detector: Detector | None = None,
    *,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    backend: str | None = None,
    full_scan: bool = False,
) -> Generator[Frame, None, None]:
    """Yield the frames of a camera index, a device path, a stream URL or a video file.

        for frame in watch(0):
            print(frame.ids, frame.detections.boxes)

    A camera or stream gives its newest frame and reconnects when it fails; a file gives every
    frame. Closing or dropping the generator releases the source.

    `size` (width, height), `fps` and `backend` are requests to a camera. `full_scan` searches the
    whole of every frame, so that no new object waits for the sweep.
    """
    feed = Feed(parse_source(source, size, fps, backend))
    follower = Follower(detector or Detector())

    def frames() -> Generator[Frame, None, None]:
        # A thread that is still reading when Python shuts down can abort the process.
        atexit.register(feed.close)
        try:
            while not feed.ended:
                if shot := feed.next(POLL_SECONDS):
                    yield track(shot, follower, full_scan)
        finally:
            feed.close()
            atexit.unregister(feed.close)

    return frames()


def track(shot: Shot, follower: Follower, full_scan: bool) -> Frame:
    index = follower.frames
    followed = follower.follow(shot.image, full_scan, shot.following)
    return Frame(index, shot.time, shot.image, *followed)
