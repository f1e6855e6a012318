"""Files that cover the whole run. Each is written as its entries go by."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TextIO

from haarcade.annotation.findings import Entry, Findings, Row, corners_inside
from haarcade.annotation.ledger import Ledger
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import Source

FACE_POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")


class Run(NamedTuple):
    ledger: Ledger
    settings: Settings
    label: str
    """What the model finds, such as "face"."""

    def files(self) -> Iterator[tuple[Source, Findings]]:
        return ((source, findings) for source, findings in self.ledger.entries() if findings)

    def photos(self) -> Iterator[tuple[Source, Findings]]:
        return ((source, findings) for source, findings in self.files() if not source.is_video)


Table = Callable[[TextIO, Run], None]


def write_csv(file: TextIO, run: Run) -> None:
    rows = (row for _, findings in run.files() for frame in findings.frames for row in frame)
    points = (len(next(rows, [0] * 5)) - 5) // 2
    names = FACE_POINTS if points == 5 else [f"point{n + 1}" for n in range(points)]
    header = ["image", "x", "y", "width", "height", "score", "frame", "time"]
    write = _row_writer(file)
    write(header + [f"{name}_{axis}" for name in names for axis in "xy"])
    nothing = [[None] * (5 + 2 * points)]
    for source, findings in run.files():
        for number, frame in enumerate(findings.frames):
            moment = (number, findings.times[number]) if findings.times else (None, None)
            for row in frame or nothing:
                write([source.path, *row[:5], *moment, *row[5:]])


def _row_writer(file: TextIO) -> Callable[[Sequence[object]], None]:
    """Paths here start at a root or with "./", so no spreadsheet takes one for a formula."""
    plain, quoted = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)

    def write(row: Sequence[object]) -> None:
        # In some countries a spreadsheet starts a new cell at an unquoted semicolon.
        splits = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in row[:2])
        (quoted if splits else plain).writerow(row)

    return write


def write_json_lines(file: TextIO, run: Run) -> None:
    for source, findings in run.ledger.entries():
        if findings is None:
            print(json.dumps({"image": source.path, "error": source.error}), file=file)
            continue
        image = {"image": source.path, "width": findings.width, "height": findings.height}
        for number, frame in enumerate(findings.frames):
            moment = {"frame": number, "time": findings.times[number]} if findings.times else {}
            line = image | moment | {"detections": [_detection(row) for row in frame]}
            print(json.dumps(line), file=file)


def _detection(row: Row) -> dict[str, Any]:
    points = list(zip(row[5::2], row[6::2], strict=True))
    return {"box": row[:4], "score": row[4]} | ({"landmarks": points} if points else {})


def write_coco(file: TextIO, run: Run) -> None:
    images = (
        {"id": number, "file_name": source.path, "width": findings.width, "height": findings.height}
        for number, (source, findings) in enumerate(run.photos(), 1)
    )
    numbers = count(1)
    annotations = (
        {
            "id": next(numbers),
            "image_id": image,
            "category_id": 1,
            "bbox": [left, top, round(right - left, 2), round(bottom - top, 2)],
            "area": round((right - left) * (bottom - top), 2),
            "iscrowd": 0,
            "score": score,
        }
        for image, (_, findings) in enumerate(run.photos(), 1)
        for left, top, right, bottom, score in corners_inside(findings)
    )
    file.write('{"info": {"description": "Model-labelled, by Haarcade"}, "licenses": []')
    categories = iter([{"id": 1, "name": run.label}])
    for key, items in ("categories", categories), ("images", images), ("annotations", annotations):
        file.write(f',\n"{key}": [')
        for position, item in enumerate(items):
            file.write(f"{',' if position else ''}\n{json.dumps(item)}")
        file.write("\n]")
    file.write("}\n")


def write_classes(file: TextIO, run: Run) -> None:
    print(run.label, file=file)


def write_originals(file: TextIO, run: Run) -> None:
    """A YOLO label cannot name its image, and the copy beside it has been drawn on."""
    write = _row_writer(file)
    write(["label", "original"])
    for source, _ in run.photos():
        write([f"./{run.ledger.names_of(source)[1]}.txt", source.path])


def review_line(entry: Entry) -> str | None:
    """Say why a person should look at this file first, if they should."""
    reason = {"none": "nothing found", "doubtful": "doubtful"}.get(entry.verdict)
    if reason is None or entry.findings is None:
        return None
    return f"{entry.source.name}: {entry.findings.note or reason}"


def write_review(file: TextIO, run: Run) -> None:
    for line in filter(None, map(review_line, run.ledger.entries())):
        print(f"./{line}", file=file)


TABLES: dict[str, dict[str, Table]] = {
    "csv": {"detections.csv": write_csv},
    "jsonl": {"detections.jsonl": write_json_lines},
    "coco": {"coco.json": write_coco},
    "yolo": {"classes.txt": write_classes, "originals.csv": write_originals},
}
