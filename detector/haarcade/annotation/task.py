"""One file's work order, and the pictures that come of it."""

from typing import NamedTuple

from haarcade.annotation.ledger import fold
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import Source
from haarcade.annotation.staging import Staged, Staging, digest_of, finished
from haarcade.arrays import Pixels
from haarcade.media.copies import Encoding, save_picture, shrink

PREVIEW_FOLDER = "index_files"
PREVIEW_SIDE = 400


class Task(NamedTuple):
    source: Source
    name: str
    """Of the copy, in the output folder."""
    stem: str
    """Of the labels and crops."""
    settings: Settings
    staging: Staging
    threads: int
    neighbours: int
    """How many files share those threads at once."""

    @property
    def key(self) -> str:
        """A stored result stands for as long as this stays the same."""
        search = self.settings.search_key(self.source.is_video)
        return digest_of(ascii((search, self.source.stamp, self.name, self.stem)).encode())

    def stage_picture(self, name: str, pixels: Pixels, encoding: Encoding) -> Staged:
        file = self.staging.new_file()
        save_picture(pixels, file, encoding)
        return finished(name, file)

    def stage_preview(self, pixels: Pixels) -> Staged:
        key = digest_of(fold(self.name))
        name = f"{PREVIEW_FOLDER}/{key[:2]}/{key[2:]}.jpg"
        return self.stage_picture(name, shrink(pixels, PREVIEW_SIDE), Encoding("JPEG", {}))
