"""Making and inspecting small videos with PyAV alone."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np


def make_clip(
    path,
    pictures,
    *,
    ticks=None,
    rotation=0,
    mirrored=False,
    sound=False,
    tags=None,
    colorspace=None,
    full_range=False,
):
    """Write BGR pictures at `ticks` twenty-fifths of a second."""
    ticks = ticks or range(len(pictures))
    with av.open(path, "w") as container:
        container.metadata.update(tags or {})
        video = container.add_stream("libx264", 25, {"crf": "10", "preset": "ultrafast"})
        codec = video.codec_context
        codec.height, codec.width = pictures[0].shape[:2]
        if colorspace:
            codec.colorspace, codec.color_range = colorspace, 2 if full_range else 1
        if sound:
            audio = container.add_stream("aac", 16_000, layout="mono")
            tone = np.sin(np.arange(640 * (ticks[-1] + 1), dtype=np.float32) / 5)
            samples = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            samples.sample_rate, samples.pts = 16_000, 0
            container.mux(audio.encode(samples) + audio.encode())
        for picture, tick in zip(pictures, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")
            frame.pts = tick
            container.mux(video.encode(frame))
        container.mux(video.encode())
    if rotation or mirrored:
        _set_display_matrix(Path(path), rotation, mirrored)


def _set_display_matrix(path, degrees, mirrored):
    """Edit an MP4's first track header, since older PyAVs cannot write a rotation."""
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    matrix = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1 << 14]]) * (1 << 16)
    matrix[:, 0] *= -1 if mirrored else 1
    content = bytearray(path.read_bytes())
    start = content.rindex(b"moov")
    start = content.index(b"tkhd", start) + 44
    content[start : start + 36] = matrix.round().astype(">i4").tobytes()
    path.write_bytes(content)


def packets(path, kind):
    """Return the time and content of each "audio" or "video" packet."""
    with av.open(path) as container:
        return [
            (Fraction(packet.pts * packet.time_base), bytes(packet))
            for packet in container.demux()
            if packet.stream.type == kind and packet.size
        ]
