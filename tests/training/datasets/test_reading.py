import json
import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image

from haarcade_training.datasets import DatasetError, read_backgrounds, read_set

BOXES = {"my photos/a b.png": [[10, 20, 30, 40], [50, 5, 20, 20]], "my photos/é.PNG": []}
CSV = "image,x,y,width,height\nmy photos/a b.png,10,20,30,40\nmy photos/a b.png,50,5,20,20\n"
CSV += "my photos/é.PNG,,,,\n"


def picture(path, size=(100, 80)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.effect_noise(size, 50).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def boxes_of(photos):
    return {photo.name: photo.boxes.round(2).tolist() for photo in photos}


def voc(boxes, name="thing", size=(100, 80)):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for x, y, w, h in boxes
    )
    size = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>stale.jpg</filename>{size}{objects}</annotation>"


def coco(**changes):
    images = [
        {"id": n, "file_name": name, "width": 100, "height": 80} for n, name in enumerate(BOXES)
    ]
    marks = [{"image_id": 0, "category_id": 1, "bbox": box} for box in BOXES["my photos/a b.png"]]
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    return json.dumps({"images": images, "annotations": marks, "categories": categories} | changes)


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "set"
    for name in BOXES:
        picture(root / name)
    for stray in (".DS_Store", "my photos/._a b.png", "Thumbs.db", "notes.txt", "__MACOSX/x.png"):
        write(root / stray, "stray")
    write(root / "meta.json", "{}")
    return root


FORMATS = {
    "csv": {"boxes.csv": CSV},
    "windows csv": {"B.CSV": "\ufeff" + CSV.replace("\n", "\r\n\r\n").replace("/", "\\")},
    "spreadsheet": {"b.csv": "Boxes;;\n;;\n" + CSV.replace(",", ";").replace(";10;", ";10,0;")},
    "tabs": {"b.tsv": CSV.replace(",", "\t").replace("image\tx", " Image \tX")},
    "another machine": {"b.csv": CSV.replace("my photos/", "C:\\Users\\me\\set\\My Photos\\")},
    "bare names": {"b.csv": CSV.replace("my photos/", "")},
    "corners": {
        "b.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        '"a b.png",100,80,cat,10,20,40,60\na b.png,100,80,Cat,50,5,70,25\né.PNG\n'
    },
    "coco": {"annotations/instances.json": "\ufeff" + coco()},
    "yolo": {
        "labels/my photos/a b.txt": "\ufeff0 .25 .5 .3 .5\r\n\r\n0 0.6 0.1875 0.2 0.25\r\n",
        "classes.txt": "cat\n",
    },
    "yolo from an old Mac": {"my photos/a b.txt": "0 .25 .5 .3 .5\r0 0.6 0.1875 0.2 0.25\r"},
    "voc": {f"Annotations/{name[:-4]}.xml": voc(boxes) for name, boxes in BOXES.items()},
    "info": {
        "info.dat": '\ufeff"my photos\\a b.png" 1 10 20 30 40\r\n\r\n'
        "my photos/a b.png  1\t50 5 20 20\r\nmy photos/é.PNG 0\r\n"
    },
}


@pytest.mark.parametrize("files", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_boxes_from_any_folder(folder, files, monkeypatch):
    for name, text in files.items():
        write(folder / name, text)
    assert boxes_of(read_set(folder)) == BOXES
    monkeypatch.chdir(folder / "my photos")
    assert boxes_of(read_set("..")) == BOXES


@pytest.mark.parametrize(
    ("kind", "named"),
    [("csv", "boxes.csv"), ("coco", "annotations/instances.json"), ("yolo", "labels"),
     ("voc", "Annotations"), ("info", "info.dat")],
)  # fmt: skip
def test_several_sets_of_labels_are_told_apart_by_naming_one(folder, kind, named):
    for name, text in (FORMATS[kind] | {"old.csv": CSV.replace(",10,", ",11,")}).items():
        write(folder / name, text)
    with pytest.raises(DatasetError, match=r"several sets of labels.*old\.csv"):
        read_set(folder)
    assert boxes_of(read_set(folder / named)) == BOXES


@pytest.mark.parametrize("kind", ["csv", "coco", "yolo", "voc"])
def test_labels_apart_from_their_images(folder, tmp_path, kind):
    for name, text in FORMATS[kind].items():
        write(tmp_path / "far" / name, text)
    with pytest.raises(DatasetError, match="image"):
        read_set(tmp_path / "far")
    assert boxes_of(read_set(tmp_path / "far", images=folder)) == BOXES


def test_points_and_ignored_boxes(folder):
    header = "image,x,y,width,height,ignore,tip_x,tip_y,base_y,base_x\n"
    write(folder / "b.csv", header + "a b.png,1,2,30,40,0,5,6,8,7\na b.png,500,5,20,20,TRUE,,,,\n")
    (photo,) = read_set(folder)
    assert photo.ignored.tolist() == [False, True]
    assert photo.points[0].tolist() == [[5, 6], [7, 8]]
    assert np.isnan(photo.points[1]).all()


def test_coco_classes_crowds_and_keypoints(folder):
    marks = [
        {"image_id": 0, "category_id": 1, "bbox": [1, 1, 9, 9], "keypoints": [3, 4, 2, 5, 6, 1]},
        {"image_id": 0, "category_id": 1, "bbox": [2, 2, 9, 9], "iscrowd": 1},
        {"image_id": 1, "category_id": 2, "bbox": [3, 3, 9, 9]},
    ]
    write(folder / "c.json", coco(annotations=marks))
    assert [photo.labels.tolist() for photo in read_set(folder)] == [["cat", "cat"], ["dog"]]
    with pytest.raises(DatasetError, match="no class is called cow"):
        read_set(folder, label="cow")
    cats, dogs = read_set(folder, label="CAT")
    assert (cats.ignored.tolist(), len(dogs.boxes)) == ([False, True], 0)
    assert cats.points[0].tolist() == [[3, 4], [5, 6]]


def test_each_problem_is_named_by_file_and_line(folder):
    write(folder / "broken.png", "not an image")
    rows = ["gone.png,1,1,9,9", "a b.png,1,one,9,9", "a b.png,1,1,0,9", "a b.png,200,1,9,9"]
    rows += ["a b.png,1,1,9", "broken.png,1,1,9,9", "a b.png,1,5,1,9,9", "a b.png,nan,1,9,9"]
    write(folder / "b.csv", "\n".join(["image,x,y,width,height", *rows, 'a b.png,"1,234",1,9,9']))
    with pytest.raises(DatasetError, match="9 problems") as caught:
        read_set(folder)
    causes = ["cannot find", "'one', not a number", "is 0×9", "outside", "height is missing"]
    causes += ["not an image", "6 values", "not a number", "thousands"]
    for line, cause in enumerate(causes, 2):
        assert any(f"b.csv:{line}: " in e and cause in e for e in str(caught.value).splitlines())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.csv", "a b.png,1,2,3,4\n", r"b\.csv:1: no header"),
        ("b.csv", "image;x;y;width;height\na b.png;1,5;1.200;9;9\n", r"b\.csv:2: .*thousands"),
        ("info.dat", "\na b.png 2 1 1 9 9\n", r"info\.dat:2: a count of 2 needs 8"),
        ("a b.txt", "0 .5 .5 .2 .2\n0 10 20 30 40\n", r"b\.txt:2: .*look like pixels"),
        ("a b.txt", "0 .1 .1 .2 .2 .3 .3 .4\n", r"b\.txt:1: 8 values"),
        ("other.txt", "0 .5 .5 .2 .2\n", r"other\.txt: cannot find an image called other"),
        ("c.json", coco()[:-9], r"c\.json:1: not valid JSON"),
        ("c.json", coco(annotations=[{"image_id": 7}]), r"annotations\[0\]: no image has the id 7"),
        ("c.json", coco(annotations=[{"image_id": 0, "bbox": 3}]), "bbox should be"),
        ("c.json", coco(annotations=[3]), "should be a list of objects"),
        ("a b.xml", voc([[1, 1, 9, 9]])[:-3], r"b\.xml: not valid XML.*line 1"),
        ("a b.xml", voc([[1, 1, 9, 9]], size=(80, 100)), "labelled at 80×100.*EXIF"),
        ("a b.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "Entities"),
    ],
)
def test_bad_labels_are_never_taken_for_a_folder_of_crops(folder, name, text, message):
    write(folder / name, text)
    with pytest.raises(DatasetError, match=message):
        read_set(folder)


def test_a_missing_image_is_not_replaced_by_its_namesake(folder):
    picture(folder / "other/a b.png")
    write(folder / "b.csv", "image,x,y,width,height\ngone/a b.png,1,1,9,9\na b.png,1,1,9,9\n")
    with pytest.raises(DatasetError, match=r"(?s)csv:3: .* could mean.*csv:2: cannot find"):
        read_set(folder)


@pytest.mark.parametrize(("positive", "negative"), [("p", "n"), ("Pos", "Neg")])
def test_one_folder_with_both_kinds(tmp_path, positive, negative):
    picture(tmp_path / positive / "1.png", (30, 20))
    picture(tmp_path / negative / "1.png")
    crop, background = read_set(tmp_path)
    assert crop.is_crop and crop.boxes.tolist() == [[0, 0, 30, 20]]
    assert background.has_background and not len(background.boxes)

    write(tmp_path / "pos.lst", f"{positive}/1.png 1 2 2 10 10\n")
    marked, _ = read_set(tmp_path)
    assert marked.boxes.tolist() == [[2, 2, 10, 10]] and not marked.has_background


def test_one_part_of_a_yolo_set_takes_nothing_from_the_others(tmp_path):
    for part in ("train", "val"):
        picture(tmp_path / f"images/{part}/1.png")
        write(tmp_path / f"labels/{part}/1.txt", "0 .5 .5 .2 .25")
    picture(tmp_path / "images/train/2.png")
    expected = {"images/train/1.png": [[40, 30, 20, 20]], "images/train/2.png": []}
    assert boxes_of(read_set(tmp_path / "labels/train")) == expected
    with pytest.raises(DatasetError, match="these photos have labels in"):
        read_set(tmp_path / "images/train")


def test_no_image_is_both_object_and_background(tmp_path):
    picture(tmp_path / "a/1.png")
    picture(tmp_path / "other/1.png")
    write(tmp_path / "bg.txt", "other/1.png")
    assert [photo.object_count for photo in read_set(tmp_path)] == [1, 0]
    write(tmp_path / "b.csv", "image,x,y,width,height\nother/1.png,1,1,9,9")
    assert [photo.object_count for photo in read_set(tmp_path)] == [1]


def test_background_lists(folder, monkeypatch):
    lines = ["\ufeff# mine", "", '"my photos\\a b.png"', "set/my photos/é.PNG ", "x/.DS_Store"]
    listing = write(folder / "lists/bg.txt", "\r\n".join(lines))
    monkeypatch.chdir(folder.anchor)
    assert [photo.size for photo in read_backgrounds(listing)] == [(100, 80)] * 2
    assert len(read_backgrounds(folder)) == 2
    with pytest.raises(DatasetError, match=r"bg\.txt:2: cannot find the image gone"):
        read_backgrounds(write(listing, "\ngone.png"))
    with pytest.raises(DatasetError, match="holds no images"):
        read_backgrounds(listing.parent)
    with pytest.raises(DatasetError, match="no such file"):
        read_backgrounds(folder / "nowhere")


def test_a_link_that_loops_is_followed_once(folder):
    (folder / "again").symlink_to(folder)
    assert len(read_set(folder)) == 2


@pytest.mark.parametrize("size", [(24, 24), (32, 18), (20, 40), (80, 40)])
def test_vec_files_show_their_own_shape(tmp_path, samples, size):
    grey = cv2.imread(str(samples / "hopper.jpg"), cv2.IMREAD_GRAYSCALE)
    crops = [cv2.resize(grey[n:, n:], size, interpolation=cv2.INTER_AREA) for n in (0, 20, 40)]
    content = struct.pack("<iihh", 5, size[0] * size[1], 0, 0)
    content += b"".join(b"\0" + crop.astype("<i2").tobytes() for crop in crops)
    (tmp_path / "s.vec").write_bytes(content + b"cut off")
    np.testing.assert_array_equal([photo.load() for photo in read_set(tmp_path / "s.vec")], crops)
    (tmp_path / "s.vec").write_bytes(b"something else")
    with pytest.raises(DatasetError, match=r"not a \.vec file"):
        read_set(tmp_path / "s.vec")


@pytest.mark.skipif(not shutil.which("opencv_createsamples"), reason="needs opencv_createsamples")
def test_a_vec_file_made_by_opencv(tmp_path, samples):
    command = ["opencv_createsamples", "-img", samples / "hopper.jpg", "-vec", tmp_path / "s.vec"]
    subprocess.run(
        [*command, "-num", "20", "-w", "30", "-h", "20"], check=True, capture_output=True
    )
    assert [photo.size for photo in read_set(tmp_path / "s.vec")] == [(30, 20)] * 20


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["csv", "coco", "yolo", "voc", "csv,jsonl,coco,yolo,voc,xmp"])
def test_annotate_output_leads_to_the_originals(tmp_path, samples, kind):
    from haarcade import Detector, annotate

    for name, source in [("a/1.jpg", "hopper"), ("b/1.jpg", "astronaut"), ("a/1.png", "astronaut")]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(samples / f"{source}.jpg").save(tmp_path / "in" / name)
    Image.new("L", (50, 50)).save(tmp_path / "in/=empty.png")
    annotate(tmp_path / "in", tmp_path / "out", formats=kind)

    photos = read_set(tmp_path / "out")
    assert {photo.path for photo in photos} == {str(p) for p in (tmp_path / "in").rglob("*.*")}
    for photo in photos:
        np.testing.assert_allclose(photo.boxes, Detector().detect(photo.path).boxes, atol=2)

    (tmp_path / "in").rename(tmp_path / "moved")
    with pytest.raises(DatasetError):
        read_set(tmp_path / "out")
    assert len(read_set(tmp_path / "out", images=tmp_path / "moved")) == 4
