"""Checks of arguments. Each raises a UsageError that states the rule and the value."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from haarcade.errors import UsageError


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if not _is_within(value, Integral, least, most):
        raise _broken(name, value, f"a whole number {_span(least, most)}")


def check_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    if not _is_within(value, Real, least, most):
        raise _broken(name, value, f"a number {_span(least, most)}")


def check_size(name: str, value: object, least: int, most: int) -> None:
    pair = value if isinstance(value, tuple | list) else ()
    fits = len(pair) == 2 and all(_is_within(side, Integral, least, most) for side in pair)
    require(name, value, fits, f"a width and a height {_span(least, most)}")


def check_flag(name: str, value: object) -> None:
    require(name, value, isinstance(value, bool), "True or False")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise _broken(name, value, f"one of {', '.join(choices)}")


def require(name: str, value: object, holds: bool, rule: str) -> None:
    if not holds:
        raise _broken(name, value, rule)


def _broken(name: str, value: object, rule: str) -> UsageError:
    return UsageError(f"{name} must be {rule}, not {value!r}")


def _span(least: float, most: float) -> str:
    return f"from {least:,.10g} to {most:,.10g}" if most < math.inf else f"of {least:g} or more"


def _is_within(value: Any, kind: type, least: float, most: float) -> bool:
    is_number = issubclass(type(value), kind) and type(value) is not bool
    return is_number and bool(least <= value <= most)
