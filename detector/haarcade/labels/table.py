"""CSV: a row for each object."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from haarcade.labels.escaping import cell_text, path_cell, text_cell, write_rows
from haarcade.labels.finding import ImageFinder, is_image
from haarcade.labels.format import Format
from haarcade.labels.parsing import flag, number, read_text
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.records import Box, LabelSet, Picture
from haarcade.media.formats import FORMAT_SUFFIXES

_BOX = ("x", "y", "width", "height")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ELLIPSE = ("major", "minor", "angle", "centre_x", "centre_y")
_IMAGE_SIZE = ("image_width", "image_height")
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
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([,.])\d{3}")
_DECIMAL_COMMA = re.compile(r"[;\t|]-?\d+,\d+[;\t|\r\n]")


class _Header(NamedTuple):
    separator: str
    line: int
    names: list[str]
    """In their standard spelling."""


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    text = read_text(path)
    header = _find_header(text)
    if header is None:
        raise DatasetError(
            f"{path}:1: no header with the columns image, x, y, width, height "
            "(or image, xmin, ymin, xmax, ymax); if the file holds no labels, move it away"
        )
    columns, line = _Columns(header, text), header.line
    pictures: dict[tuple[str, int | None], Picture] = {}
    try:
        for line, cells in _rows(text, header.separator):
            if line <= header.line or not any(cells) or cells[0].startswith("# "):
                continue
            with problems.at(where := f"{path}:{line}"):
                if any(cells[len(header.names) :]):
                    raise ValueError(f"{len(cells)} values under a header of {len(header.names)}")
                row = dict(zip(header.names, cells, strict=False))
                image = row.get("image", "")
                has_frames = not is_image(image) or image.lower().endswith(FORMAT_SUFFIXES["TIFF"])
                frame = columns.integer(row, "frame") if has_frames else None
                frame = (
                    (frame or None) if is_image(image) else frame
                )  # The first page is the photo.
                if (image, frame) not in pictures:
                    width, height = map(round, columns.numbers(row, columns.size) or (0, 0))
                    time = None if frame is None else columns.optional(row, "time")
                    found = finder.find(
                        image, path, video=frame is not None and not is_image(image)
                    )
                    picture = Picture(found, (width, height), [], frame, time, where=where)
                    pictures[image, frame] = picture
                if box := columns.box(row, where):
                    pictures[image, frame].boxes.append(box)
    except csv.Error as error:
        problems.add(f"{path}:{line + 1}", f"{error}; is a quote left open?")
    return list(pictures.values())


class _Columns:
    def __init__(self, header: _Header, text: str):
        names, present = header.names, set(header.names)
        self.edges = _CORNERS if present.issuperset(_CORNERS) else _BOX
        self.ellipse = _ELLIPSE if present.issuperset(_ELLIPSE) else ()
        self.size = _IMAGE_SIZE if present.issuperset(_IMAGE_SIZE) else ()
        stems = [name[:-2] for name in names if name.endswith("_x") and f"{name[:-2]}_y" in present]
        self.point_names = [stem for stem in stems if stem not in ("centre", "center")]
        self.points = [f"{stem}_{axis}" for stem in self.point_names for axis in "xy"]
        # Spreadsheets separate by semicolons exactly where the comma is the decimal mark.
        self.doubtful_marks = "" if header.separator == ";" else ","
        self.doubtful_marks += "." if _DECIMAL_COMMA.search(text) else ""

    def box(self, row: dict[str, str], where: str) -> Box | None:
        if not (edges := self.numbers(row, self.edges)):
            return None
        x, y, width, height = edges
        if self.edges is _CORNERS:
            width, height = width - x, height - y
        places = self.numbers(row, self.points) if all(map(row.get, self.points)) else []
        pairs = zip(places[::2], places[1::2], strict=True)
        return Box(
            *(x, y, width, height),
            label=cell_text(row.get("label", "")),
            score=self.optional(row, "score"),
            track=self.integer(row, "track"),
            points=dict(zip(self.point_names, pairs, strict=False)),
            ignored=flag(row.get("ignore"), "ignore"),
            ellipse=self.numbers(row, self.ellipse),
            rough_points=row.get("points_by", "").lower() == "model",
            where=where,
        )

    def numbers(self, row: dict[str, str], names: Sequence[str]) -> list[float]:
        """Return the values of these columns, or none if all are empty."""
        if not any(map(row.get, names)):
            return []
        return [number(self._with_point(row.get(name, "")), name) for name in names]

    def integer(self, row: dict[str, str], name: str) -> int | None:
        return round(self.numbers(row, [name])[0]) if row.get(name) else None

    def optional(self, row: dict[str, str], name: str) -> float | None:
        """Return a value that only informs. Other programs put other things under its name."""
        try:
            return number(row[name].replace(",", "."), name) if row.get(name) else None
        except ValueError:
            return None

    def _with_point(self, cell: str) -> str:
        if "," not in cell and "." not in self.doubtful_marks:
            return cell
        if (match := _THOUSANDS.fullmatch(cell)) and match[1] in self.doubtful_marks:
            raise ValueError(
                f"{cell} could be a fraction or thousands; write it without {match[1]!r}"
            )
        return cell.replace(",", ".")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(text: str) -> _Header | None:
    for separator in ",;\t|":
        for line, cells in islice(_rows(text[: 2**16], separator), _HEADER_WITHIN):
            names = [re.sub(r"[\s-]+", "_", cell_text(cell).lower()) for cell in cells]
            for name, synonyms in _SYNONYMS.items():
                used = next((word for word in (name, *synonyms) if word in names), None)
                if used:
                    names[names.index(used)] = name
            if "image" in names and (set(names) >= set(_BOX) or set(names) >= set(_CORNERS)):
                return _Header(separator, line, names)
    return None


def write(file: TextIO, labels: LabelSet) -> None:
    write_rows(file, _written_rows(labels))


def _written_rows(labels: LabelSet) -> Iterator[Sequence[object]]:
    points = [text_cell(f"{name}_{axis}") for name in labels.point_names for axis in "xy"]
    yield ["image", *_BOX, "score", "frame", "time", *points, "label", "track", "ignore"]
    for picture in labels.pictures():
        image, moment = path_cell(picture.path), (picture.frame, picture.time)
        for box in picture.boxes:
            places = [v for name in labels.point_names for v in box.points.get(name, (None, None))]
            ending = text_cell(box.label), box.track, 1 if box.ignored else None
            yield [image, *box.xywh, box.score, *moment, *places, *ending]
        if not picture.boxes and picture.error is None:
            yield [image, *[None] * 5, *moment, *[None] * (len(points) + 3)]


FORMAT = Format("CSV", (".csv", ".tsv"), _find_header, read, tables={"detections.csv": write})
