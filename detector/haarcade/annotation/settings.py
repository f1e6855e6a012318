"""What a run was asked to do, in a form that can be sent to another machine."""

from dataclasses import dataclass

from haarcade.drawing.styles import REDACTING_STYLES

# Raise this when the same settings come to give other results, so that reruns redo them.
REVISION = 1


@dataclass(frozen=True)
class Settings:
    model: str
    fingerprint: str
    preset: str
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
        return self.threshold / 2

    def is_doubtful(self, score: float) -> bool:
        return self.near_miss <= score < (1 + self.threshold) / 2

    def search_key(self, video: bool) -> str:
        """Everything but the file itself that decides what is found in it."""
        rotate = self.rotate_videos if video else self.rotate_photos
        parts = (
            REVISION,
            self.fingerprint,
            self.preset,
            float(self.min_size),
            self.threshold,
            rotate,
        )
        return " ".join(map(str, parts))
