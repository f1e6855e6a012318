"""The public detector: checks its arguments, then hands the image to the model's engine."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from haarcade.arrays import ChannelOrder, Floats, Pixels
from haarcade.checks import check_choice, check_flag, check_number
from haarcade.detections import Detections
from haarcade.engine import PRESETS, PresetName, Query, find_in_batches, is_small
from haarcade.errors import ImageError, UsageError
from haarcade.media.images import ImageInput, to_pixels
from haarcade.models import open_engine, read_model
from haarcade.threads import map_runs, thread_count
from haarcade.turned import find_at_any_angle

SMALLEST_SIZE, LARGEST_SIZE = 8, 1_000_000
DEFAULT_MIN_SIZE = 24
_RUN = 12
"""Images of a batch that a thread takes at once."""


class DetectOptions(TypedDict, total=False):
    channels: ChannelOrder
    rotate: bool
    preset: PresetName | None
    min_size: float | None
    max_size: float | None
    threshold: float | None
    threads: int | None


class Detector:
    """Finds objects in images. Threads may share one, and it survives pickling and forking.

    `model` is "face", a model file, or an OpenCV cascade's XML. `preset` is "fast", "default" or
    "thorough". `min_size` and `max_size` are the heights in pixels of the objects to find, and
    `threshold` is the lowest score to keep; for each, None is the model's own. `threads=None`
    uses every core.
    """

    def __init__(
        self,
        model: str | PathLike[str] = "face",
        preset: PresetName = "default",
        min_size: float | None = None,
        threshold: float | None = None,
        threads: int | None = None,
        *,
        max_size: float | None = None,
    ) -> None:
        _check_settings(preset, min_size, max_size, threshold)
        check_choice("preset", preset, PRESETS)
        self.preset, self.threads = preset, thread_count(threads)
        content = read_model(model)
        self.fingerprint = hashlib.sha256(content).hexdigest()
        self.engine = open_engine(content, model)
        self.class_names, self.landmark_names, self.size_range, self.uses_colour = (
            self.engine.description
        )
        self._given_sizes = min_size, max_size
        self.min_size, self.max_size = _sizes(min_size, max_size, self.size_range)
        self.threshold = self.engine.default_threshold(preset) if threshold is None else threshold

    @overload
    def detect(  # type: ignore[overload-overlap]  # Text, bytes, files and arrays iterate too.
        self, image: ImageInput, **options: Unpack[DetectOptions]
    ) -> Detections: ...
    @overload
    def detect(
        self, image: Iterable[ImageInput], **options: Unpack[DetectOptions]
    ) -> list[Detections]: ...
    def detect(
        self,
        image: Any,
        *,
        channels: ChannelOrder = "bgr",
        rotate: bool = False,
        preset: PresetName | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        threshold: float | None = None,
        threads: int | None = None,
    ) -> Detections | list[Detections]:
        """Search a path, bytes, a binary file, a PIL image, or a uint8 array.

        A list or an iterator of these is searched on all threads, and gives a list in its order.
        `channels` is the order of an array's colours. `rotate` also finds objects that lie
        sideways or upside down. The other keywords override the detector's for this call alone.
        """
        query = self._query(preset, min_size, max_size, threshold, threads)
        check_flag("rotate", rotate)
        find = partial(find_at_any_angle if rotate else find_in_batches, self.engine)
        if not _is_batch(image):
            return find([self._search(image, query, channels)])[0]
        images = list(image)
        each = query._replace(threads=max(query.threads // max(len(images), 1), 1))

        def find_run(run: slice) -> list[Detections]:
            found, small = list[Detections](), []
            for index in range(run.start, run.stop):
                try:
                    search = self._search(images[index], each, channels)
                    # A large one goes alone: it may be refused, and is not to be kept waiting.
                    if is_small(search[0].shape[:2]):
                        small.append(search)
                    else:
                        found, small = [*found, *find(small), *find([search])], []
                except ImageError as error:
                    raise ImageError(f"item {index} of the batch: {error}") from error
            return [*found, *find(small)]

        length = min(max(len(images) // query.threads, 1), _RUN)
        return list(chain(*map_runs(find_run, len(images), length, query.threads)))

    def attention(self, image: ImageInput, *, channels: ChannelOrder = "bgr") -> Floats:
        """A map the size of the image: how deep the windows centred there got, from 0 to 1."""
        query = self._query(None, None, None, None, None)
        pixels = to_pixels(image, colour=self.uses_colour, channels=channels)
        return self.engine.attention(pixels, query)

    def _query(
        self,
        preset: PresetName | None,
        min_size: float | None,
        max_size: float | None,
        threshold: float | None,
        threads: int | None,
    ) -> Query:
        _check_settings(preset, min_size, max_size, threshold)
        if min_size is None and max_size is None:
            sizes = self.min_size, self.max_size
        else:
            least, most = self._given_sizes
            sizes = _sizes(min_size or least, max_size or most, self.size_range)
        threshold = self.threshold if threshold is None else threshold
        threads = self.threads if threads is None else thread_count(threads)
        return Query(preset or self.preset, *sizes, threshold, threads)

    def _search(
        self, image: ImageInput, query: Query, channels: ChannelOrder
    ) -> tuple[Pixels, Query]:
        if channels == "rgb" and self.uses_colour and isinstance(image, np.ndarray):
            # The engine reads either order, which spares a copy.
            query, channels = query._replace(is_rgb=True), "bgr"
        return to_pixels(image, colour=self.uses_colour, channels=channels), query


def _is_batch(image: object) -> bool:
    # A file is an iterator too, of lines.
    return isinstance(image, (list, tuple, Iterator)) and not hasattr(image, "read")


def _check_settings(preset: object, min_size: object, max_size: object, threshold: object) -> None:
    if preset is not None:
        check_choice("preset", preset, PRESETS)
    if min_size is not None:
        check_number("min_size", min_size, SMALLEST_SIZE, LARGEST_SIZE)
    if max_size is not None:
        check_number("max_size", max_size, SMALLEST_SIZE)
    if threshold is not None:
        check_number("threshold", threshold, 0, 1)


def _sizes(
    min_size: float | None, max_size: float | None, own: tuple[float, float] | None
) -> tuple[float, float | None]:
    """Fill in the sizes not given from the model's own range, unless those given lie outside it."""
    if own is None or (min_size or 0) >= own[1] or (max_size or math.inf) <= own[0]:
        own = DEFAULT_MIN_SIZE, math.inf
    least, most = min_size or max(own[0], SMALLEST_SIZE), max_size or own[1]
    if most < least:
        raise UsageError(f"max_size must be at least min_size ({least:g}), not {most:g}")
    return least, most if most < math.inf else None
