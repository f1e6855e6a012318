"""What the window shows, and what its keys do."""

import logging
import time
from collections import deque

from haarcade.arrays import Pixels
from haarcade.drawing.styles import REDACTING_STYLES, STYLES
from haarcade.errors import HaarcadeError
from haarcade.live.display import Display
from haarcade.live.outputs import save_snapshot
from haarcade.live.picture import picture, with_text
from haarcade.tracking.tracker import Frame, Tracker

KEYS = (
    "q, Esc: quit",
    "space, p: pause",
    "s: snapshot",
    "+ and -: threshold",
    "d: drawing style",
    "a: attention heat map",
    "h, ?: these keys",
)
THRESHOLD_STEP = 0.05
NOTICE_SECONDS = 3.0

logger = logging.getLogger("haarcade.live")


class Viewer:
    """`shared` says that others get the picture too, so that no key may end its redaction."""

    def __init__(self, tracker: Tracker, style: str, *, mirror: bool, shared: bool) -> None:
        self.paused = False
        self.quit = False
        self._tracker = tracker
        self._styles = deque(REDACTING_STYLES if shared and style in REDACTING_STYLES else STYLES)
        self._styles.rotate(-self._styles.index(style))
        self._mirror = mirror
        self._display = Display()
        self._attention = False
        self._help = False
        self._notice, self._notice_until = "", 0.0
        self._frame: Frame | None = None
        self._picture: Pixels | None = None
        self._lines: list[str] = []
        self._shown_at: deque[float] = deque(maxlen=30)
        self._latencies: deque[float] = deque(maxlen=30)

    @property
    def style(self) -> str:
        return self._styles[0]

    def show(self, frame: Frame, arrived: float) -> None:
        """`arrived` is the `time.monotonic()` that latency counts from."""
        self._frame = frame
        self._picture = self._draw(frame, self._mirror)
        self._lines = []
        self._shown_at.append(time.monotonic())
        self._latencies.append(time.monotonic() - arrived)

    def refresh(self, trouble: str | None) -> None:
        """Paint what has changed and act on a key."""
        if self._frame is None:
            return
        if self._picture is None:
            self._picture, self._lines = self._draw(self._frame, self._mirror), []
        if (lines := self._text(trouble)) != self._lines:
            self._lines = lines
            self._display.show(with_text(self._picture, lines))
        if key := self._display.key():
            self._press(key, self._frame)

    def close(self) -> None:
        self._display.close()

    def _draw(self, frame: Frame, mirror: bool) -> Pixels:
        heat = self._tracker.detector.attention(frame.image) if self._attention else None
        return picture(frame, self.style, heat, mirror)

    def _text(self, trouble: str | None) -> list[str]:
        span = self._shown_at[-1] - self._shown_at[0] if self._shown_at else 0
        rate = (len(self._shown_at) - 1) / span if span else 0
        latency = 1000 * sum(self._latencies) / len(self._latencies)
        speed = "paused" if self.paused else f"{rate:.0f} fps   {latency:.0f} ms"
        lines = [f"{speed}   threshold {self._tracker.threshold:.2f}   {self.style}   h: keys"]
        if trouble:
            lines.append(f"reconnecting: {trouble}")
        if time.monotonic() < self._notice_until:
            lines.append(self._notice)
        return [*lines, *KEYS] if self._help else lines

    def _press(self, key: str, frame: Frame) -> None:
        match key:
            case "q" | "\x1b" | "\x03":
                self.quit = True
            case " " | "p":
                self.paused = not self.paused
                self._shown_at.clear()
            case "s":
                self._snapshot(frame)
            case "+" | "=" | "-" | "_":
                step = THRESHOLD_STEP if key in "+=" else -THRESHOLD_STEP
                self._tracker.threshold = min(1.0, max(0.0, self._tracker.threshold + step))
            case "d":
                self._styles.rotate(-1)
                self._picture = None
            case "a":
                self._attention = not self._attention
                self._picture = None
            case "h" | "?" | "/":
                self._help = not self._help

    def _snapshot(self, frame: Frame) -> None:
        try:
            self._notice = f"saved {save_snapshot(self._draw(frame, mirror=False))}"
        except HaarcadeError as error:  # No reason to end a recording.
            self._notice = str(error)
        self._notice_until = time.monotonic() + NOTICE_SECONDS
        logger.info("%s", self._notice)
