"""Frames from a source: the newest of a live one, all of a file, and reconnection between.

Reading happens on a thread, so a source that blocks for ever cannot stop the caller from quitting.
"""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError
from haarcade.live.connection import Connection
from haarcade.live.source import VideoSource

FIRST_FRAME_SECONDS = 20.0
STALL_SECONDS = 5.0
FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 8.0
CLOSE_SECONDS = 1.0

logger = logging.getLogger("haarcade.live")


class Capture(NamedTuple):
    image: Pixels
    time: float
    """Seconds since the first frame."""
    arrived: float
    """`time.monotonic()` when it was read."""
    following: Pixels | None = None
    """With a file's first frame, its second."""


class Feed:
    """Call `next` until `ended`, then `close`."""

    def __init__(self, source: VideoSource) -> None:
        self.source = source
        self.is_live = True
        self.rate = 0.0
        self.description = ""
        self.ended = False
        self.trouble: str | None = None
        """Why a live source gives no frames just now."""
        self._reader: _Reader | None = None
        self._abandoned: list[_Reader] = []
        self._origin: float | None = None
        self._began = datetime.now(UTC)
        self._retry_at = 0.0
        self._retry_after = FIRST_RETRY_SECONDS
        self._freeze_seconds = STALL_SECONDS

    def next(self, timeout: float) -> Capture | None:
        """Return a frame, or None if none came in time."""
        if self._reader is None and (wait := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(wait, timeout))
            return None
        try:
            return self._take(timeout)
        except HaarcadeError as error:
            if self._origin is None or not self.is_live:
                raise type(error)(f"{self.source.name}: {error}") from None
            self._retry_later(str(error))
            return None

    @property
    def is_timely(self) -> bool:
        """Whether frames come as they are taken, and not as fast as they are asked for."""
        return self.is_live or self.source.is_pipe

    def time_of_day(self, seconds: float) -> datetime:
        """The local time of the latest frame. A file is taken to begin when it is opened."""
        moment = datetime.now(UTC) if self.is_timely else self._began + timedelta(seconds=seconds)
        return moment.astimezone()

    def close(self) -> None:
        self._drop_reader()
        deadline = time.monotonic() + CLOSE_SECONDS
        for reader in self._abandoned:
            reader.join(max(0.0, deadline - time.monotonic()))

    def _take(self, timeout: float) -> Capture | None:
        reader = self._reader = self._reader or self._start_reader()
        capture = reader.take(timeout)
        if capture is None:
            self.ended = reader.ended
            return None
        if self._origin is None or self.trouble:
            self.is_live, self.rate = reader.connection.is_live, reader.connection.rate
            self.description = reader.connection.description
            logger.info("%s: %s", self.source.name, self.description)
            self.trouble, self._retry_after = None, FIRST_RETRY_SECONDS
        if self._origin is None:
            self._origin, self._began = capture.time, datetime.now(UTC)
        return capture._replace(time=capture.time - self._origin)

    def _start_reader(self) -> "_Reader":
        connect = self.source.connect
        if self.source.opens_on_callers_thread:
            connection = connect()
            connect = lambda: connection  # noqa: E731
        reader = _Reader(connect, self._freeze_seconds)
        reader.start()
        return reader

    def _retry_later(self, cause: str) -> None:
        if self._reader is not None:
            # A picture that is frozen from the start again is probably a still scene, such as a
            # slide or a covered lens, so interrupt it ever more rarely.
            if self._reader.moving_seconds > STALL_SECONDS:
                self._freeze_seconds = STALL_SECONDS
            elif self._reader.frozen:
                self._freeze_seconds *= 2
        self._drop_reader()
        if cause != self.trouble:
            logger.warning("%s: %s. Reconnecting.", self.source.name, cause)
        self.trouble = cause
        self._retry_at = time.monotonic() + self._retry_after
        self._retry_after = min(2 * self._retry_after, LAST_RETRY_SECONDS)

    def _drop_reader(self) -> None:
        if self._reader is not None:
            self._reader.stop()
            self._abandoned = [r for r in (*self._abandoned, self._reader) if r.is_alive()]
            self._reader = None


class _Reader(threading.Thread):
    """Owns one connection. Only this thread closes it: closing during a read can crash OpenCV."""

    connection: Connection

    def __init__(self, connect: Callable[[], Connection], freeze_seconds: float) -> None:
        super().__init__(name="haarcade-reader", daemon=True)
        self.ended = False
        self.frozen = False
        self.moving_seconds = 0.0
        self._connect = connect
        self._freeze_seconds = freeze_seconds
        self._changed = threading.Condition()
        self._capture: Capture | None = None
        self._error: Exception | None = None
        self._stopping = False
        self._finished = False
        self._due: float | None = time.monotonic() + FIRST_FRAME_SECONDS

    def take(self, timeout: float) -> Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._capture or self._finished, timeout)
            capture, self._capture = self._capture, None
            self._changed.notify_all()
            if capture is None:
                if self._error:
                    raise self._error
                if self._due and time.monotonic() > self._due:
                    raise HaarcadeError("timed out waiting for a frame")
                self.ended = self._finished
            return capture

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def run(self) -> None:
        try:
            self.connection = self._connect()
            try:
                self._read_live() if self.connection.is_live else self._read_file()
            finally:
                self.connection.close()
        except Exception as error:
            self._error = error
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _read_file(self) -> None:
        self._due = None
        frames = iter(self.connection.read, None)
        opening = list(islice(frames, 2))
        following = opening[1][0] if len(opening) == 2 else None
        for image, seconds in chain(opening, frames):
            with self._changed:
                self._changed.wait_for(lambda: self._capture is None or self._stopping)
                if self._stopping:
                    return
                self._capture, following = (
                    Capture(image, seconds, time.monotonic(), following),
                    None,
                )
                self._changed.notify_all()

    def _read_live(self) -> None:
        last_sample = np.empty(0, np.uint8)
        started = changed = time.monotonic()
        while not self._stopping:
            frame = self.connection.read()
            if frame is None:
                raise HaarcadeError("the stream ended")
            image, now = frame[0], time.monotonic()
            sample = image[::8, ::8, 1].copy()
            repeated = np.array_equal(sample, last_sample)
            if not repeated:
                last_sample, changed, self.moving_seconds = sample, now, now - started
            elif now - changed > self._freeze_seconds and not self.connection.is_polled:
                self.frozen = True
                raise HaarcadeError("the picture is frozen")
            with self._changed:
                self._capture = Capture(image, now, now)
                self._due = now + STALL_SECONDS + 1 / self.connection.rate
                self._changed.notify_all()
            if repeated:
                # A driver that repeats a frame may do so without waiting.
                time.sleep(0.5 / self.connection.rate)
