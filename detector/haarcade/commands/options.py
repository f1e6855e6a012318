"""Options shared by the commands that detect."""

from typing import Annotated

import typer

from haarcade.engine import PresetName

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
    int,
    typer.Option(
        "--min-size", help="Height in pixels of the smallest object.", rich_help_panel=_PANEL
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
