"""Options shared by the commands that read a labelled set."""

from pathlib import Path
from typing import Annotated

import typer

PANEL = "Data"

Backgrounds = Annotated[
    list[Path] | None,
    typer.Argument(
        help="Folders or lists (bg.txt) of images that do not show the object.", show_default=False
    ),
]
Label = Annotated[
    str | None,
    typer.Option("--label", help="The class to use, if there are several.", rich_help_panel=PANEL),
]
Images = Annotated[
    Path | None,
    typer.Option(
        "--images", help="The images' folder, if the labels lie apart.", rich_help_panel=PANEL
    ),
]
