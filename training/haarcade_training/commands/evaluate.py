"""haarcade evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from haarcade.commands.options import MaxSize, MinSize, Preset, Threads, Threshold
from haarcade_training.commands.options import Backgrounds, Crops, Images, Label


def evaluate(
    labelled: Annotated[
        Path, typer.Argument(metavar="SET", help="Labelled photos, in any form that train reads.")
    ],
    backgrounds: Backgrounds = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A bundled model's name, or a model or XML file. Repeat it to compare.",
            show_default="face",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a report (.html) or the curves alone (.svg)."),
    ] = None,
    at: Annotated[
        list[int] | None,
        typer.Option(min=0, help="A false-alarm count to give recall at. May be repeated."),
    ] = None,
    overlap: Annotated[
        float, typer.Option(help="A hit needs more than this intersection over union.")
    ] = 0.5,
    false_alarms: Annotated[
        Path | None,
        typer.Option(help="A folder to save false alarms in, as backgrounds for training."),
    ] = None,
    label: Label = None,
    images: Images = None,
    crops: Crops = False,
    preset: Preset = "default",
    min_size: MinSize = None,
    max_size: MaxSize = None,
    threshold: Threshold = None,
    threads: Threads = None,
) -> None:
    """Measure recall against false alarms, for one model or several side by side."""
    from haarcade_training.evaluation.comparison import compare
    from haarcade_training.progress import printable
    from haarcade_training.report.figures import describe

    evaluations = compare(
        labelled,
        model or ["face"],
        backgrounds=backgrounds or (),
        label=label,
        images=images,
        crops=crops,
        preset=preset,
        min_size=min_size,
        max_size=max_size,
        threshold=threshold,
        overlap=overlap,
        at=at or (),
        output=output,
        false_alarms=false_alarms,
        threads=threads,
    )
    print(printable(describe(str(labelled), evaluations, at or ())))
