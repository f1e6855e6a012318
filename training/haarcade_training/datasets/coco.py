"""Boxes and keypoints in COCO's JSON."""

import json
from pathlib import Path
from typing import Any

from haarcade_training.datasets.finding import ImageFinder
from haarcade_training.datasets.labels import Entry, Mark, flag, number, read_label_bytes
from haarcade_training.datasets.problems import DatasetError, Problems


def is_coco(path: Path) -> bool:
    # By its keys alone, so that a damaged file is reported and not passed over.
    content = read_label_bytes(path).replace(b"\0", b"")
    return b'"file_name"' in content or (b'"images"' in content and b'"annotations"' in content)


def read_coco(path: Path, finder: ImageFinder, problems: Problems) -> list[Entry]:
    try:
        document = json.loads(read_label_bytes(path))
    except json.JSONDecodeError as error:
        raise DatasetError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid JSON: {error}") from None
    images = _records(document, "images", path)
    annotations = _records(document, "annotations", path)
    categories = _records(document, "categories", path) if "categories" in document else []
    labels = {str(record.get("id")): str(record.get("name", "")) for record in categories}

    entries: dict[str, Entry | None] = {}
    for index, record in enumerate(images):
        where, key = f"{path}: images[{index}]", str(record.get("id"))
        with problems.at(where):
            if key in entries:
                raise ValueError(f"the id {key} is used twice")
            entries[key] = None
            size = [number(record.get(side) or 0, side) for side in ("width", "height")]
            image = finder.find(str(record.get("file_name") or ""), path)
            entries[key] = Entry(where, image, size=size)
    for index, record in enumerate(annotations):
        where, key = f"{path}: annotations[{index}]", str(record.get("image_id"))
        with problems.at(where):
            if key not in entries:
                raise ValueError(f"no image has the id {key}")
            if entry := entries[key]:
                entry.marks.append(_mark(record, labels, where))
    return [entry for entry in entries.values() if entry]


def _records(document: Any, key: str, path: Path) -> list[dict[str, Any]]:
    records = document.get(key) if isinstance(document, dict) else None
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise DatasetError(f'{path}: not COCO: "{key}" should be a list of objects')
    return records


def _mark(record: dict[str, Any], labels: dict[str, str], where: str) -> Mark:
    box, keypoints = record.get("bbox"), record.get("keypoints") or []
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError("bbox should be [x, y, width, height]")
    if not isinstance(keypoints, list) or len(keypoints) % 3:
        raise ValueError("keypoints should be a list of x, y and visibility in turn")
    points = [number(value, "a keypoint") for value in keypoints]
    all_placed = all(points[2::3])
    del points[2::3]
    category = str(record.get("category_id", ""))
    return Mark(
        where,
        [number(value, "a value of bbox") for value in box],
        labels.get(category) or category,
        flag(record.get("iscrowd"), "iscrowd") or flag(record.get("ignore"), "ignore"),
        points if all_placed else (),
    )
