"""What the detector asks of an engine. The native one and OpenCV's both meet it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, get_args

if TYPE_CHECKING:  # `haarcade --help` needs the presets, and should not wait for NumPy.
    from haarcade.arrays import Floats, Pixels
    from haarcade.detections import Detections

PresetName = Literal["fast", "default", "thorough"]
PRESETS: tuple[PresetName, ...] = get_args(PresetName)
SIZE_TOLERANCE = 1.25
"""An engine may return boxes this many times smaller or larger than it was asked for."""


class Query(NamedTuple):
    """One call's settings, already checked."""

    preset: PresetName
    min_size: float
    max_size: float | None
    threshold: float
    threads: int
    area: float | None = None
    """Where the image is a part of a picture: the whole one's area, at the same scale."""


class Description(NamedTuple):
    """What a model says about its objects."""

    class_names: tuple[str, ...]
    landmark_names: tuple[str, ...] = ()
    size_range: tuple[float, float] | None = None
    """The least and greatest height to search by default, in pixels. None: any."""
    uses_colour: bool = False


class Engine(Protocol):
    """Holds nothing that changes, so threads may share it.

    An image is contiguous, and grey or BGR. It is grey unless the model uses colour.
    """

    description: Description

    def default_threshold(self, preset: PresetName) -> float: ...

    def find(self, image: Pixels, query: Query) -> Detections: ...

    def attention(self, image: Pixels, query: Query) -> Floats:
        """A map the size of the image: how deep the windows centred there got, from 0 to 1."""
