import csv
import json
import os
from dataclasses import replace

import pytest
from PIL import Image

from haarcade.labels import WRITTEN_FORMATS, Box, LabelSet, Picture, read_labels
from haarcade.labels.problems import DatasetError

POINTS = {"tip": (12, 22), "@base": (30, 50)}
BOXES = [Box(10, 20, 30, 40, "=cat;1", 0.5, 7, POINTS), Box(50, 5, 20, 20, 'd<o>g, "é"', 0.25)]
EDGES = [[10, 20, 30, 40], [50, 5, 20, 20]]


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png"):
        Image.new("L", (100, 80)).save(tmp_path / name)
    return tmp_path


def write(folder, name, pictures):
    format = WRITTEN_FORMATS[name]
    labels = LabelSet(lambda: pictures, [box.label for box in BOXES], list(POINTS))
    for file, writer in format.tables.items():
        with (folder / file).open("w", encoding="utf-8", newline="") as stream:
            writer(stream, labels)
    for photo in labels.photos() if format.sidecar else ():
        if sidecar := format.sidecar(photo, labels.class_names):
            (folder / sidecar.name).write_bytes(sidecar.content)


def photos(folder):
    return [
        Picture(str(folder / f"{stem}.png"), (100, 80), boxes, name=f"{stem}.png", stem=stem)
        for stem, boxes in (("a", BOXES), ("b", []))
    ]


def edges(picture):
    return [[round(value, 2) for value in box.xywh] for box in picture.boxes]


def points(box):
    return {name: tuple(round(value, 2) for value in at) for name, at in box.points.items()}


def read(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_labels(folder)


@pytest.mark.parametrize("name", WRITTEN_FORMATS)
def test_what_is_written_is_read_back(folder, name):
    write(folder, name, [*photos(folder), Picture("broken.png", error="damaged")])
    first, *rest = read_labels(folder)
    assert (first.path, first.size, edges(first)) == (str(folder / "a.png"), (100, 80), EDGES)
    assert [box.label for box in first.boxes] == [box.label for box in BOXES]
    assert [picture.boxes for picture in rest] == ([] if name == "xmp" else [[]])
    if name in ("csv", "jsonl", "coco"):
        assert [(box.score, points(box)) for box in first.boxes] == [(0.5, POINTS), (0.25, {})]


@pytest.mark.parametrize("name", ["csv", "jsonl"])
def test_frames_keep_their_times_and_tracks(folder, name):
    frames = [Picture("clip.mp4", (100, 80), BOXES[n:], n, n / 25) for n in range(3)]
    write(folder, name, frames)
    read = read_labels(folder)
    assert {picture.path for picture in read} == {str(folder / "clip.mp4")}
    assert [(each.frame, each.time) for each in read] == [(0, 0), (1, 0.04), (2, 0.08)]
    assert [[box.track for box in each.boxes] for each in read] == [[7, None], [None], []]


def test_no_cell_is_a_formula(folder):
    (folder / "a.png").rename(folder / "=1+1.png")
    write(folder, "csv", [replace(photos(folder)[0], path="=1+1.png")])
    text = (folder / "detections.csv").read_text()
    assert not any(
        cell.startswith(("=", "@")) for row in csv.reader(text.splitlines()) for cell in row
    )
    assert '"\'=cat;1"' in text
    assert read_labels(folder)[0].path == str(folder / "=1+1.png")


def test_pycocotools_reads_the_keypoints(folder):
    write(folder, "coco", photos(folder))
    coco = pytest.importorskip("pycocotools.coco").COCO(folder / "coco.json")
    assert coco.cats[1]["keypoints"] == list(POINTS)
    assert [each["keypoints"] for each in coco.anns.values()] == [[12, 22, 2, 30, 50, 2], [0] * 6]


def test_yolo_polygons_and_names(folder):
    rows = "1 .1 .25 .4 .25 .2 .75\n0 .6 .1875 .2 .25 0.9"
    picture, _ = read(folder, {"a.txt": rows, "obj.names": "cat\r\ndog\r\n"})
    assert edges(picture) == EDGES
    assert [(box.label, box.score) for box in picture.boxes] == [("dog", None), ("cat", 0.9)]


def test_yolo_poses(folder):
    rows = "0 .25 .5 .3 .5 .12 .275 2 .3 .625 1\n0 .6 .1875 .2 .25 0 0 0 .6 .2 2"
    with pytest.raises(DatasetError, match="kpt_shape"):
        read(folder, {"a.txt": rows})
    config = "names:\n  0: no\nkpt_shape: [2, 3]\nkpt_names:\n  0: [tip, '@base']"
    picture, _ = read(folder, {"data.yaml": config})
    assert edges(picture) == EDGES
    assert [(box.label, points(box)) for box in picture.boxes] == [("no", POINTS), ("no", {})]


@pytest.mark.parametrize("text", ["names: [a", "names: a", "names: [[a]]", "nc: 1\nkpt_shape: 3"])
def test_a_damaged_data_file_is_named(folder, text):
    with pytest.raises(DatasetError, match=r"data\.yaml: not a valid YOLO data file"):
        read(folder, {"a.txt": "0 .5 .5 .2 .2", "data.yaml": text})


def test_labelme(folder):
    shapes = [
        ("cat", "rectangle", [[40, 60], [10, 20]], None),
        ("dog", "polygon", [[50, 5], [55, 5], [55, 9]], 1),
        ("dog", "polygon", [[60, 20], [70, 25], [65, 25]], 1),
        ("ball", "circle", [[80, 60], [83, 64]], None),
        ("horizon", "line", [[0, 0], [99, 5]], None),
        ("tip", "point", [[12, 22]], None),
        ("tip", "point", [[90, 2]], 1),
    ]
    keys = ("label", "shape_type", "points", "group_id")
    document = {"shapes": [dict(zip(keys, shape, strict=True)) for shape in shapes]}
    (picture,) = read(folder, {"a.json": document | {"imagePath": "..\\old.png"}})
    assert edges(picture) == [*EDGES, [75, 55, 10, 10]]
    assert list(map(points, picture.boxes)) == [{"tip": (12, 22)}, {"tip": (90, 2)}, {}]


def test_the_labels_that_labelme_reserves_are_no_classes(folder):
    shapes = [
        {"label": label, "shape_type": "rectangle", "points": [[left, 20], [40, 60]]}
        for left, label in enumerate(("_background_", "__ignore__", "cat"))
    ]
    (picture,) = read(folder, {"a.json": {"shapes": shapes}})
    assert [(box.label, box.ignored) for box in picture.boxes] == [("", True), ("cat", False)]


def test_imglab(folder):
    text = """<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images>
    <image file='a.png'><box top='20' left='10' width='30' height='40'><label>cat</label>
    <part name='01' x='3' y='4'/><part name='00' x='1' y='2'/></box>
    <box top='5' left='50' width='20' height='20' ignore='1'/></image>
    <image file='b.png'/></images></dataset>"""
    picture, empty = read(folder, {"set.xml": text})
    assert (edges(picture), empty.boxes) == (EDGES, [])
    assert [(box.label, box.ignored) for box in picture.boxes] == [("cat", False), ("", True)]
    assert list(points(picture.boxes[0]).items()) == [("00", (1, 2)), ("01", (3, 4))]


def test_cvat_images(folder):
    text = """<annotations><version>1.1</version>
    <image id="0" name="a.png" width="100" height="80" subset="Test">
    <box label="cat" xtl="5" ytl="25" xbr="45" ybr="55" rotation="90" group_id="1"/>
    <polygon label="dog" points="50,5;70,5;60,25"/><tag label="day"/>
    <ellipse label="ball" cx="80" cy="60" rx="10" ry="5" rotation="90"/>
    <skeleton label="arm"><points label="hand" outside="0" points="1,1"/>
    <points label="elbow" outside="0" points="9,5"/></skeleton>
    <points label="tip" points="95,2" group_id="1"/></image></annotations>"""
    (picture,) = read(folder, {"annotations.xml": text})
    assert edges(picture) == [*EDGES, [75, 50, 10, 20], [1, 1, 8, 4]]
    expected = [{"tip": (95, 2)}, {}, {}, {"hand": (1, 1), "elbow": (9, 5)}]
    assert (list(map(points, picture.boxes)), picture.part) == (expected, "test")


def test_cvat_tracks(folder):
    text = """<annotations><meta><task><source>clip.mp4</source></task></meta>
    <track id="3" label="cat"><box frame="0" outside="0" xtl="10" ytl="20" xbr="40" ybr="60"/>
    <box frame="1" outside="1" xtl="10" ytl="20" xbr="40" ybr="60"/></track></annotations>"""
    seen, gone = read(folder, {"annotations.xml": text})
    assert (seen.path, seen.frame, seen.boxes[0].track) == (str(folder / "clip.mp4"), 0, 3)
    assert (edges(seen), gone.boxes) == (EDGES[:1], [])
    for number, name in enumerate(("a.png", "b.png")):
        (folder / name).rename(folder / f"frame_00000{number}.PNG")
    assert [(each.frame, len(each.boxes)) for each in read_labels(folder)] == [(None, 1), (None, 0)]


@pytest.mark.parametrize(
    "address",
    ["/data/upload/3/0a1b2c3d-a.png", "/data/local-files/?d=my%20set/a.png", "s3://bucket/x/a.png"],
)
def test_label_studio(folder, address):
    turned = {"x": 40, "y": 25, "width": 40, "height": 37.5, "rotation": 90}
    results = [
        {"id": "1", "value": turned | {"rectanglelabels": ["cat"]}},
        {"id": "2", "value": {"points": [[50, 6.25], [70, 6.25], [60, 31.25]]}},
        {"id": "2", "value": {"labels": ["dog"]}},
        {
            "id": "3",
            "parentID": "2",
            "value": {"x": 9, "y": 5, "width": 1, "keypointlabels": ["t"]},
        },
        {"id": "4", "value": {"choices": ["day"]}},
    ]
    annotations = [
        {"result": [], "created_at": "2024-01-01", "was_cancelled": False},
        {"result": results, "created_at": "2024-01-02"},
        {"result": [], "created_at": "2024-01-03", "was_cancelled": True},
    ]
    tasks = [{"data": {"image": address}, "annotations": annotations}]
    tasks += [{"data": {"image": "b.png"}, "annotations": []}]
    (picture,) = read(folder, {"project.json": tasks})
    assert (picture.path, edges(picture)) == (str(folder / "a.png"), EDGES)
    assert [(box.label, points(box)) for box in picture.boxes] == [
        ("cat", {}),
        ("dog", {"t": (9, 4)}),
    ]


def test_label_studio_minimal(folder):
    box = {"x": 10, "y": 25, "width": 30, "height": 50, "original_width": 100}
    tasks = [{"image": "a.png", "label": [box]}, {"image": "b.png", "annotation_id": 2}]
    assert list(map(edges, read(folder, {"project.json": tasks}))) == [EDGES[:1], []]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_a_fifo_is_never_opened(folder):
    for name in ("pipe.csv", "pipe.png", "data.yaml", "a.xml"):
        os.mkfifo(folder / name)
    with pytest.raises(DatasetError, match="not an ordinary file"):
        read_labels(folder / "pipe.csv")
    assert len(read(folder, {"a.txt": "0 .5 .5 .2 .2"})) == 2
