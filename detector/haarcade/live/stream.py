"""Opening a video file or a network stream through PyAV."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError
from haarcade.live.connection import usable_rate
from haarcade.live.pace import Pace
from haarcade.media.video import VideoReader, open_video

OPEN_SECONDS = 10.0
READ_SECONDS = 10.0
_STREAM_OPTIONS = {
    # Over UDP, lost packets smear the picture. FFmpeg falls back to it if TCP is refused.
    "rtsp_flags": "prefer_tcp",
    # In microseconds. Left alone, FFmpeg studies a stream for five seconds before the first frame.
    "analyzeduration": "500000",
}
# These deliver several seconds of frames at once.
_SEGMENTED_FORMATS = ("hls", "dash")
_NAMELESS = Path("stream")


def open_file(path: Path) -> "Video":
    with _cause_alone(path), ExitStack() as resources:
        return Video(resources.enter_context(open_video(path)), resources.pop_all())


def open_url(url: str) -> "Video | Stream":
    """An address whose video has a known length is a file like any other."""
    with _cause_alone(_NAMELESS), ExitStack() as resources:
        container = av.open(
            url,
            container_options=_STREAM_OPTIONS,
            timeout=(OPEN_SECONDS, READ_SECONDS),
            metadata_errors="replace",
        )
        resources.enter_context(container)
        if container.duration:
            return Video(VideoReader(_NAMELESS, container, 0), resources.pop_all())
        stream = Stream(container)
        resources.pop_all()
        return stream


@contextmanager
def _cause_alone(path: Path) -> Iterator[None]:
    """FFmpeg's errors quote the address, password and all."""
    try:
        yield
    except av.ExitError:
        raise HaarcadeError("timed out") from None
    except av.FFmpegError as error:
        raise HaarcadeError(error.strerror) from None
    except HaarcadeError as error:
        raise HaarcadeError(str(error).removeprefix(f"{path}: ")) from None


class Video:
    is_live = False

    def __init__(self, reader: VideoReader, resources: ExitStack) -> None:
        self._path = reader.path
        self._frames = reader.frames(colour=True)
        self.close = resources.close
        self.rate = usable_rate(float(reader.rate))
        self.description = f"{reader.size[0]}x{reader.size[1]}, {self.rate:.4g} frames a second"

    def read(self) -> tuple[Pixels, float] | None:
        with _cause_alone(self._path):
            frame = next(self._frames, None)
        return frame and (frame.pixels, float(frame.time))


class Stream:
    is_live = True

    def __init__(self, container: InputContainer) -> None:
        video = container.streams.best("video")
        if video is None or video.codec_context is None:
            raise HaarcadeError("holds no video that can be decoded")
        self._container = container
        self._frames = self._decode(cast(av.VideoStream, video))
        self._converter = VideoReformatter()
        self._pace = Pace() if container.format.name in _SEGMENTED_FORMATS else None
        self.rate = usable_rate(float(video.guessed_rate or 0))
        self.description = video.codec_context.name

    def read(self) -> tuple[Pixels, float] | None:
        with _cause_alone(_NAMELESS):
            frame = next(self._frames, None)
            if frame is None:
                return None
            image = np.array(self._converter.reformat(frame, format="bgr24").to_ndarray(), np.uint8)
        if self._pace and frame.time is not None:
            time.sleep(self._pace.seconds_until(frame.time))
        return image, time.monotonic()

    def close(self) -> None:
        self._container.close()

    def _decode(self, video: av.VideoStream) -> Iterator[av.VideoFrame]:
        for packet in self._container.demux(video):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                continue  # Joined between key frames, or a packet was lost.
            for frame in frames:
                self.description = f"{frame.width}x{frame.height}, {video.codec_context.name}"
                yield frame
