"""The `haarcade` program: gathers the commands, and turns failures into one line each."""

import atexit
import gc
import io
import sys
from importlib.metadata import entry_points, version
from typing import Annotated, NoReturn

import typer

from haarcade.commands.annotate import annotate
from haarcade.commands.doctor import doctor
from haarcade.commands.label import label
from haarcade.commands.live import live
from haarcade.commands.options import StrictCommand
from haarcade.commands.review import review
from haarcade.doctor import library_remedy
from haarcade.errors import HaarcadeError, UsageError


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("haarcade"))
        raise typer.Exit


def _program(
    context: typer.Context,
    show_version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Find faces in photos and video, and train cascades for any rigid object."""
    if context.invoked_subcommand != "doctor":  # It must start even where Pillow is broken.
        from haarcade.pixel_limit import raise_pillows_limit

        raise_pillows_limit()


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_program,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in annotate, review, label, live, doctor:
        app.command(cls=StrictCommand)(command)
    for entry in entry_points(group="haarcade.commands"):
        app.command(entry.name, cls=StrictCommand)(entry.load())
    return app


def _fail(message: str, status: int) -> NoReturn:
    print(f"haarcade: {message}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    # Numba's import makes many lasting objects. Sweeping them, then and at exit, slows a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Once glibc has freed so large a block, it reuses photos' memory without new page faults.
    bytes(30_000_000)
    # Redirected on Windows, output is in a code page that cannot hold every file's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="haarcade")
    except HaarcadeError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except MemoryError:
        _fail("out of memory", 1)
    except ImportError as error:
        if not (remedy := library_remedy(error)):
            raise
        _fail(f"{error}. {remedy}", 1)
