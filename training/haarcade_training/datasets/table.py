"""Boxes in a CSV file: a row for each object."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from haarcade.media.images import IMAGE_SUFFIXES
from haarcade_training.datasets.finding import ImageFinder, suffix_of
from haarcade_training.datasets.labels import Entry, Mark, flag, number, read_text
from haarcade_training.datasets.problems import DatasetError, Problems

BOX = ("x", "y", "width", "height")
CORNERS = ("xmin", "ymin", "xmax", "ymax")
ELLIPSE = ("major", "minor", "angle", "centre_x", "centre_y")
IMAGE_SIZE = ("image_width", "image_height")
_SYNONYMS = {
    "image": ("filename", "file_name", "file", "path", "image_path", "image_name"),
    "x": ("left",),
    "y": ("top",),
    "width": ("w",),
    "height": ("h",),
    "xmin": ("x_min", "x1"),
    "ymin": ("y_min", "y1"),
    "xmax": ("x_max", "x2"),
    "ymax": ("y_max", "y2"),
    "label": ("class", "category"),
}
_HEADER_WITHIN = 20
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def has_box_columns(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _find_header(file.read(2**16)) is not None


def read_table(path: Path, finder: ImageFinder, problems: Problems) -> list[Entry]:
    text = read_text(path)
    header = _find_header(text)
    if header is None:
        raise DatasetError(
            f"{path}:1: no header with the columns image, x, y, width, height "
            "(or image, xmin, ymin, xmax, ymax); if the file holds no labels, move it away"
        )
    separator, header_line, names = header
    columns = _Columns(names, separator)
    entries: dict[str, Entry] = {}
    line = header_line
    try:
        for line, cells in _rows(text, separator):
            if line <= header_line or not any(cells) or cells[0].startswith("# "):
                continue
            where = f"{path}:{line}"
            with problems.at(where):
                if any(cells[len(names) :]):
                    raise ValueError(f"{len(cells)} values under a header of {len(names)}")
                row = dict(zip(names, cells, strict=False))
                image = row.get("image", "")
                if row.get("frame") and suffix_of(image) not in IMAGE_SUFFIXES:
                    continue  # A frame of a video, from annotate.
                if image not in entries:
                    size = columns.numbers(row, columns.size)
                    entries[image] = Entry(where, finder.find(image, path), size=size)
                if mark := columns.mark(row, where):
                    entries[image].marks.append(mark)
    except csv.Error as error:
        problems.add(f"{path}:{line + 1}", f"{error}; is a quote left open?")
    return list(entries.values())


class _Columns:
    def __init__(self, names: list[str], separator: str):
        present = set(names)
        self.box = CORNERS if present.issuperset(CORNERS) else BOX
        self.ellipse = ELLIPSE if present.issuperset(ELLIPSE) else ()
        self.size = IMAGE_SIZE if present.issuperset(IMAGE_SIZE) else ()
        stems = [name[:-2] for name in names if name.endswith("_x") and f"{name[:-2]}_y" in present]
        self.points = tuple(
            f"{stem}_{axis}" for stem in stems if stem not in ("centre", "center") for axis in "xy"
        )
        self.separator = separator

    def mark(self, row: dict[str, str], where: str) -> Mark | None:
        box = self.numbers(row, self.box)
        if not box:
            return None
        if self.box is CORNERS:
            box[2:] = box[2] - box[0], box[3] - box[1]
        points = self.numbers(row, self.points) if all(map(row.get, self.points)) else []
        ignored = flag(row.get("ignore"), "ignore")
        ellipse, rough = (
            self.numbers(row, self.ellipse),
            row.get("points_by", "").lower() == "model",
        )
        return Mark(where, box, row.get("label", ""), ignored, points, ellipse, rough)

    def numbers(self, row: dict[str, str], names: tuple[str, ...]) -> list[float]:
        """Return the values of these columns, or none if all are empty."""
        if not any(map(row.get, names)):
            return []
        return [number(self._with_point(row.get(name, "")), name) for name in names]

    def _with_point(self, cell: str) -> str:
        if "," not in cell:
            return cell
        # Spreadsheets separate by semicolons exactly where the comma is the decimal mark.
        if self.separator != ";" and _THOUSANDS.fullmatch(cell):
            raise ValueError(f"{cell} could be a fraction or thousands; write it without a comma")
        return cell.replace(",", ".")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(text: str) -> tuple[str, int, list[str]] | None:
    """Return the separator, the header's line and the columns' standard names."""
    for separator in ",;\t|":
        for line, cells in islice(_rows(text[: 2**16], separator), _HEADER_WITHIN):
            names = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
            for name, synonyms in _SYNONYMS.items():
                used = next((word for word in (name, *synonyms) if word in names), None)
                if used:
                    names[names.index(used)] = name
            if "image" in names and (set(names) >= set(BOX) or set(names) >= set(CORNERS)):
                return separator, line, names
    return None
