"""Opening a video file or a network stream through PyAV."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError
from haarcade.live.connection import usable_rate
from haarcade.live.pace import Pace
from haarcade.media.containers import open_container
from haarcade.media.video import VideoReader, open_video

OPEN_SECONDS = 10.0
READ_SECONDS = 10.0
_STREAM_OPTIONS = {
    # In microseconds. Left alone, FFmpeg studies a stream for five seconds before the first frame.
    "analyzeduration": "500000",
}
# Over UDP, lost packets smear the picture. FFmpeg falls back to it if TCP is refused.
_RTSP_OPTIONS = _STREAM_OPTIONS | {"rtsp_flags": "prefer_tcp"}
# These deliver several seconds of frames at once.
_SEGMENTED_FORMATS = ("hls", "dash")
_NAMELESS = Path("stream")


def open_file(path: Path) -> "Video":
    with _cause_alone(path), ExitStack() as resources:
        return Video(resources.enter_context(open_video(path)), resources.pop_all())


def open_url(url: str) -> "Video | Stream":
    """An address whose video has a known length is a file like any other."""
    with _cause_alone(_NAMELESS), ExitStack() as resources:
        options = _RTSP_OPTIONS if url.lower().startswith("rtsp") else _STREAM_OPTIONS
        container = open_container(url, options, (OPEN_SECONDS, READ_SECONDS))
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
        reader = VideoReader(_NAMELESS, container, 0, live=True)
        self._frames = reader.frames(colour=True)
        self._pace = Pace() if container.format.name in _SEGMENTED_FORMATS else None
        self.close = container.close
        self.rate = usable_rate(float(reader.stream.guessed_rate or 0))
        self.description = f"{reader.size[0]}x{reader.size[1]}, {reader.stream.codec_context.name}"

    def read(self) -> tuple[Pixels, float] | None:
        with _cause_alone(_NAMELESS):
            frame = next(self._frames, None)
        if frame is None:
            return None
        if self._pace:
            time.sleep(self._pace.seconds_until(float(frame.time)))
        return frame.pixels, time.monotonic()
