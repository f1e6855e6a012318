"""Bringing copies, labels and tables up to date in the background, so that no edit waits."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.folder import STATE_FOLDER, WHOLE_RUN
from haarcade.checks import check_whole
from haarcade.errors import HaarcadeError

PAUSE_SECONDS = 0.3
"""Writing begins when edits have paused this long."""
# The tables hold up the page while they are written, so they wait for a pause this many times
# as long as they last took.
TABLES_PATIENCE = 10
_MARKER = "unwritten-"


class Rewriter:
    """An empty file marks each picture until it is written, in case the program is killed."""

    def __init__(self, folder: AnnotatedFolder) -> None:
        self._folder, self._state = folder, folder.path / STATE_FOLDER
        self.problems: dict[int, str] = {}
        """Why a picture, or the tables, could not be written."""
        self._changed = threading.Condition()
        self._waiting = set(self._left_over())
        self._written: set[int] = set()
        """Those that the tables still lack."""
        self._is_writing = self._is_ending = False
        self._tables_seconds = 0.0
        self._thread = threading.Thread(target=self._run, name="haarcade-rewriter", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return bool(self._waiting or self._written or self._is_writing)

    @contextmanager
    def changing(self, number: int) -> Iterator[None]:
        """Rewrite the picture after the block, in which its boxes are saved."""
        check_whole("a file's number", number, 1, 2**62)
        with self._changed:
            marker = self._marker(number)
            was_marked = marker.exists()
            marker.touch()
            try:
                yield
            except BaseException:
                if not was_marked:
                    marker.unlink()
                raise
            self._waiting.add(number)
            self._changed.notify()

    def finish(self) -> None:
        """Write all that is waiting, and try once more what has failed."""
        with self._changed:
            self._waiting.update(self.problems)
            self._is_ending = True
            self._changed.notify()
        self._thread.join()

    def _left_over(self) -> Iterator[int]:
        for marker in self._state.glob(f"{_MARKER}*"):
            try:
                yield self._folder.entry(int(marker.name.removeprefix(_MARKER))).number
            except ValueError:  # It is no longer among the inputs.
                marker.unlink()

    def _run(self) -> None:
        while (number := self._take()) is not None:
            if number == WHOLE_RUN:
                self._write_tables()
            elif self._attempt(number, partial(self._folder.rewrite, number, tables=False)):
                self._written.add(number)

    def _take(self) -> int | None:
        """Wait for a pause in the edits, and return what to write next: None at the end."""
        with self._changed:
            self._is_writing = False
            self._changed.wait_for(lambda: self._waiting or self._written or self._is_ending)
            while not self._is_ending and self._changed.wait(self._pause()):
                pass
            if not (self._waiting or self._written):
                return None
            self._is_writing = True
            return self._waiting.pop() if self._waiting else WHOLE_RUN

    def _pause(self) -> float:
        return max(PAUSE_SECONDS, 0 if self._waiting else TABLES_PATIENCE * self._tables_seconds)

    def _write_tables(self) -> None:
        began = time.monotonic()
        succeeded = self._attempt(WHOLE_RUN, self._folder.write_tables)
        self._tables_seconds = time.monotonic() - began
        with self._changed:
            if succeeded:
                for number in self._written - self._waiting - self.problems.keys():
                    self._marker(number).unlink(missing_ok=True)
            self._written.clear()

    def _attempt(self, number: int, write: Callable[[], object]) -> bool:
        try:
            write()
        except (HaarcadeError, OSError) as error:
            self.problems[number] = f"Saved, but not written: {error}"
            return False
        self.problems.pop(number, None)
        return True

    def _marker(self, number: int) -> Path:
        return self._state / f"{_MARKER}{number}"
