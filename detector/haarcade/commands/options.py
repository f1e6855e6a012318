"""Options that commands share, and the rules for reading them."""

import re
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from haarcade.engine import PresetName
from haarcade.errors import UsageError

_PANEL = "Detection"

Model = Annotated[
    str,
    typer.Option(
        "--model", help="A bundled model's name, or a model or XML file.", rich_help_panel=_PANEL
    ),
]
Preset = Annotated[
    PresetName,
    typer.Option(
        "--preset",
        help="fast, default or thorough.",
        parser=str,
        metavar="NAME",
        rich_help_panel=_PANEL,
    ),
]
MinSize = Annotated[
    int | None,
    typer.Option(
        "--min-size",
        help="Height in pixels of the smallest object.",
        show_default="the model's own, or 24",
        rich_help_panel=_PANEL,
    ),
]
MaxSize = Annotated[
    int | None,
    typer.Option(
        "--max-size",
        help="Height in pixels of the largest object.",
        show_default="the model's own, or any",
        rich_help_panel=_PANEL,
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        "--threshold",
        help="Lowest score to keep, from 0 to 1.",
        show_default="the model's own",
        rich_help_panel=_PANEL,
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        "--threads", help="Threads to use.", show_default="every core", rich_help_panel=_PANEL
    ),
]


def parse_size(text: str | None, option: str) -> tuple[int, int] | None:
    """Read the width and height that were given to `option`, if any were."""
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×*,:]\s*([0-9]{1,9})\s*", text)):
        raise UsageError(f"{option} takes WIDTHxHEIGHT, such as 640x480, not {text!r}")
    return int(sides[1]), int(sides[2])


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _takes_one_value(option):
                raise UsageError(f"{option.opts[0]} was given {times} times, and takes one value")
        return super().parse_args(ctx, args)


def _takes_one_value(option: TyperOption) -> bool:
    return not (option.multiple or option.is_flag or option.count)
