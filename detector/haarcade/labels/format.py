"""What a module provides for its label format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from haarcade.labels.finding import ImageFinder
from haarcade.labels.problems import Problems
from haarcade.labels.records import LabelSet, Picture, Sidecar

TableWriter = Callable[[TextIO, LabelSet], None]
"""Open the file with `newline=""`."""


@dataclass(frozen=True, eq=False)
class Format:
    title: str
    suffixes: tuple[str, ...]
    recognises: Callable[[str], object]
    """Whether a file that starts with this text is one. Damage is for `read` to report."""
    read: Callable[[Sequence[Path], ImageFinder, Problems], Iterable[Picture]]
    """Given one file or, if `file_per_picture`, all of them."""
    file_per_picture: bool = False
    tables: Mapping[str, TableWriter] = field(default_factory=dict)
    """The files that cover a whole set, by name."""
    sidecar: Callable[[Picture, Sequence[str]], Sidecar | None] | None = None
    """Makes a photo's own file, given the class names. None means that it needs no file."""
    merges: bool = False
    """Its sidecar keeps all that the one beside the photo holds, and so may replace that."""

    @property
    def is_written(self) -> bool:
        return bool(self.tables or self.sidecar)
