"""The loop of `haarcade live`: take a frame, track, write, show."""

import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from types import FrameType

import numpy as np

from haarcade.drawing.styles import REDACTING_STYLES
from haarcade.live.feed import Feed
from haarcade.live.outputs import Output
from haarcade.live.pace import Pace
from haarcade.live.viewer import Viewer
from haarcade.live.watch import POLL_SECONDS, track
from haarcade.tracking.tracker import Tracker

logger = logging.getLogger("haarcade.live")


def run_live(
    feed: Feed,
    tracker: Tracker,
    style: str,
    outputs: Sequence[Output],
    viewer: Viewer | None,
    *,
    true_speed: bool,
) -> None:
    """Return at the end of a file, on a quit key, on a signal, or when a pipe's reader leaves.

    `true_speed` holds a file's frames back until their time.
    """
    # Compile now, while Ctrl-C still acts at once and no camera is waiting.
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    tracker.detector.detect(noise, min_size=24, max_size=128, threshold=0)
    pace = Pace()
    try:
        with _catching_signals() as signalled, ExitStack() as resources:
            for resource in filter(None, (feed, viewer, *outputs)):
                resources.enter_context(closing(resource))

            def goes_on() -> bool:
                if viewer:
                    viewer.refresh(feed.trouble)
                return not (signalled() or (viewer and viewer.quit))

            while goes_on() and not feed.ended:
                if viewer and viewer.paused:
                    time.sleep(POLL_SECONDS)
                elif capture := feed.next(POLL_SECONDS):
                    if true_speed and not feed.is_timely:
                        _wait(pace.seconds_until(capture.time), goes_on)
                    arrived = capture.arrived if feed.is_live else time.monotonic()
                    style = viewer.style if viewer else style
                    # The sweep would leave a new face uncovered for up to three frames.
                    frame = track(tracker, capture, feed.rate, style in REDACTING_STYLES)
                    for output in outputs:
                        output.write(frame, style)
                    if viewer:
                        viewer.show(frame, arrived)
    except BrokenPipeError:
        logger.info("Stopping: the program that read the output has ended.")


def _wait(seconds: float, goes_on: Callable[[], bool]) -> None:
    due = time.monotonic() + seconds
    while (left := due - time.monotonic()) > 0:
        time.sleep(min(left, POLL_SECONDS))
        if left > POLL_SECONDS and not goes_on():
            return


@contextmanager
def _catching_signals() -> Iterator[Callable[[], bool]]:
    """Yield a test of whether a signal to stop has come. A second one has its usual effect."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    usual = {number: signal.getsignal(number) for number in numbers}
    caught = []

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def catch(number: int, stack: FrameType | None) -> None:
        caught.append(number)
        restore()

    for number, handler in usual.items():
        if handler != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, catch)
    try:
        yield lambda: bool(caught)
    finally:
        restore()
