"""What cameras, streams and files have in common."""

from typing import Protocol

from haarcade.arrays import Pixels


class Connection(Protocol):
    """One opening of a source. Failures are HaarcadeErrors that give the cause alone."""

    description: str
    """The size, rate and format that were granted."""
    rate: float
    """Nominal frames a second."""
    is_live: bool
    """Whether frames keep coming when nobody takes them."""
    is_polled: bool
    """Whether each frame is asked for, so that the same one may well come again."""

    def read(self) -> tuple[Pixels, float] | None:
        """Wait for a BGR frame and its time in seconds. None is the end."""

    def close(self) -> None: ...


def usable_rate(claimed: float | None) -> float:
    """Drivers and streams that do not know their rate claim 0, -1 or their clock's frequency."""
    return claimed if claimed and 0 < claimed <= 1000 else 30.0
