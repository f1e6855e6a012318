"""Collecting what is wrong with a set, so that one run names all of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from haarcade.errors import HaarcadeError, UsageError

MOST_LISTED = 200
MOST_LEFT_OUT = 0.05
"""The share of a set's boxes, or of its pictures, that may be left out."""


class DatasetError(HaarcadeError, ValueError):
    """Labels or images cannot be used. The message names each file, line and cause."""


class MissingImageError(ValueError):
    """A label's image is not there."""


class Problems:
    def __init__(self) -> None:
        self.errors: list[str] = []
        self.notes: list[str] = []
        """What the user should know, though it stops nothing."""
        self._missing: dict[str, str] = {}

    def add(self, where: object, cause: object) -> None:
        self.errors.append(f"{where}: {cause}")

    @contextmanager
    def at(self, where: object = None) -> Iterator[None]:
        """Record a ValueError from the block and carry on after it."""
        try:
            yield
        except UsageError:
            raise
        except ValueError as error:
            placed = where is None or isinstance(error, DatasetError)
            message = str(error) if placed else f"{where}: {error}"
            if isinstance(error, MissingImageError):
                self._missing.setdefault(str(error), message)
            else:
                self.errors.append(message)

    def settle_missing(self, found: int) -> None:
        """Decide about the images that went missing while `found` others were read."""
        missing = list(self._missing.values())
        self._missing.clear()
        if missing and not found:
            others = f", nor any of the other {len(missing) - 1:,}" if missing[1:] else ""
            self.errors.append(f"{missing[0]}{others}; give the images' folder with --images")
        else:
            self.leave_out(missing, found + len(missing), "images")

    def leave_out(self, faults: list[str], total: int, things: str) -> None:
        """A few faults among many things make a note; more stop the run."""
        if len(faults) > MOST_LEFT_OUT * total:
            self.errors += faults
        elif faults:
            self.notes.append(_listing(f"Left out {len(faults):,} of {total:,} {things}:", faults))

    def raise_any(self) -> None:
        errors = list(dict.fromkeys(self.errors))
        if len(errors) == 1:
            raise DatasetError(errors[0])
        if errors:
            raise DatasetError(_listing(f"{len(errors):,} problems in the data:", errors))


def _listing(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - MOST_LISTED:,} more"] if len(lines) > MOST_LISTED else []
    return "\n  ".join([heading, *lines[:MOST_LISTED], *more])
