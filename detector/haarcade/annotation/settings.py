"""What a run was asked to do, in a form that can be stored, or sent to another machine."""

from dataclasses import dataclass, replace
from functools import cached_property

from haarcade.annotation.staging import digest_of
from haarcade.annotation.tuning import TUNING
from haarcade.checks import check_choice, check_flag, check_number
from haarcade.detections import scale_odds
from haarcade.detector import Detector
from haarcade.drawing.covers import MARGIN, MAX_MARGIN
from haarcade.drawing.crops import SHARE, check_crop
from haarcade.drawing.styles import REDACTING_STYLES, STYLES
from haarcade.engine import PresetName
from haarcade.errors import UsageError
from haarcade.media.formats import FORMAT_SUFFIXES, format_named

# Raise this when the same settings come to give other results, so that reruns redo them.
REVISION = 3


@dataclass(frozen=True)
class Search:
    fingerprint: str = ""
    preset: PresetName = "default"
    min_size: float = 24
    max_size: float | None = None
    threshold: float = 0.5
    rotate: bool = False
    heeds_crowds: bool = False
    """Whether faint candidates count in a photo that has sure ones of a like size."""


@dataclass(frozen=True)
class Style:
    name: str = "box"
    margin: float = MARGIN
    sound: bool = True
    credits: bool = False
    crop_size: tuple[int, int] | None = None
    face_share: float = SHARE
    largest: bool = False
    crop_format: str | None = None
    """Such as "png". None is the photo's own."""

    @property
    def redacts(self) -> bool:
        return self.name in REDACTING_STYLES

    def checked(self) -> "Style":
        """Return it in the form that is stored, or raise UsageError."""
        check_choice("style", self.name, (*STYLES, "crop"))
        check_number("margin", self.margin, 0, MAX_MARGIN)
        check_crop(self.crop_size, share=self.face_share)
        for name in "sound", "credits", "largest":
            check_flag(name, getattr(self, name))
        for_crops = self.crop_size or self.largest or self.crop_format or self.face_share != SHARE
        if for_crops and self.name != "crop":
            raise UsageError("the size, share, format and choice of crops need --style crop")
        if self.margin != MARGIN and not self.redacts:
            raise UsageError("a margin needs --style blur, pixelate or mask")
        size = self.crop_size and (int(self.crop_size[0]), int(self.crop_size[1]))
        kind = self.crop_format and FORMAT_SUFFIXES[format_named(str(self.crop_format))][0]
        margin, share = float(self.margin), float(self.face_share)
        return replace(self, margin=margin, crop_size=size, face_share=share, crop_format=kind)


@dataclass(frozen=True)
class Settings:
    search: Search
    style: Style
    images: bool
    formats: tuple[str, ...]
    class_names: tuple[str, ...]
    landmark_names: tuple[str, ...]

    @property
    def redacts(self) -> bool:
        return self.style.redacts

    @cached_property
    def search_key(self) -> str:
        """Stands for everything but the file itself that decides what is found in it."""
        return digest_of(ascii((REVISION, self.search)).encode())

    @cached_property
    def picture_key(self) -> str:
        """Stands for everything but the file and its correction that decides its pictures."""
        return digest_of(ascii((self.search_key, self.style)).encode())


def search_of(
    detector: Detector, redacts: bool, rotate: bool | None, own_size: bool, own_threshold: bool
) -> Search:
    """Where the user has left the choice to the model, a redaction searches harder."""
    rotate = redacts if rotate is None else rotate
    check_flag("rotate", rotate)
    least, most, threshold = detector.min_size, detector.max_size, detector.threshold
    if redacts and own_size:
        least = min(least, TUNING.min_size)
    lowers = redacts and own_threshold
    threshold = float(scale_odds(threshold, TUNING.odds) if lowers else threshold)
    sizes = float(least), most and float(most)
    return Search(detector.fingerprint, detector.preset, *sizes, threshold, rotate, lowers)
