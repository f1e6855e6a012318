"""Carrying a sound track into a copy: as it is where the container allows, else encoded anew."""

from __future__ import annotations

import io
from fractions import Fraction
from typing import Any, cast

import av
from av.container import OutputContainer
from av.packet import Packet

from haarcade.media.containers import as_fraction

_RATE = 48_000
_BITS_PER_CHANNEL = 96_000
_LAYOUTS = {1: "mono", 6: "5.1", 8: "7.1"}  # Any other number of channels becomes stereo.


class SoundTrack:
    """`start` is where the source's clock stands at the copy's time zero."""

    def __init__(self, source: av.AudioStream, output: OutputContainer, start: Fraction) -> None:
        self._output = output
        self._shift = -round(start / as_fraction(source.time_base))
        self._last_start: int | None = None
        self._last_duration = 0
        self._encoder: _Encoder | None = None
        if _fits(source, output.format.name):
            self._stream = output.add_stream_from_template(source)
        else:
            self._encoder = _Encoder(source, output)

    def write(self, packet: Packet[Any]) -> None:
        self._restamp(packet)
        if self._encoder:
            self._encoder.write(packet)
        else:
            packet.stream = self._stream
            self._output.mux(packet)

    def finish(self) -> None:
        if self._encoder:
            self._encoder.finish()

    def _restamp(self, packet: Packet[Any]) -> None:
        """Keep times rising, as muxers demand, though stamps are missing or start again."""
        start = None if packet.dts is None else packet.dts + self._shift
        if self._last_start is not None and (start is None or start <= self._last_start):
            expected = self._last_start + max(self._last_duration, 1)
            # Blocks that a container laces together share a stamp, and are no new beginning.
            if start is not None and (expected - start) * packet.time_base > 0.5:
                self._shift += expected - start
            start = expected
        start = start or 0
        # An MP4 leaves out a last packet that has no duration.
        step = 0 if self._last_start is None else start - self._last_start
        packet.duration = self._last_duration = packet.duration or step
        packet.pts = packet.dts = self._last_start = start


def _fits(source: av.AudioStream, container: str) -> bool:
    """Only writing a header shows whether a container takes a codec with these settings."""
    if container == "mp4" and source.codec_context.layout.name.endswith(" channels"):
        return False  # It refuses channels that have no positions, but only on closing.
    try:
        with av.open(io.BytesIO(), "w", format=container) as trial:
            trial.add_stream_from_template(source)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


class _Encoder:
    def __init__(self, source: av.AudioStream, output: OutputContainer) -> None:
        self._output = output
        layout = _LAYOUTS.get(source.codec_context.layout.nb_channels, "stereo")
        codec = "libopus" if output.format.name == "webm" else "aac"
        self._stream = cast(av.AudioStream, output.add_stream(codec, _RATE, layout=layout))
        self._codec = self._stream.codec_context
        self._codec.bit_rate = _BITS_PER_CHANNEL * self._codec.layout.nb_channels
        self._resampler: av.AudioResampler | None = None
        self._input_form: object = None
        self._next_sample: int | None = None

    def write(self, packet: Packet[Any]) -> None:
        try:
            frames = cast(list[av.AudioFrame], packet.decode())
        except av.FFmpegError:
            return  # A player skips damaged sound too.
        for frame in frames:
            # Broadcasts change between stereo and surround, and a resampler takes one form only.
            form = frame.format.name, frame.layout.name, frame.sample_rate
            if self._resampler is None or form != self._input_form:
                self._resampler = av.AudioResampler(self._codec.format, self._codec.layout, _RATE)
                self._input_form = form
            for resampled in self._resampler.resample(frame):
                self._encode(resampled)

    def finish(self) -> None:
        self._output.mux(self._stream.encode(None))

    def _encode(self, frame: av.AudioFrame) -> None:
        """Lay samples end to end, since stamps are coarser than they, but keep real gaps."""
        stated = round((frame.time or 0) * _RATE)
        if self._next_sample is None or stated > self._next_sample + _RATE // 10:
            self._next_sample = stated
        frame.pts, frame.time_base = self._next_sample, Fraction(1, _RATE)
        self._next_sample += frame.samples
        self._output.mux(self._stream.encode(frame))
