"""`haarcade annotate`."""

from __future__ import annotations

import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from haarcade.commands import options

if TYPE_CHECKING:
    from haarcade.annotation.summary import Summary

_COPIES, _CROPS = "Copies", "Crops"


def annotate(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Photos, videos and folders.", readable=False),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the results go.")
    ],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="LIST",
            help="Any of csv, jsonl, coco, yolo, voc and xmp, with commas between.",
            show_default="csv",
        ),
    ] = None,
    style: Annotated[
        str,
        typer.Option(
            help="box, crop, blur, pixelate or mask. The last three always search thoroughly."
        ),
    ] = "box",
    no_images: Annotated[
        bool, typer.Option("--no-images", help="Write no copies or crops.")
    ] = False,
    boxes: Annotated[
        Path | None,
        typer.Option(metavar="LABELS", help="Use the boxes in this label file or folder."),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="Grow each cover by this share of the face on every side.",
            show_default="a little",
            rich_help_panel=_COPIES,
        ),
    ] = None,
    no_sound: Annotated[
        bool,
        typer.Option("--no-sound", help="Leave the sound out of videos.", rich_help_panel=_COPIES),
    ] = False,
    keep_credits: Annotated[
        bool,
        typer.Option(
            "--keep-credits",
            help="Keep the byline, copyright and caption.",
            rich_help_panel=_COPIES,
        ),
    ] = False,
    crop_size: Annotated[
        str | None,
        typer.Option(
            metavar="WxH",
            help="Size of each crop.",
            show_default="a square at the photo's scale",
            rich_help_panel=_CROPS,
        ),
    ] = None,
    face_share: Annotated[
        float | None,
        typer.Option(
            help="Share of a crop's height that the face takes, up to 1.",
            show_default="five eighths",
            rich_help_panel=_CROPS,
        ),
    ] = None,
    largest: Annotated[
        bool,
        typer.Option("--largest", help="Crop only a file's largest face.", rich_help_panel=_CROPS),
    ] = False,
    crop_format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="jpg, png, webp or any other format that is read.",
            show_default="the photo's own",
            rich_help_panel=_CROPS,
        ),
    ] = None,
    rotate: Annotated[
        bool | None,
        typer.Option(
            "--rotate/--no-rotate",
            help="Also find sideways and tilted faces.",
            show_default="only when redacting",
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    model: options.Model = "face",
    preset: options.Preset = "default",
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    threshold: options.Threshold = None,
    threads: options.Threads = None,
) -> None:
    """Find faces in photos and videos; write marked or redacted copies, labels and a gallery."""
    from haarcade.annotation import run
    from haarcade.drawing.covers import MARGIN
    from haarcade.drawing.crops import SHARE
    from haarcade.drawing.styles import REDACTING_STYLES

    # Pillow's remarks on odd metadata name no file, and a file that fails is reported anyway.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _progress_display() as progress:
        summary = run.annotate(
            inputs,
            output,
            formats=formats or "csv",
            style=style,
            images=not no_images,
            boxes=boxes,
            margin=MARGIN if margin is None else margin,
            sound=not no_sound,
            keep_credits=keep_credits,
            crop_size=options.parse_size(crop_size, "--crop-size"),
            face_share=SHARE if face_share is None else face_share,
            largest=largest,
            crop_format=crop_format,
            rotate=rotate,
            model=model,
            preset=preset,
            min_size=min_size,
            max_size=max_size,
            threshold=threshold,
            threads=threads,
            cluster=cluster,
            progress=progress,
        )
    for line in _summary_lines(summary, redacted=style in REDACTING_STYLES):
        print(_printable(line))
    if summary.failures:
        raise typer.Exit(1)


@contextmanager
def _progress_display() -> Iterator[Callable[[Summary], None]]:
    """Report failures as they come, with a bar under them on a terminal."""
    reported = 0

    def report_failures(summary: Summary) -> None:
        nonlocal reported
        for failure in summary.failures[reported:]:
            print(_printable(f"haarcade: {failure}"), file=sys.stderr)
        reported = len(summary.failures)

    if not sys.stderr.isatty():
        yield report_failures
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        files = bar.add_task("", total=None)

        def advance(summary: Summary) -> None:
            report_failures(summary)
            bar.update(files, total=summary.files, completed=summary.finished)

        yield advance


def _summary_lines(summary: Summary, redacted: bool) -> Iterator[str]:
    yield (
        f"Files: {summary.annotated:,} annotated, {summary.reused:,} already up to date, "
        f"{len(summary.failures):,} failed."
    )
    if summary.passed_over:
        yield f"Passed over as hidden, or as neither photo nor video: {summary.passed_over:,}."
    yield (
        f"Detections: {summary.detections:,}. Files with none: {summary.without_detections:,}. "
        f"Doubtful files: {summary.doubtful:,}."
    )
    for note in summary.notes:
        yield f"{note}."
    if redacted:
        yield "The detector misses some faces: review every picture before you share it."
        if summary.review:
            yield f"Start with these (all are in {summary.output / 'review.txt'}):"
            yield from (f"  {line}" for line in summary.review)
    yield f"Gallery: {summary.output / 'index.html'}"


def _printable(text: str) -> str:
    """Escape what a terminal would act on: a file's name can hold anything."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
