"""Checks of the settings that trainers take. Each raises a UsageError that states the rule."""

from haarcade.checks import check_choice, check_flag, check_size, check_whole
from haarcade_training.boosting.adaboost import VARIANTS


def check_shared(
    seed: object, mirror: object, boosting: object, window: object, sides: tuple[int, int]
) -> None:
    """Check what every trainer has. `sides` bounds the window's width and height."""
    check_whole("seed", seed, 0)
    check_flag("mirror", mirror)
    check_choice("boosting", boosting, VARIANTS)
    if window is not None:
        check_size("window", window, *sides)
