"""What the page asks of either job, in values that travel as JSON."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypedDict

from haarcade.arrays import Pixels

PageBox = dict[str, Any]
"""x, y, width, height, label and frame. The page hands back any other fields as they came."""


class Setup(TypedDict):
    job: Literal["review", "redaction", "label"]
    title: str
    classes: Sequence[str]


class Row(TypedDict):
    """A picture in the list."""

    number: int
    name: str
    state: Literal["unchecked", "flagged", "started", "checked", "failed"]
    reason: str


class Reason(TypedDict):
    text: str
    box: Sequence[float] | None
    frame: int


class Sheet(TypedDict):
    """A photo or a video with all that is drawn on it."""

    row: Row
    revision: int
    frames: int
    times: Sequence[float]
    """Of a video's frames, in seconds. Empty for a photo."""
    cuts: Sequence[int]
    boxes: list[PageBox]
    suggestions: list[PageBox]
    reasons: list[Reason]


class Activity(TypedDict):
    """The work in the background."""

    doing: str
    """Empty when there is none."""
    done: float | None
    """From 0 to 1, where that is known."""
    problems: list[str]
    notes: list[str]
    orderings: int
    """Rises when the pictures have a new order."""


class Workspace(Protocol):
    """Many threads call it at once."""

    def setup(self) -> Setup: ...

    def rows(self) -> list[Row]:
        """Return every picture, in the order in which a person should look at them."""

    def sheet(self, number: int) -> Sheet: ...

    def pixels(self, number: int, frame: int, styled: bool) -> Pixels: ...

    def save(self, number: int, revision: int, boxes: list[PageBox], checked: bool) -> Sheet:
        """Raise StaleRevisionError, and change nothing, unless `revision` is the latest."""

    def activity(self) -> Activity: ...
