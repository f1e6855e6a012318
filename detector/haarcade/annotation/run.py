"""Annotating photos and videos into an output folder."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

from haarcade.annotation.batch import Batch
from haarcade.annotation.flags import review_line
from haarcade.annotation.folder import OccupiedError, OutputFolder, open_folder
from haarcade.annotation.ledger import Ledger
from haarcade.annotation.outputs import Outputs, with_classes
from haarcade.annotation.planning import plan
from haarcade.annotation.pools import open_pool
from haarcade.annotation.private import record_run
from haarcade.annotation.settings import Settings, Style, search_of
from haarcade.annotation.sharing import check_not_redacted, clear_for_redaction, mark_redacted
from haarcade.annotation.sources import Walk
from haarcade.annotation.staging import Staging, clear_leftovers
from haarcade.annotation.summary import LISTED_FOR_REVIEW, Summary
from haarcade.annotation.tuning import TUNING
from haarcade.checks import check_choice, check_flag, require
from haarcade.detector import Detector
from haarcade.drawing.covers import MARGIN
from haarcade.drawing.crops import SHARE
from haarcade.engine import PRESETS, PresetName
from haarcade.errors import HaarcadeError, UsageError
from haarcade.labels import WRITTEN_FORMATS
from haarcade.models import BUNDLED

PathLike = str | os.PathLike[str]


def annotate(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    formats: str | Iterable[str] = "csv",
    style: str = "box",
    images: bool = True,
    boxes: PathLike | None = None,
    margin: float = MARGIN,
    sound: bool = True,
    keep_credits: bool = False,
    crop_size: tuple[int, int] | None = None,
    face_share: float = SHARE,
    largest: bool = False,
    crop_format: str | None = None,
    rotate: bool | None = None,
    model: PathLike = "face",
    preset: PresetName = "default",
    min_size: float | None = None,
    max_size: float | None = None,
    threshold: float | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    progress: Callable[[Summary], None] = lambda summary: None,
) -> Summary:
    """Search files and folder trees, and write copies, labels and a gallery to `output`.

    The options are those of `haarcade annotate`. A file that fails is listed in the summary's
    `failures`, and the rest go on. `progress` is given the summary so far after each file.
    """
    listed = inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    paths = [_absolute("inputs", path) for path in listed]
    labels = None if boxes is None else _absolute("boxes", boxes)
    _absolute("output", output)
    check_flag("images", images)
    check_choice("preset", preset, PRESETS)
    require("progress", progress, callable(progress), "a function")
    look = Style(style, margin, sound, keep_credits, crop_size, face_share, largest, crop_format)
    look, chosen = look.checked(), _check_formats(formats, look, images)
    _check_places(paths, Path(output), images, look.redacts)
    preset = TUNING.preset if look.redacts else preset
    detector = Detector(model, preset, min_size, threshold, threads, max_size=max_size)
    search = search_of(detector, look.redacts, rotate, min_size is None, threshold is None)
    settings = Settings(search, look, images, chosen, detector.class_names, detector.landmark_names)

    walk = Walk(paths, Path(output))
    sources = iter(walk)
    if (first := next(sources, None)) is None:
        raise HaarcadeError(f"no photos or videos in {', '.join(map(str, paths))}")
    with (
        open_folder(Path(output)) as folder,
        # Before the pool, so that no worker is still writing there when it is removed.
        (staging := Staging(folder.state)).opened(),
        open_pool(detector.threads, cluster) as pool,
    ):
        clear_leftovers(folder.state, but=staging)
        ledger = folder.ledger
        ledger.roots = walk.roots
        with ledger.database:  # A run that is refused leaves the ledger as it was.
            files = plan(ledger, chain([first], sources))
            summary = Summary(Path(output), files, passed_over=walk.passed_over, notes=folder.notes)
            outputs, given, corrected = _prepare(folder, settings, staging, labels)
        if settings.redacts:
            mark_redacted(folder, settings)
        progress(summary)
        named = str(model if model in BUNDLED else _absolute("model", model))
        runner = detector if pool.is_local else named
        Batch(outputs, runner, detector.threads, summary, progress, given, corrected).run(pool)
        outputs.put_tables()
        _count_findings(summary, ledger)
    return summary


def _prepare(
    folder: OutputFolder, settings: Settings, staging: Staging, labels: Path | None
) -> tuple[Outputs, set[int], set[int]]:
    """Make the folder ready, or refuse. Also return the entries that `labels` gives and changes."""
    ledger, given, corrected = folder.ledger, set[int](), set[int]()
    if labels:
        from haarcade.annotation.given import take_boxes  # Few runs need the label readers.

        given, corrected = take_boxes(labels, folder, settings)
    settings = with_classes(settings, ledger.entries("TRUE" if labels else "corrected"))
    outputs = Outputs(folder, settings, staging)
    try:
        outputs.check_tables()
    except OccupiedError as error:
        raise UsageError(f"{folder.root}: {error}") from None
    if settings.redacts:
        clear_for_redaction(folder, settings)
    record_run(ledger, settings, ledger.roots)
    return outputs, given, corrected


def _absolute(name: str, path: object) -> Path:
    """Keep the names of links, except where ".." after one would change its meaning."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"{name} must be given as a path, not as {type(path).__name__}")
    whole = Path(path).absolute()
    return whole.resolve() if ".." in whole.parts else whole


def _check_formats(formats: str | Iterable[str], style: Style, images: bool) -> tuple[str, ...]:
    require("formats", formats, isinstance(formats, Iterable), "a name or a list of names")
    joined = formats if isinstance(formats, str) else ",".join(map(str, formats))
    chosen = tuple(dict.fromkeys(joined.lower().replace(",", " ").split()))
    for name in chosen:
        check_choice("format", name, WRITTEN_FORMATS)
        if WRITTEN_FORMATS[name].merges and style.redacts and not images:
            raise UsageError(f"a redaction's {name} files describe its copies, so write those too")
    return chosen


def _check_places(inputs: Sequence[Path], output: Path, images: bool, redacts: bool) -> None:
    if not inputs:
        raise UsageError("give at least one photo, video or folder")
    present = [path for path in inputs if path.exists()]
    if not present:
        raise HaarcadeError(f"{inputs[0]}: no such file or folder")
    if not redacts:
        check_not_redacted(output)
    for path in present if output.exists() else ():
        if redacts and path.resolve().is_relative_to(output.resolve()):
            raise UsageError(f"{output} holds originals; redact into a folder of its own")
        if images and output.samefile(path if path.is_dir() else path.parent):
            raise UsageError(
                f"{output} holds the originals, which copies would overwrite; "
                "choose another output folder, or write no images"
            )


def _count_findings(summary: Summary, ledger: Ledger) -> None:
    summary.detections, summary.without_detections, summary.doubtful = ledger.one(
        "SELECT coalesce(sum(total), 0), count(*) FILTER (WHERE NOT total), "
        "count(*) FILTER (WHERE total AND risk > 0) FROM files WHERE listed AND NOT length(error)"
    )
    summary.review = list(map(review_line, islice(ledger.flagged(), LISTED_FOR_REVIEW)))
