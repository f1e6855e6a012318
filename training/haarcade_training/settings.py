"""Checks of the settings that trainers take. Each raises a UsageError that states the rule."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from haarcade.errors import UsageError
from haarcade_training.boosting.adaboost import VARIANTS


def check_shared(
    seed: object, mirror: object, boosting: object, window: object, sides: tuple[int, int]
) -> None:
    """Check what every trainer has. `sides` bounds the window's width and height."""
    check_whole("seed", seed, 0)
    check_flag("mirror", mirror)
    check_choice("boosting", boosting, VARIANTS)
    if window is not None:
        pair = window if isinstance(window, tuple | list) else ()
        fits = len(pair) == 2 and all(_is_within(side, Integral, *sides) for side in pair)
        require("window", window, fits, f"a width and a height from {sides[0]} to {sides[1]}")


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    span = f"from {least} to {most:,}" if most < math.inf else f"of {least} or more"
    require(name, value, _is_within(value, Integral, least, most), f"a whole number {span}")


def check_number(name: str, value: object, least: float, most: float) -> None:
    holds = _is_within(value, Real, least, most)
    require(name, value, holds, f"a number from {least:g} to {most:g}")


def check_flag(name: str, value: object) -> None:
    require(name, value, isinstance(value, bool), "True or False")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    holds = isinstance(value, str) and value in choices
    require(name, value, holds, f"one of {', '.join(choices)}")


def require(name: str, value: object, holds: bool, rule: str) -> None:
    if not holds:
        raise UsageError(f"{name} must be {rule}, not {value!r}")


def _is_within(value: Any, kind: type, least: float, most: float) -> bool:
    is_number = issubclass(type(value), kind) and type(value) is not bool
    return is_number and bool(least <= value <= most)
