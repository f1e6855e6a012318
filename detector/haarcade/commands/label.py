"""`haarcade label`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from haarcade.checks import check_number
from haarcade.commands.review import NoBrowser, Port
from haarcade.errors import HaarcadeError, UsageError


def label(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The set's folder: a new one, or one to add to.")
    ],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(help="Photos, videos and folders. None are needed to carry on."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option(
            "--label", help="Classes, such as cat,dog. The page can add more.", metavar="NAMES"
        ),
    ] = None,
    every: Annotated[
        float | None,
        typer.Option(
            help="Time between the frames taken from a video.",
            metavar="SECONDS",
            show_default="1, and at most 100 frames",
        ),
    ] = None,
    effort: Annotated[
        float | None, typer.Option(help="Passed to `haarcade train`.", show_default="1")
    ] = None,
    port: Port = 0,
    no_browser: NoBrowser = False,
) -> None:
    """Draw boxes on photos or on a video's frames, in the browser, and train a model on them."""
    from haarcade.annotation.corrections import class_name
    from haarcade.review.intake import take_in
    from haarcade.review.label_folder import DATABASE, LabelFolder
    from haarcade.review.labelling import Labelling
    from haarcade.review.server import serve

    classes = [class_name(name) for names in labels or () for name in names.split(",")]
    for name, value in {"--every": every, "--effort": effort}.items():
        if value is not None:
            check_number(name, value, 0.001, 1e6)
    for path in inputs or ():
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
    if not inputs and not (output / DATABASE).exists():
        raise UsageError(f"{output}: holds no pictures yet; name the photos or videos to label")

    with closing(LabelFolder(output)) as folder:
        folder.add_classes(classes)
        failures = take_in(folder, inputs or (), every)
        for failure in failures:
            typer.echo(f"haarcade: {failure}", err=True)
        if not folder.listing():
            raise HaarcadeError("found no photos or videos to label")
        with closing(Labelling(folder, [f"--effort={effort}"] if effort else [])) as workspace:
            serve(workspace, port, not no_browser)
        checked = [listed.checked for listed in folder.listing()]
        typer.echo(f"Checked: {sum(checked):,} of {len(checked):,} pictures, in {output}")
    if failures:
        raise typer.Exit(1)
