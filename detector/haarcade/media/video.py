"""Reading and writing video files, with their timing, rotation and sound."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError
from haarcade.media.orientation import inverse, turn_pixels, turned_size

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}

# FFmpeg goes by content, and a playlist named like a video would have it fetch other files.
_DEMUXERS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,"
    "gif,yuv4mpegpipe,h264,hevc,mjpeg,ivf"
}
# Each second reaches the disk in a form that plays without the file's closing index.
_AS_IT_GOES = {
    "flush_packets": "1",
    "movflags": "hybrid_fragmented",
    "frag_duration": "1000000",
    "cluster_time_limit": "1000",
}
# The signs of a display matrix's top-left 2×2, and the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class Frame(NamedTuple):
    pixels: Pixels
    """Upright."""
    time: Fraction
    """In seconds, on the file's own clock."""


@contextmanager
def open_video(path: Path, threads: int = 0) -> Iterator[VideoReader]:
    """Yield a reader, which can be run through once. Zero threads means every core."""
    with _reading(path):
        container = av.open(
            str(path.absolute()), container_options=_DEMUXERS, metadata_errors="replace"
        )
    with container:
        with _reading(path):
            reader = VideoReader(path, container, threads)
        yield reader


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        cause = "" if isinstance(error, OSError) else "not a video in a known format, or damaged: "
        raise HaarcadeError(f"{path}: {cause}{error.strerror}") from error


class VideoReader:
    def __init__(self, path: Path, container: InputContainer, threads: int) -> None:
        self.path, self.container = path, container
        moving = [
            stream
            for stream in container.streams.video
            if stream.codec_context and not stream.disposition & Disposition.attached_pic
        ]
        if not moving:
            raise HaarcadeError(f"{path}: holds no video that can be decoded")
        self.stream = moving[0]
        self.stream.thread_type, self.stream.thread_count = "AUTO", threads
        self.rate = self.stream.guessed_rate or Fraction(25)
        self.sounds = [stream for stream in container.streams.audio if stream.codec_context]
        # Only a decoded frame tells the rotation, so read as far as the first.
        self._items = self._decode()
        self._opening: list[av.VideoFrame | Packet[Any]] = []
        for item in self._items:
            self._opening.append(item)
            if isinstance(item, av.VideoFrame):
                self.first = item
                break
        else:
            raise HaarcadeError(f"{path}: the video has no frames")
        side_data = self.first.side_data.get(SideData.DISPLAYMATRIX)
        self.matrix = np.frombuffer(bytes(side_data), np.int32).tolist() if side_data else None
        signs = [round(self.matrix[cell] / 65536) for cell in (0, 1, 3, 4)] if self.matrix else []
        self.orientation = _ORIENTATIONS.get(tuple(np.sign(signs).tolist()), 1)
        self.size = turned_size((self.first.width, self.first.height), self.orientation)

    def frames(
        self, *, colour: bool, on_sound: Callable[[Packet[Any]], None] | None = None
    ) -> Iterator[Frame]:
        """Yield every frame in BGR or grey, and hand the sound between them to `on_sound`."""
        converter, time = VideoReformatter(), None
        with _reading(self.path):
            for items in (self._opening, self._items):
                for item in items:
                    if isinstance(item, Packet):
                        if on_sound:
                            on_sound(item)
                        continue
                    stated = None if item.pts is None else item.pts * (self.stream.time_base or 0)
                    if time is None or (stated is not None and stated > time):
                        time = Fraction(stated or 0)
                    else:  # AVI and joined recordings have missing or disordered times.
                        time += 1 / self.rate
                    size = self.first.width, self.first.height
                    plain = converter.reformat(item, *size, "bgr24" if colour else "gray")
                    # A copy, because a frame that needed no converting is still the decoder's.
                    pixels = np.array(plain.to_ndarray(), np.uint8, order="C")
                    yield Frame(turn_pixels(pixels, self.orientation), time)

    def _decode(self) -> Iterator[av.VideoFrame | Packet[Any]]:
        reached = 0.0
        for packet in self.container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self.stream:
                yield from cast(list[av.VideoFrame], packet.decode())
            elif packet.stream in self.sounds and packet.dts is not None:
                yield packet
        # FFmpeg ends a file that was cut short as quietly as a whole one.
        stated = (self.container.duration or 0) / av.time_base
        if reached < stated - max(0.5, 2 / float(self.rate)):
            raise HaarcadeError(f"{self.path}: cut short at {reached:.1f} of {stated:.1f} seconds")


class VideoWriter:
    """Writes BGR frames, each at its own time. `close` makes the file playable.

    `source` lends its clock, rotation, colour description and capture date, and its sound can be
    passed to `copy_sound`. Nothing else of it is carried over. `suffix` overrides the path's.
    A `live` file plays even if the process is killed.
    """

    def __init__(
        self,
        path: Path,
        size: tuple[int, int],
        rate: Fraction = Fraction(30),
        source: VideoReader | None = None,
        *,
        threads: int = 0,
        live: bool = False,
        suffix: str | None = None,
    ) -> None:
        kind = CONTAINERS.get(suffix or path.suffix.lower())
        if kind is None:
            raise HaarcadeError(f"{path}: a video's name must end in {', '.join(CONTAINERS)}")
        self._container = av.open(
            str(path.absolute()),
            "w",
            format=kind,
            container_options=dict(_AS_IT_GOES) if live else {},
        )
        if kind == "webm":
            codec = "libvpx-vp9"
            options = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8"}
        else:
            codec, options = "libx264", {"crf": "18", "preset": "superfast"}
        if live:
            options |= {"lag-in-frames": "0"} if kind == "webm" else {"tune": "zerolatency"}
        stream = cast(av.VideoStream, self._container.add_stream(codec, rate, options))
        self._stream, self._converter = stream, VideoReformatter()
        self._orientation = source.orientation if source else 1
        self._tick = (source and source.stream.time_base) or Fraction(1, 90_000)
        self._last_tick: int | None = None
        stream.width, stream.height = turned_size(size, self._orientation)
        # Half-size colour needs even sides.
        stream.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        stream.time_base = stream.codec_context.time_base = self._tick
        stream.thread_type, stream.thread_count = "AUTO", threads
        stream.colorspace, stream.color_range = Colorspace.ITU601, ColorRange.MPEG
        self._sounds = {}
        if source:
            first = source.first
            if not first.format.is_rgb:
                stream.colorspace = first.colorspace
            stream.color_primaries, stream.color_trc = first.color_primaries, first.color_trc
            stream.set_display_matrix(source.matrix)
            if source.stream.sample_aspect_ratio:
                stream.codec_context.sample_aspect_ratio = source.stream.sample_aspect_ratio
            if date := source.container.metadata.get("creation_time"):
                self._container.metadata["creation_time"] = date
            for sound in source.sounds:
                self._sounds[sound.index] = self._container.add_stream_from_template(sound)

    def write(self, pixels: Pixels, time: float | Fraction) -> None:
        """Add an upright frame, to be shown from `time` seconds."""
        if self._orientation != 1:
            pixels = turn_pixels(pixels.copy(), inverse(self._orientation))
        stream = self._stream
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "bgr24")
        frame.colorspace = stream.colorspace
        frame = self._converter.reformat(
            frame, stream.width, stream.height, stream.pix_fmt, dst_color_range=ColorRange.MPEG
        )
        tick = round(time / self._tick)
        self._last_tick = tick if self._last_tick is None else max(tick, self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, self._tick
        self._container.mux(stream.encode(frame))

    def copy_sound(self, packet: Packet[Any]) -> None:
        packet.stream = self._sounds[packet.stream.index]
        self._container.mux(packet)

    def close(self) -> None:
        with self._container:
            if self._last_tick is not None:
                self._container.mux(self._stream.encode(None))
