"""`haarcade review`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from haarcade.errors import HaarcadeError, UsageError

Port = Annotated[
    int, typer.Option(help="The port on this machine.", min=0, max=65_535, show_default="any free")
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")]


def review(
    folder: Annotated[Path, typer.Argument(help="An output folder of `haarcade annotate`.")],
    originals: Annotated[
        Path | None, typer.Option(help="The inputs' folder, if it has moved.", metavar="FOLDER")
    ] = None,
    port: Port = 0,
    no_browser: NoBrowser = False,
) -> None:
    """Look through what `annotate` wrote, and correct it, in the browser."""
    from haarcade.annotation.corrections import AnnotatedFolder
    from haarcade.review.correcting import Correcting
    from haarcade.review.server import serve

    if originals and not originals.is_dir():
        raise UsageError(f"{originals}: no such folder")
    with closing(Correcting(AnnotatedFolder(folder, originals))) as workspace:
        serve(workspace, port, not no_browser)
        if workspace.activity()["doing"]:
            typer.echo("Writing the last results.")
    activity = workspace.activity()
    for note in activity["notes"]:
        typer.echo(note)
    if activity["problems"]:
        raise HaarcadeError("\n".join(activity["problems"]))
