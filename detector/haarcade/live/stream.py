"""Opening a video file, standard input, a network stream or a snapshot address through PyAV."""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.connection import usable_rate
from haarcade.live.pace import Pace
from haarcade.media.containers import open_container
from haarcade.media.video import VideoReader, open_video

OPEN_SECONDS = 10.0
READ_SECONDS = 10.0
SNAPSHOTS_A_SECOND = 5.0
# In microseconds. Left alone, FFmpeg studies a stream for five seconds before the first frame.
_PROMPT = {"analyzeduration": "500000"}
# Over UDP, lost packets smear the picture. FFmpeg falls back to it if TCP is refused.
_RTSP = _PROMPT | {"rtsp_flags": "prefer_tcp"}
# With other protocols, a playlist on standard input would have FFmpeg fetch what it names.
_PIPE = _PROMPT | {"protocol_whitelist": "fd"}
# These deliver several seconds of frames at once.
_SEGMENTED_FORMATS = ("hls", "dash")
_NAMELESS = Path("stream")


def open_file(path: Path) -> "Video":
    with _cause_alone(path), ExitStack() as resources:
        return Video(resources.enter_context(open_video(path)), resources.pop_all())


def open_pipe(fps: float | None) -> "Video":
    """`fps` replaces the frames' own times, which formats such as bare H.264 only guess."""
    try:
        with _cause_alone(_NAMELESS), ExitStack() as resources:
            container = resources.enter_context(open_container("fd:", _PIPE))
            reader = VideoReader(_NAMELESS, container, 0, live=True)
            return Video(reader, resources.pop_all(), fps=fps)
    except HaarcadeError as error:
        raise HaarcadeError(
            f"{error}. Pipe in a format that plays from its start, such as Matroska or MPEG-TS"
        ) from None


def open_url(url: str, fps: float | None) -> "Video | Snapshots":
    """An address whose video has a known length is a file like any other."""
    video = _open_address(url)
    try:
        if video.is_one_picture():
            return Snapshots(url, video, fps or SNAPSHOTS_A_SECOND)
        if fps:
            raise UsageError("fps is for cameras and snapshot addresses, and this is a stream")
    except BaseException:
        video.close()
        raise
    return video


def _open_address(url: str) -> "Video":
    with _cause_alone(_NAMELESS), ExitStack() as resources:
        options = _RTSP if url.startswith("rtsp") else _PROMPT
        container = open_container(url, options, (OPEN_SECONDS, READ_SECONDS))
        resources.enter_context(container)
        is_live = not container.duration
        reader = VideoReader(_NAMELESS, container, 0, live=is_live)
        return Video(reader, resources.pop_all(), is_live=is_live)


@contextmanager
def _cause_alone(path: Path) -> Iterator[None]:
    """FFmpeg's errors quote the address, password and all."""
    try:
        yield
    except (av.FFmpegError, HaarcadeError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, av.ExitError):
            raise HaarcadeError("timed out") from None
        text = error.strerror if isinstance(error, av.FFmpegError) else str(error)
        raise HaarcadeError(str(text).removeprefix(f"{path}: ")) from None


class Video:
    is_polled = False

    def __init__(
        self,
        reader: VideoReader,
        resources: ExitStack,
        *,
        is_live: bool = False,
        fps: float | None = None,
    ) -> None:
        self._path, self._format = reader.path, reader.container.format.name
        self._frames = reader.frames(colour=True)
        if fps:
            numbered = enumerate(self._frames)
            self._frames = (frame._replace(time=n / Fraction(fps)) for n, frame in numbered)
        self._pace = Pace() if is_live and self._format in _SEGMENTED_FORMATS else None
        self.close, self.is_live, self.size = resources.close, is_live, reader.size
        self.rate = fps or usable_rate(float(reader.rate))
        detail = reader.stream.codec_context.name if is_live else f"{self.rate:.4g} frames a second"
        self.description = f"{self.size[0]}x{self.size[1]}, {detail}"

    def is_one_picture(self) -> bool:
        """FFmpeg has the same formats for one image and for many that follow each other."""
        if not (self._format in ("image2", "mjpeg") or self._format.endswith("_pipe")):
            return False
        with _cause_alone(self._path):
            opening = list(islice(self._frames, 2))
        self._frames = chain(opening, self._frames)
        return len(opening) == 1

    def read(self) -> tuple[Pixels, float] | None:
        with _cause_alone(self._path):
            frame = next(self._frames, None)
        if frame and self._pace:
            time.sleep(self._pace.seconds_until(float(frame.time)))
        return frame and (frame.pixels, float(frame.time))


class Snapshots:
    """An address that gives one picture each time that it is asked."""

    is_live = is_polled = True

    def __init__(self, url: str, first: Video, rate: float) -> None:
        self._url, self._fetched, self.rate = url, [first], rate
        self._due = time.monotonic()
        self.description = f"{first.size[0]}x{first.size[1]}, {rate:g} snapshots a second"

    def read(self) -> tuple[Pixels, float] | None:
        time.sleep(max(0.0, self._due - time.monotonic()))
        self._due = time.monotonic() + 1 / self.rate
        gc.collect(1)  # PyAV's filters are reference cycles, which hold pictures and threads.
        with closing(self._fetched.pop() if self._fetched else _open_address(self._url)) as video:
            return video.read()

    def close(self) -> None:
        for video in self._fetched:
            video.close()
