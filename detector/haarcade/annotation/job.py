"""Annotating photos and videos into an output folder."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from haarcade.annotation.batch import Batch
from haarcade.annotation.folder import WHOLE_RUN, OccupiedError, OutputFolder, open_folder
from haarcade.annotation.gallery import write_gallery
from haarcade.annotation.pools import open_pool
from haarcade.annotation.settings import DOUBT, Settings, scale_odds
from haarcade.annotation.sources import Walk
from haarcade.annotation.staging import finished
from haarcade.annotation.summary import LISTED_FOR_REVIEW, Summary
from haarcade.annotation.tables import Run, Table, review_line, write_review
from haarcade.detector import Detector
from haarcade.drawing.styles import REDACTING_STYLES, STYLES
from haarcade.engine import PRESETS, PresetName
from haarcade.errors import HaarcadeError, UsageError
from haarcade.labels import WRITTEN_FORMATS
from haarcade.labels.format import TableWriter
from haarcade.models import BUNDLED

ALL_STYLES = (*STYLES, "crop")
FORMATS = tuple(WRITTEN_FORMATS)

PathLike = str | os.PathLike[str]


def annotate(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    formats: str | Iterable[str] = "csv",
    style: str = "box",
    images: bool = True,
    rotate: bool | None = None,
    model: PathLike = "face",
    preset: PresetName = "default",
    min_size: float | None = None,
    threshold: float | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    progress: Callable[[Summary], None] = lambda summary: None,
) -> Summary:
    """Search files and folder trees, and write copies, labels and a gallery to `output`.

    The options are those of `haarcade annotate`. A file that fails is listed in the summary's
    `failures`, and the rest go on. `progress` is given the summary so far after each file.
    """
    paths = [
        _absolute(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    ]
    chosen = _check_formats(formats)
    if style not in ALL_STYLES:
        raise UsageError(f"style must be one of {', '.join(ALL_STYLES)}, not {style!r}")
    _check_places(paths, Path(output), images)
    redacts = style in REDACTING_STYLES
    if redacts and preset in PRESETS:
        preset = "thorough"
    detector = Detector(model, preset, min_size, threshold, threads)
    if threshold is None:
        # A face left showing costs more than a patch blurred for nothing.
        threshold = scale_odds(detector.threshold, 1 / DOUBT) if redacts else detector.threshold
    settings = Settings(
        model=str(model) if model in BUNDLED else str(_absolute(model)),
        fingerprint=detector.fingerprint,
        preset=preset,
        min_size=detector.min_size,
        threshold=threshold,
        rotate_photos=redacts if rotate is None else rotate,
        rotate_videos=bool(rotate),
        style=style,
        images=images,
    )
    label = "face" if "face" in Path(model).stem.lower() else Path(model).stem
    tables = {
        name: _of_run(write)
        for key in chosen
        for name, write in WRITTEN_FORMATS[key].tables.items()
    }
    tables |= {"index.html": write_gallery} | ({"review.txt": write_review} if redacts else {})

    walk = Walk(paths, Path(output))
    sources = iter(walk)
    first = next(sources, None)
    if first is None:
        raise HaarcadeError(f"no photos or videos in {', '.join(map(str, paths))}")
    threads = detector.threads
    with open_folder(Path(output)) as folder, open_pool(threads, cluster) as pool:
        summary = Summary(Path(output), files=folder.ledger.plan(chain([first], sources)))
        summary.passed_over = walk.passed_over
        try:
            for name in tables:
                folder.check_free(name)
        except OccupiedError as error:
            raise UsageError(str(error)) from None
        if redacts and images:
            folder.remove_plain_pictures()
        progress(summary)
        Batch(folder, settings, chosen, label, threads, summary, progress).run(pool)
        run = Run(folder.ledger, settings, label)
        for name, table in tables.items():
            _write_table(folder, name, table, run)
        _count_findings(summary, run)
    return summary


def _absolute(path: PathLike) -> Path:
    """Keep the names of links, except where ".." after one would change its meaning."""
    whole = Path(path).absolute()
    return whole.resolve() if ".." in whole.parts else whole


def _check_formats(formats: str | Iterable[str]) -> list[str]:
    joined = formats if isinstance(formats, str) else ",".join(formats)
    chosen = list(dict.fromkeys(joined.lower().replace(",", " ").split()))
    for name in chosen:
        if name not in FORMATS:
            raise UsageError(f"format must be among {', '.join(FORMATS)}, not {name!r}")
    return chosen


def _check_places(inputs: Sequence[Path], output: Path, images: bool) -> None:
    if not inputs:
        raise UsageError("give at least one photo, video or folder")
    present = [path for path in inputs if path.exists()]
    if not present:
        raise HaarcadeError(f"{inputs[0]}: no such file or folder")
    if images and output.exists():
        for path in present:
            if output.samefile(path if path.is_dir() else path.parent):
                raise UsageError(
                    f"{output} holds the originals, which copies would overwrite; "
                    "choose another output folder, or write no images"
                )


def _of_run(write: TableWriter) -> Table:
    return lambda file, run: write(file, run.labels())


def _write_table(folder: OutputFolder, name: str, table: Table, run: Run) -> None:
    path = folder.staging.new_file()
    try:
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            table(file, run)
    except OSError as error:
        raise HaarcadeError(f"{folder.root / name}: {error.strerror}") from error
    folder.publish(WHOLE_RUN, name, [finished(name, path)])


def _count_findings(summary: Summary, run: Run) -> None:
    for entry in run.ledger.entries():
        summary.detections += entry.findings.total if entry.findings else 0
        summary.without_detections += entry.verdict == "none"
        summary.doubtful += entry.verdict == "doubtful"
        if len(summary.review) < LISTED_FOR_REVIEW and (line := review_line(entry)):
            summary.review.append(line)
