"""Writing video files: recordings, and copies that play as their originals do."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path
from typing import IO, Any, cast

import av
import numpy as np
from av.packet import Packet
from av.video.reformatter import ColorRange

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError
from haarcade.media.filters import FilterChain
from haarcade.media.screen import BT601, UNSPECIFIED, Colours, letterbox
from haarcade.media.sound import SoundTrack
from haarcade.media.video import VideoReader

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}

# Each second reaches the disk in a form that plays without the file's closing index.
_FRAGMENTS = {"flush_packets": "1", "movflags": "hybrid_fragmented", "frag_duration": "1000000"}
_CLUSTERS = {"flush_packets": "1", "cluster_time_limit": "1000"}


class VideoWriter:
    """Writes BGR frames, each at its own time, to a file or a pipe. `close` makes it playable.

    `source` lends its clock, colour description and capture date, and its sound can be passed to
    `copy_sound`, unless `sound` is false. Nothing else of it is carried over. `threads` are the
    encoder's, and zero means every core. A `live` file plays even if the process is killed.
    `suffix` chooses the container, in place of the path's.
    """

    def __init__(
        self,
        path: Path | IO[bytes],
        size: tuple[int, int],
        rate: Fraction = Fraction(30),
        source: VideoReader | None = None,
        *,
        sound: bool = True,
        threads: int = 0,
        live: bool = False,
        suffix: str | None = None,
    ) -> None:
        kind = CONTAINERS.get(suffix or (path.suffix.lower() if isinstance(path, Path) else ".mkv"))
        if kind is None:
            raise HaarcadeError(f"{path}: a video's name must end in {', '.join(CONTAINERS)}")
        self._container = av.open(
            str(path.absolute()) if isinstance(path, Path) else path,
            "w",
            format=kind,
            container_options=dict(_FRAGMENTS if kind in ("mp4", "mov") else _CLUSTERS)
            if live
            else {},
        )
        self._size, self._tick = size, source.tick if source else Fraction(1, 90_000)
        self._last_tick: int | None = None
        name, options = _encoder_for(kind, live)
        self._stream = cast(av.VideoStream, self._container.add_stream(name, rate, options))
        codec = self._stream.codec_context
        codec.width, codec.height = size
        # Half-size colour needs even sides.
        codec.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        self._stream.time_base = codec.time_base = self._tick
        codec.thread_type, codec.thread_count = "AUTO", threads
        colours = source.screen.colours if source else Colours(BT601, UNSPECIFIED, UNSPECIFIED)
        codec.colorspace, codec.color_primaries, codec.color_trc = colours
        codec.color_range = ColorRange.MPEG
        scale = f"scale=out_color_matrix={colours.matrix}:out_range=limited:threads={threads}"
        template = av.VideoFrame(*size, "bgr24")
        self._converter = FilterChain(template, [scale, f"format={codec.pix_fmt}"], threads)
        self._sounds: dict[int, SoundTrack] = {}
        if source:
            if date := source.container.metadata.get("creation_time"):
                self._container.metadata["creation_time"] = date
            for stream in source.sounds if sound else []:
                self._sounds[stream.index] = SoundTrack(stream, self._container, source.start)

    def write(self, pixels: Pixels, time: float | Fraction) -> None:
        """Add a frame, to be shown from `time` seconds. One of another size is letterboxed."""
        pixels = np.ascontiguousarray(letterbox(pixels, self._size))
        tick = round(time / self._tick)
        self._last_tick = tick if self._last_tick is None else max(tick, self._last_tick + 1)
        for frame in self._converter.run(av.VideoFrame.from_numpy_buffer(pixels, "bgr24")):
            frame.pts, frame.time_base = self._last_tick, self._tick
            self._container.mux(self._stream.encode(frame))

    def copy_sound(self, packet: Packet[Any]) -> None:
        if track := self._sounds.get(packet.stream_index):
            track.write(packet)

    def close(self) -> None:
        with self._container:
            if self._last_tick is not None:
                self._container.mux(self._stream.encode(None))
                for track in self._sounds.values():
                    track.finish()


def _encoder_for(container: str, live: bool) -> tuple[str, dict[str, str]]:
    if container == "webm":
        options = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8"}
        return "libvpx-vp9", options | ({"lag-in-frames": "0"} if live else {})
    options = {"crf": "18", "preset": "superfast"}
    return "libx264", options | ({"tune": "zerolatency"} if live else {})
