"""`haarcade doctor`."""

import typer

from haarcade.commands.live import prepare_opencv

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


def doctor() -> None:
    """Try a photo, a video, the display and the cameras, and say how to mend what fails."""
    prepare_opencv()
    from haarcade.doctor import examine

    failed = False
    for topic, text, level in examine():
        typer.echo(f"{typer.style(f'{level:<8}', fg=_COLOURS[level])} {topic:<10} {text}")
        failed |= level == "problem"
    if failed:
        raise typer.Exit(1)
