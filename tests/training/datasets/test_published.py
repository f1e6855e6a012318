"""Sets as they are downloaded: parts, classes, small faults, and forms that are in doubt."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from haarcade.errors import UsageError
from haarcade.labels.problems import Problems
from haarcade_training.datasets import DatasetError, read_backgrounds, read_parts, read_set, split
from haarcade_training.datasets.reading import gather

STORED = Path(__file__).parents[2] / "stored/0.1.0"
HEADER = "image,x,y,width,height,label\n"
YOLO = "0 .5 .5 .5 .5"
VOC = "<annotation><object><name>a</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax>"
VOC += "<ymax>9</ymax></bndbox></object></annotation>"


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (40, 30), "red").save(root / name)
        else:
            (root / name).write_text(content)
    return root


def coco(name):
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]}
    return json.dumps({"images": [{"id": 1, "file_name": name}], "annotations": [box]})


def each(pattern, content=None, names=("train", "valid", "test")):
    return {pattern.format(name): content for name in names}


LAYOUTS = {
    "folders": each("{}/images/1.png") | each("{}/labels/1.txt", YOLO),
    "data.yaml": each("images/{}/1.png", names="abcd")
    | each("labels/{}/1.txt", YOLO, "abcd")
    | {"data.yaml": "path: /far/set\ntrain: [images/a]\nval: ../images/b\ntest: c.txt\nnames: [x]"}
    | {"c.txt": "./images/c/1.png"},
    "darknet": each("obj/{}.png", names="abc")
    | each("obj/{}.txt", YOLO, "abc")
    | {"train.txt": "data/obj/a.png", "valid.txt": "data/obj/b.png", "test.txt": "data/obj/c.png"},
    "voc": each("JPEGImages/{}.png", names="abc")
    | each("Annotations/{}.xml", VOC, "abc")
    | {
        f"ImageSets/Main/{k}.txt": v
        for k, v in {"trainval": "a\nb", "val": "b", "test": "c"}.items()
    }
    | {"ImageSets/Segmentation/test.txt": "a"},
    "coco": each("{}2017/1.png")
    | each("annotations/instances_{}2017.json", coco("1.png"))
    | each("annotations/captions_{}2017.json", coco("1.png")),
    "roboflow coco": each("{}/1.png") | each("{}/_annotations.coco.json", coco("1.png")),
    "one table": each("{}/1.png")
    | {"all.csv": HEADER + "".join(f"{name},1,1,9,9\n" for name in each("{}/1.png"))},
    "crops": each("{}/1.png"),
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_keeps_its_parts(tmp_path, files):
    parts = read_parts(make(tmp_path, files))
    images = [[str(tmp_path / name)] for name, content in files.items() if content is None]
    assert [[photo.path for photo in part] for part in parts] == [*images[:3], []]
    assert parts.for_evaluation() == ("test", parts.test)
    assert len(read_set(tmp_path)) == 3


def test_a_part_named_alone_is_a_plain_set_with_the_whole_sets_names(tmp_path):
    make(tmp_path, LAYOUTS["folders"] | {"data.yaml": "names: [sign]\ntest: ../test/images"})
    parts = read_parts(tmp_path / "test")
    assert [photo.labels.tolist() for photo in parts.training] == [["sign"]]
    assert not parts.test
    assert len(read_parts(tmp_path / "data.yaml").test) == 1


def test_the_same_images_for_every_part_are_no_split(tmp_path):
    config = {"data.yaml": "names: [x]\ntrain: images\nval: images"}
    make(tmp_path, {"images/1.png": None, "labels/1.txt": YOLO} | config)
    assert list(map(len, read_parts(tmp_path))) == [1, 0, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes"),
    [("stop", [78, 23, 11]), ("chess", [202, 58, 29]), ("blood", [205, 87, 72]),
     ("imglab", [4, 0, 5]), ("cars", [1050, 0, 170]), ("cones", [305, 0, 35])],
)  # fmt: skip
def test_real_sets(real_data, name, sizes):
    assert list(map(len, read_parts(real_data / "objects" / name))) == [*sizes, 0]


@pytest.fixture
def pieces(tmp_path):
    names = ["white-king", "white-pawn", "White-Pawn", "white-pawn", "black-pawn", '"a=b,c"']
    rows = "".join(f"1.png,{x},1,9,9,{name}\n" for x, name in enumerate(names))
    return make(tmp_path, {"1.png": None, "b.csv": HEADER + rows})


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (None, ["white-king", *["white-pawn"] * 3, "black-pawn", "a=b,c"]),
        ("a=b,c", ["a=b,c"]),
        (["BLACK-PAWN", "white-king"], ["white-king", "black-pawn"]),
        ("*-king,black-*", ["white-king", "black-pawn"]),
        ("pawn=white-pawn, black-pawn", ["pawn"] * 4),
        (("king=*king", "piece=*"), ["king", *["piece"] * 5]),
    ],
)
def test_classes_are_chosen_and_pooled(pieces, label, expected):
    (photo,) = read_set(pieces, label=label)
    assert photo.labels.tolist() == expected
    assert photo.object_count == len(expected)


@pytest.mark.parametrize("label", ["=a", "a=", "", 5, ["piece=*", "king=*king"]])
def test_wrong_choices(pieces, label):
    with pytest.raises(UsageError):
        read_set(pieces, label=label)


def test_objects_without_a_class(tmp_path):
    make(tmp_path, {"1.png": None})
    assert read_set(tmp_path)[0].labels is None
    (crop,) = read_set(tmp_path, label="logo")
    assert (crop.labels.tolist(), crop.pixels()[0, 0].tolist()) == (["logo"], [0, 0, 255])
    make(tmp_path, {"b.csv": HEADER + "1.png,1,1,9,9,\n1.png,2,1,9,9,cat\n"})
    assert read_set(tmp_path)[0].labels.tolist() == ["cat", "cat"]
    make(tmp_path, {"b.csv": HEADER + "1.png,1,1,9,9,\n1.png,2,1,9,9,cat\n1.png,3,1,9,9,dog"})
    assert read_set(tmp_path)[0].ignored.tolist() == [True, False, False]


def test_a_few_faults_are_left_out_and_many_stop_the_run(tmp_path):
    images = each("{}.png", names=range(40))
    good = HEADER + "".join(f"{name},1,1,10,8\n" for name in images)
    make(tmp_path, images | {"b.csv": good + "0.png,30,20,0,0\ngone.png,1,1,9,9\n"})
    problems = Problems()
    first, *others = gather(tmp_path, (), problems).training
    assert not problems.errors and len(others) == 39
    assert first.boxes[first.ignored].tolist() == [[25, 16, 10, 8]]
    summary, missing, degenerate = problems.notes
    assert summary.startswith("Read as CSV.")
    assert "b.csv:43: cannot find" in missing and "b.csv:42: the box is 0×0" in degenerate
    for row in ("0.png,{},20,0,0\n", "gone{}.png,1,1,9,9\n"):
        make(tmp_path, {"b.csv": good + "".join(map(row.format, range(3)))})
        with pytest.raises(DatasetError, match="3 problems"):
            read_set(tmp_path)


def test_labels_whose_images_are_all_elsewhere_get_one_sentence(tmp_path):
    make(tmp_path, {"b.csv": HEADER + "".join(f"{n}.png,1,1,9,9\n" for n in range(300))})
    with pytest.raises(DatasetError, match=r"^[^\n]*other 299; give .* --images$"):
        read_set(tmp_path)


@pytest.mark.parametrize("read", [read_set, read_backgrounds])
@pytest.mark.parametrize(
    ("name", "what"),
    [("a.zip", "an archive"), ("a.xlsx", "a spreadsheet"), ("a.xml", "XML"), ("a.json", "JSON")],
)
def test_a_wrong_kind_of_file_gets_one_sentence(tmp_path, read, name, what):
    make(tmp_path, {name: "line\n" * 300})
    with pytest.raises(DatasetError, match=f"^[^\n]* is {what}[^\n]*$"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "labels",
    [
        {"boxes.XLSX": "PK"},
        {"ann/1.json": '{"objects": []}'},
        {"via.json": '{"1.png99": {"filename": "1.png"}, "2.png99": {"filename": "2.png"}}'},
        {"gt.txt": "x/1.png\n1\n1 1 9 9 0 0 a\nx/2.png\n0"},
    ],
)
def test_unknown_labels_are_not_passed_over(tmp_path, labels):
    make(tmp_path, {"1.png": None, "2.png": None, "list.txt": "1.png\n2.png"})
    assert len(read_set(tmp_path)) == 2
    with pytest.raises(DatasetError, match=r"may hold labels.*--crops"):
        read_set(make(tmp_path, labels))
    assert all(photo.is_crop for photo in read_set(tmp_path, crops=True))


def test_images_that_a_file_beside_their_folder_lists_are_not_crops(tmp_path):
    make(tmp_path, {"cars/1.png": None, "b.csv": HEADER + "other/1.png,1,1,9,9"})
    assert read_set(tmp_path / "cars")[0].is_crop
    make(tmp_path, {"b.csv": HEADER + "cars/1.png,1,1,9,9"})
    with pytest.raises(DatasetError, match=r"have labels in .*b\.csv"):
        read_set(tmp_path / "cars")


def test_a_files_part_outweighs_its_images_folders(tmp_path):
    make(tmp_path, LAYOUTS["one table"])
    (tmp_path / "all.csv").rename(tmp_path / "test.csv")
    assert len(read_parts(tmp_path / "test.csv").for_evaluation()[1]) == 3


def test_backgrounds_deeper_in_a_folder_are_not_crops(tmp_path):
    make(tmp_path, each("train/{}/1.png", names=["pos", "neg"]))
    assert [photo.object_count for photo in read_set(tmp_path / "train")] == [1, 0]
    with pytest.raises(DatasetError, match=r"train/neg/1\.png seems to be a background"):
        read_set(tmp_path)


def test_a_test_part_whose_labels_are_withheld_is_not_used(tmp_path):
    make(
        tmp_path, LAYOUTS["folders"] | {"test/labels/1.txt": "", "image_info_test.json": coco("x")}
    )
    parts = read_parts(tmp_path)
    assert list(map(len, parts)) == [1, 1, 0, 0]
    assert parts.for_evaluation() == ("validation", parts.validation)


def test_scenes_are_not_taken_for_crops(tmp_path, samples):
    shutil.copytree(
        STORED / "cartoons", tmp_path / "scenes", ignore=shutil.ignore_patterns("*.csv")
    )
    with pytest.raises(DatasetError, match=r"whole scenes.*no shape in common"):
        read_set(tmp_path / "scenes")
    assert len(read_set(tmp_path / "scenes", crops=True)) == 30
    portrait = cv2.imread(str(samples / "hopper.jpg"))
    for n in range(6):
        cv2.imwrite(str(make(tmp_path, {"fixed/.keep": ""}) / f"fixed/{n}.jpg"), portrait)
        cv2.imwrite(str(make(tmp_path, {"crops/.keep": ""}) / f"crops/{n}.jpg"), portrait[n:, n:])
    with pytest.raises(DatasetError, match="whole scenes"):
        read_set(tmp_path / "fixed")
    assert len(read_set(tmp_path / "crops")) == 6


def test_unlisted_pictures_are_never_background(tmp_path):
    images = each("{}.png", names=["done", "empty", "waiting", "more/waiting"])
    make(tmp_path, images | {"labels.csv": HEADER + "done.png,1,1,9,9\nempty.png,,,,\n"})
    assert [photo.name for photo in read_set(tmp_path)] == ["done.png", "empty.png"]
    with pytest.raises(DatasetError, match="no boxes"):
        read_set(make(tmp_path, {"labels.csv": HEADER}))


def test_a_video_as_backgrounds(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (32, 24))
    for number in range(900):
        writer.write(np.full((24, 32, 3), (number // 4, 0, 200), np.uint8))
    writer.release()
    frames = read_backgrounds(tmp_path / "v.avi")
    assert 100 <= len(frames) <= 200 and len(read_backgrounds(tmp_path)) == len(frames)
    assert frames[-1].pixels()[9, 9].tolist() == pytest.approx([224, 0, 200], abs=8)
    assert frames[0].load().shape == frames[0].size[::-1] == (24, 32)
    training, held_out = ({frame.source for frame in side} for side in split(frames))
    assert len(held_out) == 2 and not training & held_out
    with pytest.raises(DatasetError, match="is a video"):
        read_set(tmp_path / "v.avi")


def test_the_first_releases_output_folder(tmp_path):
    marked = shutil.copytree(STORED / "marked", tmp_path / "marked")

    def counts(path):
        return [photo.object_count for photo in read_set(path, images=STORED / "photos")]

    with pytest.raises(DatasetError, match=r"\*\.txt and detections\.csv differ on .*astronaut"):
        counts(marked)
    assert counts(marked / "*.txt") == counts(marked / "classes.txt") == [2, 0, 1]
    for name in ("*.xml", "coco.json", "detections.csv", "detections.jsonl"):
        assert counts(marked / name) == [1, 0, 1]
    label = marked / "astronaut.txt"
    label.write_text(label.read_text().splitlines()[0])
    assert counts(marked) == [1, 0, 1]
