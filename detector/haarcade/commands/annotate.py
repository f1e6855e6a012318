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
    rotate: Annotated[
        bool | None,
        typer.Option(
            "--rotate/--no-rotate",
            help="Also find sideways and tilted faces.",
            show_default="only when redacting photos",
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    model: options.Model = "face",
    preset: options.Preset = "default",
    min_size: options.MinSize = None,
    threshold: options.Threshold = None,
    threads: options.Threads = None,
) -> None:
    """Find faces in photos and videos; write marked or redacted copies, labels and a gallery."""
    from haarcade.annotation import job
    from haarcade.drawing.styles import REDACTING_STYLES

    # Pillow's remarks on odd metadata name no file, and a file that fails is reported anyway.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _progress_display() as progress:
        summary = job.annotate(
            inputs,
            output,
            formats=formats or "csv",
            style=style,
            images=not no_images,
            rotate=rotate,
            model=model,
            preset=preset,
            min_size=min_size,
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
    if redacted:
        yield "The detector misses some faces: review every picture before you share it."
        if summary.review:
            yield f"Start with these (all are in {summary.output / 'review.txt'}):"
            yield from (f"  {line}" for line in summary.review)
    yield f"Gallery: {summary.output / 'index.html'}"


def _printable(text: str) -> str:
    """Escape what a terminal would act on: a file's name can hold anything."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
