"""Finding the files of a set, and the image that a label means."""

import csv
import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from pathlib import Path

from haarcade.files import walk_files
from haarcade.labels.parsing import read_text
from haarcade.labels.parts import part_named
from haarcade.labels.problems import MissingImageError
from haarcade.media.images import IMAGE_SUFFIXES, image_size

LABEL_FOLDERS = frozenset({"annotations", "labels"})
IMAGE_FOLDERS = frozenset({"images", "jpegimages"})
ORIGINALS = "originals.csv"
"""In the output of `annotate`, it pairs each YOLO file with the photo that it describes."""
_LAYOUT_FOLDERS = LABEL_FOLDERS | IMAGE_FOLDERS | {"", ".", ".."}
_GALLERY_FOLDER = "index_files"

Key = tuple[str, ...]


def list_files(root: Path, skipped: Collection[Path] = ()) -> list[str]:
    found = walk_files(root, skipped=skipped)
    return [path for path, name in found if _GALLERY_FOLDER not in name.split("/")]


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_image(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES


class ImageFinder:
    """Labels often hold paths from another folder or machine, so the ends of paths are matched."""

    def __init__(self, root: Path, images: Path | None = None, skipped: Collection[Path] = ()):
        self.root = root
        self.skipped = skipped
        self.config: Path | None = None
        """The file that describes the set, if the user named one."""
        self.size_of = cache(image_size)
        self._images = images
        self._annotate_output = cache(annotate_output)
        self._originals = cache(_read_originals)

    @cached_property
    def files(self) -> list[str]:
        """All that lies under the root."""
        return list_files(self.root, self.skipped)

    @cached_property
    def all_images(self) -> list[str]:
        """The images that labels may mean: not the copies that `annotate` has drawn on."""
        if self._images:
            return list(filter(is_image, list_files(self._images, self.skipped)))
        images = filter(is_image, self.files)
        return [image for image in images if not self._annotate_output(image.rpartition(os.sep)[0])]

    def name_of(self, image: str) -> str:
        """Return a name that depends neither on the working folder nor on where the set lies."""
        name = image.removeprefix(f"{self._images or self.root}{os.sep}")
        return name.replace(os.sep, "/") if name != image else "/".join(Path(image).parts[-2:])

    def find(self, name: str, label_file: Path, video: bool = False) -> str:
        """Return the path of what `label_file` calls `name`. A video need not be there."""
        if not name:
            raise ValueError("the image's name is missing")
        spellings = dict.fromkeys((name, name.strip().strip("\"'").replace("\\", "/")))
        *_, tidy = spellings
        near = label_file.parent
        if video:
            tails = [tidy.split("/", start)[-1] for start in range(tidy.count("/") + 1)]
            folders = [self._images] if self._images else []
            folders += [] if self._annotate_output(near) else [near]  # It holds the copies.
            return _existing(folders, [name, *tails]) or os.path.normpath(near / name)
        if self._images:
            found = self._match(tidy, label_file)
        else:
            found = (
                _existing([near], spellings)
                or self._match(tidy, label_file)
                or _existing([near / "..", near / "../..", Path.cwd()], spellings)
            )
        if found is None:
            raise MissingImageError(f"cannot find the image {name}")
        return found

    def paired_with(self, label_file: Path) -> str | None:
        """Return the image that shares this label file's name, as `a.txt` or as `a.jpg.txt`."""
        path = str(label_file)
        output = self._annotate_output(path.rpartition(os.sep)[0])
        if output and not self._images:
            return self._originals(output).get(path)
        return self._match(path.removeprefix(f"{self.root}{os.sep}").rpartition(".")[0], label_file)

    def is_paired(self, label_file: Path) -> bool:
        try:
            return self.paired_with(label_file) is not None
        except ValueError:  # With several, which its reader reports.
            return True

    @cached_property
    def _index(self) -> tuple[dict[Key, list[str]], dict[Key, list[str]]]:
        whole, tails = defaultdict(list), defaultdict(list)
        for image in self.all_images:
            key = _key(self.name_of(image))
            for variant in (key, (*key[:-1], key[-1].rpartition(".")[0])):
                whole[variant].append(image)
                for start in range(1, len(variant)):
                    tails[variant[start:]].append(image)
        return whole, tails

    def _match(self, name: str, label_file: Path) -> str | None:
        whole, tails = self._index
        key = _key(name)
        shorter = (whole.get(key[start:]) for start in range(1, len(key)))
        found = whole.get(key) or tails.get(key) or next(filter(None, shorter), [])
        if len(found) > 1 and (part := part_named(label_file.name)):
            # Each part of a published set may number its images from 1.
            own = [at for at in found if part_named(*self.name_of(at).split("/")[:-1]) == part]
            found = own or found
        if len(found) > 1:
            raise ValueError(
                f"{name} could mean {found[0]} or {found[1]}; give the folder with --images"
            )
        return found[0] if found else None


def _key(name: str) -> Key:
    """Drop what differs between systems, and between a set's image and label trees."""
    *folders, last = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    return (*(folder for folder in folders if folder not in _LAYOUT_FOLDERS), last)


def annotate_output(folder: str | Path) -> Path | None:
    """Return the output folder of `haarcade annotate` that this folder is in, if any."""
    above = (Path(folder), *Path(folder).parents)
    return next((path for path in above if (path / ".haarcade/ledger.sqlite").exists()), None)


def _read_originals(output: Path) -> dict[str, str]:
    listing = output / ORIGINALS
    rows = csv.reader(io.StringIO(read_text(listing) if listing.is_file() else "", newline=""))
    pairs = (row for row in rows if len(row) == 2)
    return {str(output / label): str(output / original) for label, original in pairs}


def _existing(folders: Iterable[Path], names: Collection[str]) -> str | None:
    # In strings, because Path objects would double the time to read a large set.
    paths = (os.path.join(folder, name) for folder in folders for name in names)  # noqa: PTH118
    return next(map(os.path.normpath, filter(os.path.isfile, paths)), None)
