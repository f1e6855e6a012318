"""Reading video as a player shows it, frame by frame, with the sound that lies between."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.packet import Packet
from av.stream import Disposition

from haarcade.errors import HaarcadeError
from haarcade.media.containers import as_fraction, open_container
from haarcade.media.screen import DecodedFrame, Screen, ShownFrame, letterbox

# FFmpeg goes by content, and a playlist named like a video would have it fetch other files.
_DEMUXERS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,"
    "gif,yuv4mpegpipe,h264,hevc,mjpeg,ivf"
}
# These begin at any time of a broadcaster's clock, and players count from there.
_RUNNING_CLOCKS = ("mpegts", "mpeg", "flv")
_RESET_SECONDS = 1  # A clock that goes back by more than this has started again.


@contextmanager
def open_video(path: Path, threads: int = 0) -> Iterator[VideoReader]:
    """Yield a reader, which can be run through once. Zero threads means every core."""
    with explained(path):
        container = open_container(str(path.absolute()), _DEMUXERS)
        if container.format.name == "ogg":  # FFmpeg 7's parser swallows Theora's repeats.
            container.close()
            container = open_container(str(path.absolute()), _DEMUXERS | {"fflags": "+noparse"})
    with container:
        with explained(path):
            reader = VideoReader(path, container, threads)
        try:
            yield reader
        finally:  # Break the cycle that would keep the decoder's threads and memory.
            reader.decoded = iter(())


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn FFmpeg's errors in reading `path` into ours."""
    try:
        yield
    except av.ExitError:
        raise HaarcadeError(f"{path}: timed out") from None
    except av.FFmpegError as error:
        cause = "" if isinstance(error, OSError) else "not a video in a known format, or damaged: "
        raise HaarcadeError(f"{path}: {cause}{error.strerror}") from error


class VideoReader:
    """Reads an open container's video, which `path` names in errors. It decodes a frame at once.

    `size` is the width and height as shown. A frame of another size is letterboxed to it.
    A `live` source is decoded without delay and past any damage, and its frames keep their size.
    """

    def __init__(
        self, path: Path, container: InputContainer, threads: int, *, live: bool = False
    ) -> None:
        self.path, self.container, self._live = path, container, live
        self.stream = _main_stream(path, container, live)
        codec = self.stream.codec_context
        self._is_theora = codec.name == "theora"
        # Threads that take a frame each hold frames back, and Theora's repeats need the last one.
        codec.thread_type = "SLICE" if live or self._is_theora else "AUTO"
        codec.thread_count = threads
        self.rate = as_fraction(self.stream.guessed_rate) or Fraction(25)
        self.tick = as_fraction(self.stream.time_base) or Fraction(1, 90_000)
        begins = container.start_time if container.format.name in _RUNNING_CLOCKS else 0
        self.start = round(Fraction(begins or 0, av.time_base) / self.tick) * self.tick
        """Where the file's own clock stands at time zero."""
        self.sounds = [
            sound for sound in container.streams.audio if sound.codec_context and not live
        ]
        self._early_sound: list[Packet[Any]] = []
        self._on_sound: Callable[[Packet[Any]], None] | None = self._early_sound.append
        self._decoder_delay: int | None = None
        self.decoded = self._timed(self._decode(self._all_packets()))
        """The frames that are still to come, not yet converted."""
        first = next(self.decoded, None)
        if first is None:
            raise HaarcadeError(f"{path}: the video has no frames")
        self.decoded, self._on_sound = chain([first], self.decoded), None
        self.screen = Screen(self.stream, first.frame, threads)
        self.size, self.orientation = self.screen.size, self.screen.orientation

    def frames(
        self, *, colour: bool, on_sound: Callable[[Packet[Any]], None] | None = None
    ) -> Iterator[ShownFrame]:
        """Yield every frame in BGR or grey, and hand the sound between them to `on_sound`."""
        self._on_sound = on_sound
        with explained(self.path):
            while on_sound and self._early_sound:
                on_sound(self._early_sound.pop(0))
            for pixels, time in self.screen.show(self.decoded, colour=colour):
                yield ShownFrame(pixels if self._live else letterbox(pixels, self.size), time)

    def seek(self, time: float) -> None:
        """Have `decoded` go on from a key frame near `time`: mostly before it, but not always."""
        self.container.seek(int((time + self.start) / self.tick), stream=self.stream)
        packets = dropwhile(lambda p: not p.is_keyframe, self.container.demux(self.stream))
        frames = dropwhile(lambda item: not item[0].key_frame, self._decode(packets))
        self.decoded = self._timed(frames)

    def _all_packets(self) -> Iterator[Packet[Any]]:
        """Yield the video's packets, and hand on the sound's."""
        reached = 0.0
        for packet in self.container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream is self.stream:
                yield packet
            elif self._on_sound and packet.stream in self.sounds and packet.size:
                self._on_sound(packet)
        # FFmpeg ends a file that was cut short as quietly as a whole one.
        stated = (self.container.duration or 0) / av.time_base
        if reached < stated - max(0.5, 2 / float(self.rate)) and not self._live:
            raise HaarcadeError(f"{self.path}: cut short at {reached:.1f} of {stated:.1f} seconds")

    def _decode(self, packets: Iterable[Packet[Any]]) -> Iterator[tuple[av.VideoFrame, int | None]]:
        """Yield each frame, with the tick at which the file says to show it."""
        frame = None
        for packet in packets:
            if not packet.size and packet.dts is not None:  # Decoding it would end the stream.
                if frame and self._is_theora:
                    yield frame, packet.pts
                continue
            try:
                frames = cast(list[av.VideoFrame], packet.decode())
            except av.InvalidDataError:
                if not self._live:
                    raise
                continue  # Joined between key frames, or a packet was lost.
            for frame in frames:
                yield frame, self._stamp(frame)

    def _stamp(self, frame: av.VideoFrame) -> int | None:
        if self.container.format.name != "avi":
            return frame.pts
        # AVI stores only when to decode. Frames leave the decoder in order, a fixed time late.
        if frame.dts is None:
            return None
        if self._decoder_delay is None:
            self._decoder_delay = frame.dts - (self.stream.start_time or 0)
        return frame.dts - self._decoder_delay

    def _timed(self, frames: Iterable[tuple[av.VideoFrame, int | None]]) -> Iterator[DecodedFrame]:
        """Give each frame a later time than the last, though stamps are missing or go back."""
        time, offset, period = None, -self.start, 1 / self.rate
        for frame, stamp in frames:
            stated = None if stamp is None else stamp * self.tick + offset
            if time is None or (stated is not None and stated > time):
                time = stated or Fraction(0)
            else:
                time += period
                if stated is not None and time - stated > _RESET_SECONDS:  # Joined recordings.
                    offset += time - stated
            yield DecodedFrame(frame, time)


def _main_stream(path: Path, container: InputContainer, live: bool) -> av.VideoStream:
    """A file's first moving picture is its main one. A broadcast may offer several qualities."""
    best = cast(av.VideoStream | None, container.streams.best("video")) if live else None
    for stream in filter(None, (best, *container.streams.video)):
        if stream.codec_context and not stream.disposition & Disposition.attached_pic:
            return stream
    raise HaarcadeError(f"{path}: holds no video that can be decoded")
