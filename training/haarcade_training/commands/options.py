"""Options shared by the commands that read a labelled set."""

from pathlib import Path
from typing import Annotated

import typer

PANEL = "Data"

Backgrounds = Annotated[
    list[Path] | None,
    typer.Argument(
        help="Folders, lists (bg.txt) or videos that do not show the object.", show_default=False
    ),
]
Label = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        help="A class to use, or NAME=a,b to pool several. May be repeated.",
        show_default="every class",
        rich_help_panel=PANEL,
    ),
]
Crops = Annotated[
    bool,
    typer.Option(
        "--crops", help="Take each image as one object, however it looks.", rich_help_panel=PANEL
    ),
]
Images = Annotated[
    Path | None,
    typer.Option(
        "--images", help="The images' folder, if the labels lie apart.", rich_help_panel=PANEL
    ),
]
