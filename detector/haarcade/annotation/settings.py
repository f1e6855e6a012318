"""What a run was asked to do, in a form that can be sent to another machine."""

from dataclasses import dataclass
from typing import TypeVar

from haarcade.arrays import Floats
from haarcade.drawing.styles import REDACTING_STYLES
from haarcade.engine import PresetName

# Raise this when the same settings come to give other results, so that reruns redo them.
REVISION = 1
# A score is doubtful when its odds are within this factor of the threshold's.
DOUBT = 3

Score = TypeVar("Score", float, Floats)


def scale_odds(score: Score, factor: float) -> Score:
    scaled: Score = factor * score / (factor * score + (1 - score))
    return scaled


@dataclass(frozen=True)
class Settings:
    model: str
    fingerprint: str
    preset: PresetName
    min_size: float
    threshold: float
    rotate_photos: bool
    rotate_videos: bool
    style: str
    images: bool

    @property
    def redacts(self) -> bool:
        return self.style in REDACTING_STYLES

    @property
    def near_miss(self) -> float:
        """The lowest score that is worth a second look."""
        return scale_odds(self.threshold, 1 / DOUBT)

    def is_doubtful(self, score: float) -> bool:
        return self.near_miss <= score < scale_odds(self.threshold, DOUBT)

    def rotates(self, video: bool) -> bool:
        return self.rotate_videos if video else self.rotate_photos

    def search_key(self, video: bool) -> str:
        """Everything but the file itself that decides what is found in it."""
        rotate = self.rotates(video)
        parts = (
            REVISION,
            self.fingerprint,
            self.preset,
            float(self.min_size),
            self.threshold,
            rotate,
        )
        return " ".join(map(str, parts))
