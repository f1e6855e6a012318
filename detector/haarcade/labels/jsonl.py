"""JSON Lines: a line for each photo or frame."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import (
    flag,
    number_pairs,
    numbers,
    optional_integer,
    optional_number,
    read_lines,
    records,
    stated_size,
)
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, LabelSet, Picture, named_points


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    pictures = []
    for where, line in read_lines(path):
        with problems.at(where):
            try:
                record = json.loads(line)
            except (json.JSONDecodeError, RecursionError) as error:
                raise ValueError(f"not valid JSON: {getattr(error, 'msg', error)}") from None
            if isinstance(record, dict) and "error" in record:
                continue
            detections = records(record, "detections")
            names = record.get("landmark_names")
            names = list(map(str, names)) if isinstance(names, list) else []
            frame = optional_integer(record.get("frame"), "frame")
            picture = Picture(
                finder.find(str(record.get("image") or ""), path, video=frame is not None),
                stated_size(record.get("width"), record.get("height")),
                [_box(detection, names, where) for detection in detections],
                frame,
                optional_number(record.get("time"), "time"),
                where=where,
            )
            pictures.append(picture)
    return pictures


def _box(record: dict[str, Any], point_names: Sequence[str], where: str) -> Box:
    x, y, width, height = numbers(record.get("box"), 4, "box")
    return Box(
        *(x, y, width, height),
        label=str(record.get("label") or "").strip(),
        score=optional_number(record.get("score"), "score"),
        track=optional_integer(record.get("track"), "track"),
        points=named_points(number_pairs(record.get("landmarks") or [], "landmarks"), point_names),
        ignored=flag(record.get("ignore"), "ignore"),
        where=where,
    )


def write(file: TextIO, labels: LabelSet) -> None:
    file.writelines(f"{json.dumps(_line(each, labels))}\n" for each in labels.pictures())


def _line(picture: Picture, labels: LabelSet) -> dict[str, Any]:
    if picture.error is not None:
        return {"image": picture.path, "error": picture.error}
    width, height = picture.size
    line: dict[str, Any] = {"image": picture.path, "width": width, "height": height}
    if picture.frame is not None:
        line |= {"frame": picture.frame, "time": picture.time}
    line["detections"] = [_detection(box, labels.point_names) for box in picture.boxes]
    if any("landmarks" in detection for detection in line["detections"]):
        line["landmark_names"] = labels.point_names
    return line


def _detection(box: Box, point_names: Sequence[str]) -> dict[str, Any]:
    record: dict[str, Any] = {"box": box.xywh, "score": box.score, "label": box.label}
    if point_names and all(name in box.points for name in point_names):
        record["landmarks"] = [box.points[name] for name in point_names]
    if box.track is not None:
        record["track"] = box.track
    if box.ignored:
        record["ignore"] = True
    return record


FORMAT = Format(
    "JSON Lines",
    (".jsonl", ".ndjson"),
    lambda start: '"image"' in start and ('"detections"' in start or '"error"' in start),
    read,
    tables={"detections.jsonl": write},
)
