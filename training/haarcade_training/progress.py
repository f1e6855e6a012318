"""Telling the user what a long job is doing."""

import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from haarcade.checks import check_flag, require
from haarcade_training.rounds import Round, Status

INTERVAL_SECONDS = 3.0
_LEAST_STEP = 0.004

Listener = Callable[[Status], object]


class Progress:
    """Lasting messages, and a status that a terminal redraws and a log gets every few seconds.

    A thread of its own shows the status, so it appears however long a step takes.
    The `listener` gets each status in the working thread, so what it raises stops the job.
    """

    def __init__(self, quiet: bool = False, listener: Listener | None = None) -> None:
        check_flag("quiet", quiet)
        require("progress", listener, listener is None or callable(listener), "a function")
        self._listener, self._done = listener, 0.0
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._activity = "Starting"
        self._round: Round | None = None
        self._history: list[tuple[float, float]] = []
        """When each share of the work was first reached."""
        self._began = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._stop.set()
        self._thread.join()

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def show(self, activity: str) -> None:
        self._activity = activity
        self._round, self._history = None, []
        self._tell()

    def update(self, status: Status) -> None:
        self._activity = status.activity[:1].upper() + status.activity[1:]
        if not self._history or status.done > self._history[-1][1] + _LEAST_STEP:
            self._history.append((time.monotonic(), status.done))
        self._done = max(self._done, status.done)
        self._tell()

    def _tell(self) -> None:
        if self._listener:
            self._listener(Status(self._activity, self._done))

    def note_round(self, latest: Round) -> None:
        self._round = latest

    def line(self) -> str:
        parts = [self._activity]
        if latest := self._round:
            parts.append(describe_rates(latest))
        parts.append(f"{describe_time(time.monotonic() - self._began)} so far")
        if history := self._history[:]:
            parts.append(_describe_time_left(history))
        return printable(" | ".join(parts))

    def _run(self) -> None:
        if self._console.is_terminal and not self._console.is_jupyter:
            with Live(
                console=self._console,
                get_renderable=lambda: Text(self.line(), "dim"),
                transient=True,
                redirect_stdout=False,
            ):
                self._stop.wait()
        while not self._stop.wait(INTERVAL_SECONDS):
            self.say(f"  {self.line()}")


def _describe_time_left(history: list[tuple[float, float]]) -> str:
    """Go by the pace of the latest half of this run: its start includes compiling."""
    if len(history) < 3:
        return "time left not yet known"
    (then, was_done), (now, done) = history[(len(history) - 1) // 2], history[-1]
    return f"about {describe_time((now - then) / (done - was_done) * (1 - done))} left"


def printable(text: str) -> str:
    """File names may hold control characters, and bytes that are not text."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def describe_rates(latest: Round) -> str:
    return f"hit rate {latest.hit_rate:.3f}, false-alarm rate {latest.false_alarm_rate:.2g}"


def describe_time(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 0):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
