"""The native trainer's settings."""

from dataclasses import dataclass, field

from haarcade.checks import check_flag, check_number, check_whole, require
from haarcade_training.native.recipe import Recipe
from haarcade_training.settings import check_shared


@dataclass(frozen=True)
class NativeSettings:
    seed: int = 0
    mirror: bool = True
    boosting: str = "real"
    window: tuple[int, int] | None = None
    """The object's width and height in pixels, as the finest stage sees it."""
    effort: float = 1.0
    views: int | None = None
    """Ranges of yaw, each with its own classifier in the last stage. They need points."""
    rotation: float = 0
    """Degrees either way by which the object may lie turned."""
    colour: bool | None = None
    """None: if the photos have it."""
    recipe: Recipe = field(default_factory=Recipe)

    def __post_init__(self) -> None:
        check_shared(self.seed, self.mirror, self.boosting, self.window, (8, 256))
        check_number("effort", self.effort, 0.01, 10)
        check_number("rotation", self.rotation, 0, 180)
        if self.views is not None:
            check_whole("views", self.views, 1, 8)
        if self.colour is not None:
            check_flag("colour", self.colour)
        require("recipe", self.recipe, isinstance(self.recipe, Recipe), "a Recipe")
