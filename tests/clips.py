"""Making and inspecting small videos with PyAV alone."""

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
        video.height, video.width = pictures[0].shape[:2]
        video.set_display_rotation(rotation, hflip=mirrored)
        if colorspace:
            video.colorspace, video.color_range = colorspace, 2 if full_range else 1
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


def packets(path, kind):
    """Return the time and content of each "audio" or "video" packet."""
    with av.open(path) as container:
        return [
            (packet.pts * packet.time_base, bytes(packet))
            for packet in container.demux()
            if packet.stream.type == kind and packet.size
        ]
