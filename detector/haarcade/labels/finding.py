"""Finding the files of a set, and the image that a label means."""

import csv
import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from pathlib import Path

from haarcade.labels.parsing import read_text
from haarcade.labels.problems import MissingImageError
from haarcade.media.images import IMAGE_SUFFIXES, image_size

LABEL_FOLDERS = frozenset({"annotations", "labels"})
IMAGE_FOLDERS = frozenset({"images", "jpegimages"})
_LAYOUT_FOLDERS = LABEL_FOLDERS | IMAGE_FOLDERS | {"", ".", ".."}
_STRAY_FOLDERS = frozenset({"__MACOSX", "@eaDir", "__pycache__", "index_files"})

Key = tuple[str, ...]


def list_files(root: Path, skipped: Collection[Path] = ()) -> list[str]:
    """Return the files under `root` in a fixed order, without hidden and system ones."""

    def fail(error: OSError) -> None:
        raise error

    files: list[str] = []
    seen = {os.path.realpath(path) for path in skipped} - {os.path.realpath(root)}
    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _STRAY_FOLDERS)
        files += [folder + os.sep + name for name in sorted(names) if name[0] != "."]
    return files


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def is_image(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES


def images_among(files: Iterable[str]) -> list[str]:
    return list(filter(is_image, files))


def _key(name: str) -> Key:
    """Drop what differs between systems, and between a set's image and label trees."""
    *folders, last = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    return (*(folder for folder in folders if folder not in _LAYOUT_FOLDERS), last)


class ImageFinder:
    """Labels often hold paths from another folder or machine, so the ends of paths are matched."""

    def __init__(self, root: Path, images: Path | None = None, skipped: Collection[Path] = ()):
        self.root = root
        self._images = images
        self._skipped = skipped
        self.size_of = cache(image_size)
        self._annotate_output = cache(_annotate_output)
        self._originals = cache(_read_originals)

    @cached_property
    def all_images(self) -> list[str]:
        """The images that labels may mean: not the copies that `annotate` has drawn on."""
        images = images_among(list_files(self._images or self.root, self._skipped))
        if self._images:
            return images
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
        if self._images:
            found = self._match(tidy)
        else:
            found = (
                _existing([near], spellings)
                or self._match(tidy)
                or _existing([near / "..", near / "../..", Path()], spellings)
            )
        if found is None and not video:
            raise MissingImageError(f"cannot find the image {name}")
        return found or os.path.normpath(near / tidy)

    def paired_with(self, path: Path) -> str | None:
        """Return the image that shares this label file's name, as `a.txt` or as `a.jpg.txt`."""
        label_file = str(path)
        output = self._annotate_output(label_file.rpartition(os.sep)[0])
        if output and not self._images:
            return self._originals(output).get(label_file)
        return self._match(label_file.removeprefix(f"{self.root}{os.sep}").rpartition(".")[0])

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

    def _match(self, name: str) -> str | None:
        whole, tails = self._index
        key = _key(name)
        shorter = (whole.get(key[start:]) for start in range(1, len(key)))
        found = whole.get(key) or tails.get(key) or next(filter(None, shorter), [])
        if len(found) > 1:
            raise ValueError(
                f"{name} could mean {found[0]} or {found[1]}; give the folder with --images"
            )
        return found[0] if found else None


def _annotate_output(folder: str) -> Path | None:
    """Return the output folder of `haarcade annotate` that this folder is in, if any."""
    above = (Path(folder), *Path(folder).parents)
    return next((path for path in above if (path / ".haarcade/ledger.sqlite").exists()), None)


def _read_originals(output: Path) -> dict[str, str]:
    """Map the YOLO files that `annotate` wrote to the photos that they describe."""
    listing = output / "originals.csv"
    rows = csv.reader(io.StringIO(read_text(listing) if listing.exists() else "", newline=""))
    return {str(output / row[0]): row[1] for row in rows if len(row) == 2}


def _existing(folders: Iterable[Path], names: Collection[str]) -> str | None:
    # In strings, because Path objects would double the time to read a large set.
    paths = (os.path.join(folder, name) for folder in folders for name in names)  # noqa: PTH118
    return next(map(os.path.normpath, filter(os.path.isfile, paths)), None)
