"""Turning tracks into arrivals and departures."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from haarcade.checks import check_number
from haarcade.tracking.tracker import Frame


@dataclass
class Visit:
    number: int
    label: str
    start: float
    box: list[float]
    """Where it was last seen."""
    duration: float = 0.0
    """From its first sighting to its last."""
    announced: bool = False


class Event(NamedTuple):
    kind: Literal["enter", "leave"]
    time: float
    visit: Visit


class Presence:
    """A visit shorter than `min_duration` seconds gives no event; any other gives two."""

    def __init__(self, min_duration: float = 0) -> None:
        check_number("min_duration", min_duration, 0, 86_400)
        self._min_duration = min_duration
        self._visits: dict[int, Visit] = {}
        self._time = 0.0

    def update(self, frame: Frame) -> list[Event]:
        self._time = frame.time
        events = self._leave(self._visits.keys() - frame.present)
        for number, found in zip(frame.ids.tolist(), frame.detections, strict=True):
            visit = self._visits.setdefault(number, Visit(number, found.label, frame.time, []))
            visit.box, visit.duration = found.box.tolist(), frame.time - visit.start
            if not visit.announced and visit.duration >= self._min_duration:
                visit.announced = True
                events.append(Event("enter", frame.time, visit))
        return events

    def end(self) -> list[Event]:
        """Whoever is still there leaves with the last frame."""
        return self._leave(set(self._visits))

    def _leave(self, numbers: set[int]) -> list[Event]:
        visits = [self._visits.pop(number) for number in sorted(numbers)]
        return [Event("leave", self._time, visit) for visit in visits if visit.announced]
