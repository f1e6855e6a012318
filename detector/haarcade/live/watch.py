"""Frames with tracked detections, for the command and for Python."""

import atexit
from collections.abc import Generator

from haarcade.detector import Detector
from haarcade.live.feed import Capture, Feed
from haarcade.live.source import SourceInput, parse_source
from haarcade.tracking.tracker import Frame, Tracker

# No wait is longer, since on Windows a wait cannot be interrupted by Ctrl-C.
POLL_SECONDS = 0.05
# Below this many frames a second, an object could come and go between two rounds of the sweep.
SWEEP_RATE = 10


def watch(
    source: SourceInput = 0,
    detector: Detector | Tracker | None = None,
    *,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    backend: str | None = None,
    full_scan: bool = False,
) -> Generator[Frame, None, None]:
    """Yield the frames of a camera index, a device path, an address or a video file.

        for frame in watch(0):
            print(frame.ids, frame.detections.boxes)

    A camera or stream gives its newest frame and reconnects when it fails; a file gives every
    frame. Closing or dropping the generator releases the source.

    `detector` may be a `Tracker` with settings of its own. `size` (width, height), `fps` and
    `backend` are requests to a camera. `full_scan` searches the whole of every frame, so that no
    new object waits for the sweep.
    """
    feed = Feed(parse_source(source, size, fps, backend))
    tracker = detector if isinstance(detector, Tracker) else Tracker(detector)

    def frames() -> Generator[Frame, None, None]:
        # A thread that is still reading when Python shuts down can abort the process.
        atexit.register(feed.close)
        try:
            while not feed.ended:
                if capture := feed.next(POLL_SECONDS):
                    yield track(tracker, capture, feed.rate, full_scan)
        finally:
            feed.close()
            atexit.unregister(feed.close)

    return frames()


def track(tracker: Tracker, capture: Capture, rate: float, full_scan: bool) -> Frame:
    full_scan = full_scan or rate < SWEEP_RATE
    return tracker.update(
        capture.image, capture.time, full_scan=full_scan, following=capture.following
    )
