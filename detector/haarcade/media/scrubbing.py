"""Fetching any frame of a video file, without decoding from the start."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import av

from haarcade.errors import UsageError
from haarcade.files import require_regular
from haarcade.media.screen import DecodedFrame, ShownFrame, letterbox
from haarcade.media.video import explained, open_video

_TOLERANCE = 1e-4  # Times that were stored have been rounded.
_NEAR_SECONDS = 1.0  # This far ahead, decoding on is quicker than seeking.


class Scrubber:
    """Gives the same BGR frames as `open_video`, in any order. For one thread at a time.

    `times` are the frames' times, if an earlier pass has noted them. Without them, the first call
    of `frame` decodes the whole video to number its frames. `frame_at` needs none.
    """

    def __init__(self, path: Path, times: Sequence[float] | None = None, threads: int = 0) -> None:
        require_regular(path)
        self._path, self._times, self._threads = path, times, threads
        self._resources = ExitStack()
        self._recent: deque[DecodedFrame | None] = deque(maxlen=3)
        """The frames before, at and after the position: deinterlacing needs all three."""
        self._rewind()
        self.size = self._reader.size

    def frame(self, number: int) -> ShownFrame:
        """Return a frame by its number, counted from 0."""
        if self._times is None:
            with open_video(self._path, self._threads) as reader, explained(self._path):
                self._times = [float(time) for _, time in reader.decoded]
        if not 0 <= number < len(self._times):
            raise UsageError(f"{self._path}: has frames 0 to {len(self._times) - 1}, not {number}")
        return self.frame_at(self._times[number])

    def frame_at(self, time: float) -> ShownFrame:
        """Return the frame on show at `time` seconds. The first and last hold beyond the ends."""
        time += _TOLERANCE
        with explained(self._path):
            ahead = time - self._current.time
            if ahead < 0 or (ahead > _NEAR_SECONDS and self._can_seek):
                self._go_before(time)
            while (following := self._recent[2]) and following.time <= time:
                self._recent.append(next(self._reader.decoded, None))
            current = self._current
            needed = filter(None, self._recent) if current.frame.interlaced_frame else [current]
            shown = self._reader.screen.show(needed, colour=True)
            pixels = next(frame.pixels for frame in shown if frame.time == current.time)
        return ShownFrame(letterbox(pixels, self.size), current.time)

    def close(self) -> None:
        self._resources.close()

    @property
    def _current(self) -> DecodedFrame:
        assert self._recent[1]
        return self._recent[1]

    def _go_before(self, time: float) -> None:
        """Seek further and further back, until a key frame that comes before `time` is met."""
        duration = (self._reader.container.duration or math.inf) / av.time_base
        target, margin = min(time, duration), 0.0
        while self._can_seek and margin < target:
            with suppress(av.FFmpegError):
                self._reader.seek(target - margin)
                key = next(self._reader.decoded, None)
                if key and key.time <= time and self._is_timed(key):
                    self._recent.extend([None, key, next(self._reader.decoded, None)])
                    return
            margin = 2 * margin + 0.5
        self._rewind()

    def _rewind(self) -> None:
        self._resources.close()
        self._reader = self._resources.enter_context(open_video(self._path, self._threads))
        with explained(self._path):
            decoded = self._reader.decoded
            self._recent.extend([None, next(decoded), next(decoded, None)])

    @property
    def _can_seek(self) -> bool:
        return "mp4" in self._reader.container.format.name or bool(self._key_stamps)

    def _is_timed(self, key: DecodedFrame) -> bool:
        """After a seek, an MPEG program stream may give a frame its neighbour's stamp."""
        if self._reader.container.format.name == "mpeg":
            return key.frame.pts in self._key_stamps
        return key.time > 0  # Zero may only mean that it has no stamp.

    @cached_property
    def _key_stamps(self) -> set[int]:
        """Empty for recordings that were joined, where one stamp may mean several frames."""
        stamps, latest = set(), -math.inf
        with open_video(self._path, 1) as reader:
            for packet in reader.container.demux(reader.stream):
                if packet.pts is None:
                    continue
                if packet.is_keyframe:
                    if packet.pts <= latest:
                        return set()
                    stamps.add(packet.pts)
                latest = max(latest, packet.pts)
        return stamps
