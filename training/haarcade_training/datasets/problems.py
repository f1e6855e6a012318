"""Collecting what is wrong with a set, so that one run names all of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from haarcade.errors import HaarcadeError

MOST_LISTED = 200


class DatasetError(HaarcadeError, ValueError):
    """Labels or images cannot be used. The message names each file, line and cause."""


class Problems:
    def __init__(self) -> None:
        self.errors: list[str] = []
        self.notes: list[str] = []
        """What the user should know, though it stops nothing."""

    def add(self, where: object, cause: object) -> None:
        self.errors.append(f"{where}: {cause}")

    @contextmanager
    def at(self, where: object = None) -> Iterator[None]:
        """Record a ValueError from the block and carry on after it."""
        try:
            yield
        except ValueError as error:
            self.errors.append(str(error) if where is None else f"{where}: {error}")

    def raise_any(self) -> None:
        errors = list(dict.fromkeys(self.errors))
        if len(errors) == 1:
            raise DatasetError(errors[0])
        if errors:
            lines = [f"{len(errors):,} problems in the data:", *errors[:MOST_LISTED]]
            if len(errors) > MOST_LISTED:
                lines.append(f"and {len(errors) - MOST_LISTED:,} more")
            raise DatasetError("\n  ".join(lines))
