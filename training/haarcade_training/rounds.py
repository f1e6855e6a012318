"""What a trainer hands back as it works, whichever kind of cascade it builds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from haarcade.arrays import Array
from haarcade_training.datasets.photo import Photo


class Status(NamedTuple):
    """Progress within a round."""

    activity: str
    done: float
    """Estimated share of the whole training, from 0 to 1."""


class Round(NamedTuple):
    name: str
    trees: int
    hit_rate: float
    """Share of held-out objects that the cascade so far keeps."""
    false_alarm_rate: float
    """Share of background windows that it keeps."""
    errors: list[float]
    """Weighted training error after each of this round's trees; empty for a regressor."""
    bounds: list[float]
    """AdaBoost's bound on each of those errors: the mean exponential loss."""


class Rectangle(NamedTuple):
    """Part of a feature, in units of the object's box, whose top-left corner is (0, 0)."""

    x: float
    y: float
    width: float
    height: float
    weight: float


@dataclass(frozen=True)
class Snapshot:
    """The state after a round: a usable model, and all that is needed to carry on from it."""

    model: bytes
    """The content of the model file."""
    rounds: list[Round]
    first_features: list[list[Rectangle]]
    state: Mapping[str, Array] = field(default_factory=dict)
    ending: str | None = None
    """In the last snapshot: why training ended, in plain words."""
    judged_model: bytes | None = None
    """Where `model` was finally fitted on the held-out photos too: the model before that fit."""


class Trainer(Protocol):
    """A frozen dataclass of settings. The same settings and photos give the same snapshots."""

    def grow(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        resume: Snapshot | None,
        threads: int,
        report: Callable[[Status], None],
    ) -> Iterator[Snapshot]: ...
