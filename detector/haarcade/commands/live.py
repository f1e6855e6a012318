"""`haarcade live`."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from haarcade.checks import check_choice
from haarcade.commands import options
from haarcade.errors import HaarcadeError, UsageError

logger = logging.getLogger("haarcade.live")


def _option(panel: str, help_text: str, metavar: str) -> Any:
    return typer.Option(help=help_text, metavar=metavar, rich_help_panel=panel)


def live(
    source: Annotated[
        str,
        typer.Argument(
            help="A camera index, a device path, the address of a stream or a snapshot, "
            "a video file, or - for standard input."
        ),
    ] = "0",
    style: Annotated[str, typer.Option(help="box, blur, pixelate or mask.")] = "box",
    no_window: Annotated[
        bool, typer.Option("--no-window", help="Open no window. A file then runs at full speed.")
    ] = False,
    record: Annotated[
        Path | None, _option("Output", "Write the drawn video to a new file.", "FILE|-")
    ] = None,
    log: Annotated[
        Path | None, _option("Output", "Add a line of JSON for each frame.", "FILE|-")
    ] = None,
    events: Annotated[
        Path | None, _option("Output", "Add a line for each arrival and departure.", "FILE|-")
    ] = None,
    serve: Annotated[
        str | None, _option("Output", "Show it in a browser, and as Motion JPEG.", "[HOST:]PORT")
    ] = None,
    min_duration: Annotated[
        float, _option("Tracks", "A shorter visit gives no events.", "SECONDS")
    ] = 0,
    leave_after: Annotated[
        float, _option("Tracks", "A track ends when it has been gone this long.", "SECONDS")
    ] = 1.5,
    ignore: Annotated[
        list[str] | None, _option("Tracks", "Track nothing here. May be repeated.", "X,Y,W,H")
    ] = None,
    size: Annotated[str | None, _option("Camera", "Size to ask for.", "WxH")] = None,
    fps: Annotated[
        float | None, _option("Camera", "Frames, or snapshots, a second to ask for.", "RATE")
    ] = None,
    backend: Annotated[
        str | None, _option("Camera", "Such as v4l2, avfoundation, msmf or dshow.", "NAME")
    ] = None,
    model: options.Model = "face",
    preset: options.Preset = "default",
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    threshold: options.Threshold = None,
    threads: options.Threads = None,
) -> None:
    """Follow faces in a camera, a stream or a video file. In the window, h lists the keys."""
    prepare_opencv()
    from haarcade.detector import Detector
    from haarcade.drawing.styles import STYLES
    from haarcade.live.display import display_problem
    from haarcade.live.feed import Feed
    from haarcade.live.loop import run_live
    from haarcade.live.outputs import EventLog, FrameLog, Output, Recording, check_apart
    from haarcade.live.source import parse_source
    from haarcade.live.viewer import Viewer
    from haarcade.tracking.tracker import Tracker

    check_choice("style", style, STYLES)
    if min_duration and not events:
        raise UsageError("--min-duration is for --events")
    feed = Feed(parse_source(source, options.parse_size(size, "--size"), fps, backend))
    check_apart([path for path in (record, log, events) if path], [Path(source), Path(model)])
    outputs: list[Output] = []
    if log:
        outputs.append(FrameLog(log, feed))
    if events:
        outputs.append(EventLog(events, feed, min_duration))
    if record:
        outputs.append(Recording(record, feed))
    detector = Detector(model, preset, min_size, threshold, threads, max_size=max_size)
    tracker = Tracker(detector, leave_after=leave_after, ignore=map(_parse_zone, ignore or ()))

    with _printing_messages():
        viewer = None
        if not no_window and (problem := display_problem()):
            if not (outputs or serve):
                raise HaarcadeError(f"{problem}, or pass --serve 8080 or --no-window")
            logger.warning("Going on as with --no-window: %s.", problem)
        elif not no_window:
            shared = bool(record or serve)
            viewer = Viewer(tracker, style, mirror=feed.source.is_camera, shared=shared)
        if serve is not None:
            from haarcade.live.browser import BrowserView

            outputs.insert(0, BrowserView(serve))
        started = time.monotonic()
        run_live(feed, tracker, style, outputs, viewer, true_speed=bool(viewer or serve))
        counts = tracker.frame_count, time.monotonic() - started, tracker.track_count
        logger.info("Frames: %d in %.1f s. Tracks: %d.", *counts)


def prepare_opencv() -> None:
    """Settings that OpenCV reads only as it loads."""
    # With its hardware transforms on, Windows' MSMF backend can take minutes to open a camera.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    # It prints several lines for each camera that fails to open; we say why in one.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")


def _parse_zone(text: str) -> list[int]:
    if not re.fullmatch(r"(\s*[0-9]{1,9}\s*,){3}\s*[0-9]{1,9}\s*", text):
        raise UsageError(f"--ignore takes X,Y,WIDTH,HEIGHT in pixels, not {text!r}")
    return [int(number) for number in text.split(",")]


@contextmanager
def _printing_messages() -> Iterator[None]:
    handler = logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
