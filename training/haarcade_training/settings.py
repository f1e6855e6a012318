"""Checks of the arguments that training and evaluation share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from haarcade.checks import check_choice, check_flag, check_size, check_whole, require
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


def as_path(name: str, value: object) -> Path:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    require(name, value, isinstance(text, str) and "\0" not in text, "a path")
    return Path(str(text))


def as_list(value: object) -> list[Any]:
    """For an argument that takes no value, one or several."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [] if value is None else [value]
