"""COCO's JSON, with keypoints."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import (
    flag,
    number,
    numbers,
    optional_number,
    read_json,
    records,
    stated_size,
)
from haarcade.labels.problems import Problems
from haarcade.labels.records import NO_POINTS, Box, LabelSet, Picture, named_points

# Whichever of the lists comes first, and however long it is.
_SIGN = re.compile(r'(?!\s*\[).*"(file_name|image_id|supercategory|annotations)"\s*:', re.DOTALL)


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    (path,) = files
    document = read_json(path)
    images, annotations = records(document, "images"), records(document, "annotations")
    categories = {str(each.get("id")): each for each in records(document, "categories", True)}
    if annotations and "caption" in annotations[0] and "bbox" not in annotations[0]:
        raise ValueError("holds COCO's captions, not boxes")

    pictures: dict[str, Picture | None] = {}
    for index, record in enumerate(images):
        where, key = f"{path}: images[{index}]", str(record.get("id"))
        with problems.at(where):
            if key in pictures:
                raise ValueError(f"the id {key} is used twice")
            pictures[key] = None
            size = stated_size(record.get("width"), record.get("height"))
            image = finder.find(str(record.get("file_name") or ""), path)
            pictures[key] = Picture(image, size, where=where)
    for index, record in enumerate(annotations):
        where, key = f"{path}: annotations[{index}]", str(record.get("image_id"))
        with problems.at(where):
            if key not in pictures:
                raise ValueError(f"no image has the id {key}")
            if picture := pictures[key]:
                category = str(record.get("category_id", ""))
                picture.boxes.append(_box(record, categories.get(category, {}), category, where))
    return [picture for picture in pictures.values() if picture]


def _box(record: dict[str, Any], category: dict[str, Any], category_id: str, where: str) -> Box:
    x, y, width, height = numbers(record.get("bbox"), 4, "bbox")
    keypoints, names = record.get("keypoints") or [], category.get("keypoints")
    if not isinstance(keypoints, list) or len(keypoints) % 3:
        raise ValueError("keypoints should be a list of x, y and visibility in turn")
    values = [number(value, "a keypoint") for value in keypoints]
    pairs = list(zip(values[::3], values[1::3], strict=True))
    points = named_points(pairs, list(map(str, names)) if isinstance(names, list) else ())
    return Box(
        *(x, y, width, height),
        label=str(category.get("name") or category_id).strip(),
        score=optional_number(record.get("score"), "score"),
        points=points if all(values[2::3]) else NO_POINTS,
        ignored=flag(record.get("iscrowd"), "iscrowd") or flag(record.get("ignore"), "ignore"),
        where=where,
    )


def write(file: TextIO, labels: LabelSet) -> None:
    skeleton = {"keypoints": labels.point_names, "skeleton": []} if labels.point_names else {}
    lists: dict[str, Iterable[object]] = {
        "categories": (
            {"id": number, "name": name, **skeleton}
            for number, name in enumerate(labels.class_names, 1)
        ),
        "images": (
            {"id": number, "file_name": photo.path, "width": photo.size[0], "height": photo.size[1]}
            for number, photo in enumerate(labels.photos(), 1)
        ),
        "annotations": _annotations(labels),
    }
    file.write('{"info": {"description": "Written by Haarcade"}, "licenses": []')
    for key, items in lists.items():
        file.write(f',\n"{key}": [')
        for position, item in enumerate(items):
            file.write(f"{',' if position else ''}\n{json.dumps(item)}")
        file.write("\n]")
    file.write("}\n")


def _annotations(labels: LabelSet) -> Iterator[dict[str, Any]]:
    categories = {name: number for number, name in enumerate(labels.class_names, 1)}
    ids = count(1)
    for image_id, photo in enumerate(labels.photos(), 1):
        for box in photo.boxes_inside():
            record: dict[str, Any] = {
                "id": next(ids),
                "image_id": image_id,
                "category_id": categories[box.label],
                "bbox": box.xywh,
                "area": round(box.width * box.height, 2),
                "iscrowd": int(box.ignored),
            }
            if box.score is not None:
                record["score"] = box.score
            if labels.point_names:
                points = [box.points.get(name) for name in labels.point_names]
                record["keypoints"] = [v for at in points for v in ((*at, 2) if at else (0, 0, 0))]
                record["num_keypoints"] = sum(map(bool, points))
            yield record


FORMAT = Format("COCO JSON", (".json",), _SIGN.match, read, tables={"coco.json": write})
