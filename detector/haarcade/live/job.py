"""The loop of `haarcade live`: take a frame, track, write, show."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import FrameType

import numpy as np

from haarcade.detector import Detector
from haarcade.drawing.styles import REDACTING_STYLES, STYLES
from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.display import display_problem
from haarcade.live.feed import Feed
from haarcade.live.outputs import Log, Recording
from haarcade.live.pace import Pace
from haarcade.live.source import Source
from haarcade.live.view import picture
from haarcade.live.viewer import Viewer
from haarcade.live.watch import POLL_SECONDS, Frame, track
from haarcade.tracking.follower import Follower


class LiveJob:
    def __init__(
        self,
        source: Source,
        detector: Detector,
        *,
        style: str = "box",
        window: bool = True,
        record: Path | None = None,
        log: Path | None = None,
    ) -> None:
        if style not in STYLES:
            raise UsageError(f"style must be one of {', '.join(STYLES)}, not {style!r}")
        if window and (problem := display_problem()):
            raise HaarcadeError(f"{problem}, or pass --no-window")
        self.follower = Follower(detector)
        self._feed = Feed(source)
        self._style = style
        self._record_path, self._log_path = record, log
        self._recording: Recording | None = None
        self._log: Log | None = None
        self._interrupted = False
        self._viewer: Viewer | None = None
        if window:
            # A stray key must not put bare faces into a redacted recording.
            styles = REDACTING_STYLES if record and style in REDACTING_STYLES else STYLES
            first = styles.index(style)
            self._viewer = Viewer(self.follower, styles[first:] + styles[:first], source.is_camera)

    def run(self) -> None:
        """Return at the end of a file, on a quit key or on a signal to stop."""
        # Compile now, while Ctrl-C still acts at once and no camera is waiting.
        noise = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
        self.follower.detector.detect(noise, min_size=24, threshold=0)
        feed, viewer, pace = self._feed, self._viewer, Pace()
        with self._stopping_between_frames(), ExitStack() as resources:
            resources.enter_context(closing(feed))
            if viewer:
                resources.enter_context(closing(viewer))
            while not (feed.ended or self._stopping):
                if viewer and viewer.paused:
                    time.sleep(POLL_SECONDS)
                elif shot := feed.next(POLL_SECONDS):
                    if viewer and not feed.is_live:
                        self._wait(viewer, pace.seconds_until(shot.time))
                    arrived = shot.arrived if feed.is_live else time.monotonic()
                    style = viewer.style if viewer else self._style
                    # The spread sweep would leave a new face uncovered for up to three frames.
                    frame = track(shot, self.follower, full_scan=style in REDACTING_STYLES)
                    self._write(frame, style, resources)
                    if viewer:
                        viewer.show(frame, arrived)
                if viewer:
                    viewer.refresh(feed.trouble)

    @property
    def _stopping(self) -> bool:
        return self._interrupted or bool(self._viewer and self._viewer.quit)

    def _wait(self, viewer: Viewer, seconds: float) -> None:
        due = time.monotonic() + seconds
        while due - time.monotonic() > 2 * POLL_SECONDS and not self._stopping:
            time.sleep(POLL_SECONDS)
            viewer.refresh(None)
        if not self._stopping:
            time.sleep(max(0.0, due - time.monotonic()))

    def _write(self, frame: Frame, style: str, resources: ExitStack) -> None:
        # Opened on the first frame, so that a source that fails leaves files as they were.
        if frame.index == 0 and self._log_path:
            self._log = resources.enter_context(closing(Log(self._log_path)))
        if frame.index == 0 and self._record_path:
            recording = Recording(self._record_path, frame.image, self._feed.rate)
            self._recording = resources.enter_context(closing(recording))
        if self._log:
            self._log.write(frame)
        if self._recording:
            self._recording.write(picture(frame, style), frame.time)

    @contextmanager
    def _stopping_between_frames(self) -> Iterator[None]:
        """The first signal asks the loop to stop; a second has its usual effect."""
        names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
        numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
        usual = {number: signal.getsignal(number) for number in numbers}

        def restore() -> None:
            for number, handler in usual.items():
                signal.signal(number, handler)

        def stop(number: int, stack: FrameType | None) -> None:
            self._interrupted = True
            restore()

        for number, handler in usual.items():
            if handler != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, stop)
        try:
            yield
        finally:
            restore()
