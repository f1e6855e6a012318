"""Playing frames at the speed their times give."""

import time

LONGEST_GAP_SECONDS = 3.0
FORGIVEN_SECONDS = 0.1


class Pace:
    def __init__(self) -> None:
        self._origin: float | None = None

    def seconds_until(self, frame_time: float) -> float:
        """How long to hold a frame back. After a pause or a jump, go on from here, unhurried."""
        now = time.monotonic()
        if self._origin is not None:
            wait = self._origin + frame_time - now
            if -FORGIVEN_SECONDS < wait < LONGEST_GAP_SECONDS:
                return max(0.0, wait)
        self._origin = now - frame_time
        return 0.0
