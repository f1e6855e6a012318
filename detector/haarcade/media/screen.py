"""Turning decoded frames into what a player shows: progressive, square-pixelled, upright, 8-bit."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby
from typing import NamedTuple, cast

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type as SideData

from haarcade.arrays import Pixels
from haarcade.media.containers import as_fraction
from haarcade.media.filters import FilterChain
from haarcade.media.hdr import HLG, PQ, tone_map
from haarcade.media.orientation import turn_pixels, turned_size

# FFmpeg's numbers for colour descriptions.
BT709, UNSPECIFIED, BT601 = 1, 2, 6
_CONVERTIBLE_MATRICES = (1, 4, 5, 6, 7, 9)

_MAX_PIXEL_ASPECT = 8  # Beyond this the file is mistaken.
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


class DecodedFrame(NamedTuple):
    frame: av.VideoFrame
    time: Fraction


class ShownFrame(NamedTuple):
    pixels: Pixels
    time: Fraction
    """In seconds from the file's start."""


class Colours(NamedTuple):
    matrix: int
    primaries: int
    transfer: int


class Screen:
    """Shows one stream's frames. Only a decoded frame tells the rotation, so it takes the first."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame, threads: int) -> None:
        self._codec, self._threads = stream.codec_context, threads
        # A container's word on the pixels' shape wins. The codec's may change along the way.
        aspect = as_fraction(stream.sample_aspect_ratio)
        self._fixed_aspect = aspect != as_fraction(self._codec.sample_aspect_ratio) and aspect
        self._transfer = self._codec.color_trc
        self._is_hdr = self._transfer in (PQ, HLG)
        self.orientation = _orientation_of(first)
        self.size = turned_size(self._stretched_size(first), self.orientation)
        """Of the first frame."""
        self.colours = (
            Colours(BT709, BT709, BT709)
            if self._is_hdr
            else Colours(_matrix_of(first), self._codec.color_primaries, self._transfer)
        )
        """How a copy of the shown frames must be described."""

    def show(self, frames: Iterable[DecodedFrame], *, colour: bool) -> Iterator[ShownFrame]:
        """Yield each frame in BGR or grey, at its own size. Interlaced ones come a frame late."""
        times: deque[Fraction] = deque()
        for (_, filters), run in groupby(frames, lambda item: self._recipe(item.frame, colour)):
            first = next(run)
            filter_chain = FilterChain(first.frame, filters, self._threads)
            for item in chain([first], run, [None]):
                if item:
                    times.append(item.time)
                for frame in filter_chain.run(item.frame if item else None):
                    yield ShownFrame(self._pixels(frame, colour), times.popleft())

    def _recipe(self, frame: av.VideoFrame, colour: bool) -> tuple[object, list[str]]:
        """Return what a filter chain must be built anew for, and its filters."""
        width, height = self._stretched_size(frame)
        matrix = "auto" if frame.format.is_rgb else _matrix_of(frame)
        filters = ["yadif"] if frame.interlaced_frame and frame.height > 2 else []
        filters += [
            # The scaler refuses descriptions that it does not know, and cameras write such.
            f"setparams=colorspace={matrix}:color_primaries=unknown:color_trc=unknown",
            f"scale={width}:{height}:out_range=full:threads={self._threads}",
            f"format={'bgr48le' if self._is_hdr else 'bgr24' if colour else 'gray'}",
        ]
        layout = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range
        return layout, filters

    def _stretched_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        """Make the pixels square by stretching one side, to an even length."""
        aspect = self._fixed_aspect or as_fraction(self._codec.sample_aspect_ratio)
        if 1 < aspect <= _MAX_PIXEL_ASPECT:
            return 2 * round(frame.width * aspect / 2), frame.height
        if 1 / _MAX_PIXEL_ASPECT <= aspect < 1:
            return frame.width, 2 * round(frame.height / aspect / 2)
        return frame.width, frame.height

    def _pixels(self, frame: av.VideoFrame, colour: bool) -> Pixels:
        if self._is_hdr:
            pixels = tone_map(frame.to_ndarray(), self._transfer, colour=colour)
        else:  # A copy, because a frame that needed no converting is still the decoder's.
            pixels = np.array(frame.to_ndarray(), np.uint8, order="C")
        return turn_pixels(pixels, self.orientation)


def _matrix_of(frame: av.VideoFrame) -> int:
    if frame.format.is_rgb:
        return BT601
    return frame.colorspace if frame.colorspace in _CONVERTIBLE_MATRICES else UNSPECIFIED


def _orientation_of(frame: av.VideoFrame) -> int:
    side_data = frame.side_data.get(SideData.DISPLAYMATRIX)
    if not side_data:
        return 1
    corner = np.frombuffer(bytes(side_data), np.int32)[[0, 1, 3, 4]] / 65536
    signs = np.sign(corner) * (abs(corner) > abs(corner).max() / 8)
    return _ORIENTATIONS.get(tuple(signs.astype(int).tolist()), 1)


def letterbox(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Fit a picture into `size` between black bars. One of that size is returned as it is."""
    height, width = pixels.shape[:2]
    if (width, height) == size:
        return pixels
    scale = min(size[0] / width, size[1] / height)
    width, height = max(round(width * scale), 1), max(round(height * scale), 1)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    fitted = cv2.resize(pixels, (width, height), interpolation=method)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    bars = top, size[1] - height - top, left, size[0] - width - left
    return cast(Pixels, cv2.copyMakeBorder(fitted, *bars, cv2.BORDER_CONSTANT))
