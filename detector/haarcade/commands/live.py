"""`haarcade live`."""

import logging
import os
import time
from pathlib import Path
from typing import Annotated

import typer

from haarcade.commands import options

_CAMERA = "Camera"


def live(
    source: Annotated[
        str, typer.Argument(help="A camera index, a device path, a stream URL or a video file.")
    ] = "0",
    style: Annotated[str, typer.Option(help="box, blur, pixelate or mask.")] = "box",
    no_window: Annotated[
        bool, typer.Option("--no-window", help="Show nothing. A file then runs at full speed.")
    ] = False,
    record: Annotated[
        Path | None, typer.Option(help="Write the drawn video to this new file, such as out.mp4.")
    ] = None,
    log: Annotated[Path | None, typer.Option(help="Write a line of JSON for each frame.")] = None,
    size: Annotated[
        str | None, typer.Option(help="Size to ask for, such as 1280x720.", rich_help_panel=_CAMERA)
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames a second to ask for.", rich_help_panel=_CAMERA)
    ] = None,
    backend: Annotated[
        str | None,
        typer.Option(help="Such as v4l2, avfoundation, msmf or dshow.", rich_help_panel=_CAMERA),
    ] = None,
    model: options.Model = "face",
    preset: options.Preset = "default",
    min_size: options.MinSize = None,
    threshold: options.Threshold = None,
    threads: options.Threads = None,
) -> None:
    """Follow faces in a camera, a stream or a video file. In the window, h lists the keys."""
    prepare_opencv()
    from haarcade.detector import Detector
    from haarcade.live.job import LiveJob
    from haarcade.live.outputs import check_outputs
    from haarcade.live.source import parse_source

    parsed = parse_source(source, options.parse_size(size, "--size"), fps, backend)
    check_outputs(record, log, inputs=[Path(source), Path(model)])
    detector = Detector(model, preset, min_size, threshold, threads)
    job = LiveJob(parsed, detector, style=style, window=not no_window, record=record, log=log)

    logger, handler = logging.getLogger("haarcade.live"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    started = time.monotonic()
    try:
        job.run()
    finally:
        logger.removeHandler(handler)
    frames, tracks = job.follower.frames, job.follower.numbers_given
    seconds = time.monotonic() - started
    typer.echo(f"Frames: {frames} in {seconds:.1f} s. Tracks: {tracks}.", err=True)


def prepare_opencv() -> None:
    """Settings that OpenCV reads only as it loads."""
    # With its hardware transforms on, Windows' MSMF backend can take minutes to open a camera.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    # It prints several lines for each camera that fails to open; we say why in one.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
