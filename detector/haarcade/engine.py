"""What the detector asks of an engine. The native one and OpenCV's both meet it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, get_args

if TYPE_CHECKING:  # `haarcade --help` needs the presets, and should not wait for NumPy.
    from haarcade.arrays import Floats, Pixels
    from haarcade.detections import Detections

PresetName = Literal["fast", "default", "thorough"]
PRESETS: tuple[PresetName, ...] = get_args(PresetName)
SIZE_TOLERANCE = 1.25
"""An engine may return boxes this many times smaller or larger than it was asked for."""
_SMALL_SIDE, _BATCH_SIDE = 1100, 1600
"""Images are searched together while their squares would fit in one of the second side."""


class Query(NamedTuple):
    """One call's settings, already checked."""

    preset: PresetName
    min_size: float
    max_size: float | None
    threshold: float
    threads: int
    area: float | None = None
    """Where the image is a part of a picture: the whole one's area, at the same scale."""
    is_rgb: bool = False
    wants_points: bool = True
    """Without them, boxes are a little rougher too."""


class Description(NamedTuple):
    """What a model says about its objects."""

    class_names: tuple[str, ...]
    landmark_names: tuple[str, ...] = ()
    size_range: tuple[float, float] | None = None
    """The least and greatest height to search by default, in pixels. None: any."""
    uses_colour: bool = False


class Engine(Protocol):
    """Holds nothing that changes, so threads may share it.

    An image is contiguous, and grey or in colour. It is grey unless the model uses colour.
    """

    description: Description

    def default_threshold(self, preset: PresetName) -> float: ...

    def find(self, searches: Sequence[tuple[Pixels, Query]]) -> list[Detections]:
        """Each result is what that search gives alone.

        The first sets the preset, the threads and whether points are wanted.
        """

    def attention(self, image: Pixels, query: Query) -> Floats:
        """A map the size of the image: how deep the windows centred there got, from 0 to 1."""


def is_small(sides: Sequence[int]) -> bool:
    """Whether an image gains by waiting for others, to be searched with them."""
    return max(sides) <= _SMALL_SIDE


def find_in_batches(engine: Engine, searches: Iterable[tuple[Pixels, Query]]) -> list[Detections]:
    """Small images share the lanes and the calls, which takes a third off the time of each."""
    return [found for batch in _batches(searches) for found in engine.find(batch)]


def _batches(searches: Iterable[tuple[Pixels, Query]]) -> Iterator[list[tuple[Pixels, Query]]]:
    batch: list[tuple[Pixels, Query]] = []
    room = _BATCH_SIDE**2
    for search in searches:
        needed = max(search[0].shape[:2]) ** 2
        if needed > room and batch:
            yield batch
            batch, room = [], _BATCH_SIDE**2
        batch.append(search)
        if (room := room - needed) <= 0:
            yield batch
            batch, room = [], _BATCH_SIDE**2
    if batch:
        yield batch
