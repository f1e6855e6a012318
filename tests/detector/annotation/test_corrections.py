"""Corrections, whether saved from Python or given as a label file."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from haarcade import annotate
from haarcade.annotation.corrections import AnnotatedFolder, StaleRevisionError
from haarcade.annotation.findings import Annotation
from haarcade.annotation.tuning import TUNING
from haarcade.errors import HaarcadeError, UsageError

FOUND, MISSED = (4, 4, 12, 12), (40, 26, 16, 16)
ADDED = Annotation(*MISSED, "face")


@pytest.fixture
def redacted(library, out, scripted):
    scripted([*FOUND, 100])
    annotate(library("blank.png"), out, style="mask", formats="csv,yolo")
    folder = AnnotatedFolder(out)
    return folder, folder.by_risk()[0]


def test_files_come_by_risk_with_reasons_and_near_misses(library, out, scripted):
    photos, near = library("a/blank1.png"), [*MISSED, 0.9]
    scripted([4, 4, 40, 40, 100])
    annotate(photos, out)
    scripted(near)
    annotate(library("blank2.png", "blank3.png"), out)
    folder = AnnotatedFolder(out)
    assert len(folder) == 3
    names = [entry.name for start in (0, 2) for entry in folder.by_risk(start, 2)]
    assert names == ["blank2.png", "blank3.png", "a/blank1.png"]
    entry = folder.by_risk()[0]
    assert [box[:4] for box in entry.near_misses] == [MISSED]
    assert "nothing found" in [flag.reason for flag in entry.flags]
    entry = folder.save(entry.number, entry.revision, entry.near_misses)
    assert (entry.flags, entry.near_misses) == ([], [])


def test_saving_rewrites_the_copy_the_label_and_the_table(redacted, out, is_masked, read_boxes):
    folder, entry = redacted
    kept = entry.boxes[0]._replace(visible=True)
    folder.save(entry.number, entry.revision, [kept, ADDED._replace(label="badge")])
    assert is_masked(out / "blank.png", MISSED)
    assert not is_masked(out / "blank.png", FOUND)
    assert np.array_equal(folder.pixels(entry.number, styled=True), Image.open(out / "blank.png"))
    assert read_boxes(out) == {"./blank.png": [list(FOUND), list(MISSED)]}
    assert (out / "classes.txt").read_text() == "face\nbadge\n"
    assert (out / "blank.txt").read_text().splitlines()[1].startswith("1 ")


def test_a_second_tab_cannot_undo_the_first(redacted):
    folder, entry = redacted
    saved = folder.save(entry.number, entry.revision, [ADDED])
    with pytest.raises(StaleRevisionError):
        AnnotatedFolder(folder.path).save(entry.number, entry.revision, [])
    assert [box[:4] for box in folder.entry(entry.number).boxes] == [MISSED]
    assert folder.save(entry.number, saved.revision, []).boxes == []


def test_a_correction_survives_a_move_and_a_new_search(
    redacted, tmp_path, out, scripted, is_masked
):
    folder, entry = redacted
    folder.save(entry.number, entry.revision, [ADDED], rewrite=False)
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    scripted([*FOUND, 100], [44, 2, 10, 10, 100])
    summary = annotate(moved, out, style="mask", min_size=TUNING.min_size + 1)
    assert is_masked(out / "blank.png", MISSED)
    assert not is_masked(out / "blank.png", FOUND)
    assert summary.review == [
        "blank.png: top right (x 49, y 7): a face found since it was corrected"
    ]


def test_a_changed_picture_keeps_only_what_a_correction_added(redacted, out, scripted, is_masked):
    folder, entry = redacted
    folder.save(entry.number, entry.revision, [entry.boxes[0]._replace(visible=True), ADDED])
    Image.new("RGB", (64, 48), "grey").save(entry.path, dpi=(300, 300))
    with pytest.raises(HaarcadeError, match="has changed"):
        folder.rewrite(entry.number)
    annotate(entry.path, out, style="mask")
    assert not is_masked(out / "blank.png", FOUND)  # The same is found, so it is the same picture.
    Image.new("RGB", (64, 48), "white").save(entry.path)
    scripted([5, 4, 12, 12, 100])
    assert "the original has changed" in annotate(entry.path, out, style="mask").review[0]
    assert is_masked(out / "blank.png", FOUND)
    assert is_masked(out / "blank.png", MISSED)


@pytest.mark.parametrize(
    "change",
    [
        {"x": float("nan")},
        {"width": 0},
        {"x": 900},
        {"height": 1e9},
        {"y": "up"},
        {"label": ""},
        {"frame": 1},
        {"landmarks": [1]},
    ],
)
def test_a_wrong_box_is_refused(redacted, change):
    folder, entry = redacted
    with pytest.raises(UsageError, match=r"box|class"):
        folder.save(entry.number, entry.revision, [ADDED._replace(**change)])
    assert folder.entry(entry.number) == entry


def test_on_another_machine_the_originals_must_be_named(redacted, tmp_path, out, private):
    _, entry = redacted
    shutil.rmtree(private)
    with pytest.raises(HaarcadeError, match="name the originals' folder"):
        AnnotatedFolder(out).pixels(entry.number)
    assert AnnotatedFolder(out, tmp_path / "in").pixels(entry.number).shape == (48, 64, 3)
    with pytest.raises(UsageError, match="not an output folder"):
        AnnotatedFolder(tmp_path)


def test_an_edited_table_is_applied_and_lasts(library, out, scripted, is_masked):
    scripted([*FOUND, 100])
    photos, table = library("blank1.png", "blank2.png", "blank3.png"), out / "detections.csv"
    annotate(photos, out, style="mask")
    header, first, _, third = table.read_text().splitlines()
    table.write_text("\n".join([header, first, "./blank1.png,40,26,16,16", third]))
    summary = annotate(library("blank4.png"), out, style="mask", boxes=table)
    assert (summary.annotated, summary.reused) == (3, 1)
    assert "now have no boxes: 1, such as blank2.png" in " ".join(summary.notes)
    assert annotate(photos, out, style="mask").reused == 4
    masked = [
        [is_masked(path, box) for box in (FOUND, MISSED)] for path in sorted(out.glob("*.png"))
    ]
    assert masked == [[1, 1], [0, 0], [1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("csv", "detections.csv"),
        ("jsonl", "detections.jsonl"),
        ("coco", "coco.json"),
        ("yolo", ""),
        ("voc", ""),
    ],
)
def test_boxes_come_from_any_format(library, tmp_path, out, scripted, is_masked, format, name):
    photos, labels = library("a/blank.png", "b/blank.png"), tmp_path / "labels"
    scripted([*MISSED, 100])
    annotate(photos, labels, formats=format, images=False)
    scripted([*FOUND, 100])
    moved = photos.rename(tmp_path / "moved")
    assert not annotate(moved, out, style="mask", boxes=labels / name).failures
    for copy in out / "a/blank.png", out / "b/blank.png":
        assert is_masked(copy, MISSED)
        assert not is_masked(copy, FOUND)


def test_boxes_are_drawn_with_their_classes_and_nothing_is_searched(library, tmp_path, out):
    photos, labels = library("1.png", "2.png"), tmp_path / "boxes.csv"
    labels.write_text("image;x;y;width;height;label\r\n1.png;40;26;16;16;badge\r\n")
    annotate(photos, out, boxes=labels, formats="jsonl")
    first, second = map(json.loads, (out / "detections.jsonl").read_text().splitlines())
    assert [(each["box"], each["label"]) for each in first["detections"]] == [
        (list(MISSED), "badge")
    ]
    assert second["detections"] == []


def test_labels_of_other_pictures_are_refused(library, tmp_path, out):
    other, labels = library("blank9.png", root="other"), tmp_path / "boxes.csv"
    labels.write_text(f"image,x,y,width,height\n{other / 'blank9.png'},1,1,9,9\n")
    with pytest.raises(HaarcadeError, match="none of the inputs"):
        annotate(library("blank.png"), out, style="mask", boxes=labels)


@pytest.fixture
def first_release(tmp_path):
    stored = Path(__file__).parents[2] / "stored/0.1.0"
    for name in "photos", "marked", "redacted":
        shutil.copytree(stored / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("name", ["marked", "redacted"])
def test_the_first_releases_folders_open_whole(first_release, read_boxes, contents, name):
    out = first_release / name
    before, boxes = contents(out), read_boxes(out)
    folder = AnnotatedFolder(out)
    assert contents(out) == before
    assert {
        entry.path: [list(box[:4]) for box in entry.found] for entry in folder.by_risk()
    } == boxes
    assert folder.settings.style.name == {"marked": "box", "redacted": "blur"}[name]
    assert folder.settings.class_names == ("face",)
    folder = AnnotatedFolder(out, first_release / "photos")
    (entry,) = [entry for entry in folder.by_risk() if entry.name == "trip/hopper.jpg"]
    folder.save(entry.number, entry.revision, [*entry.boxes, ADDED])
    added = {"marked": 2, "redacted": 1}[name]  # One is the correction in astronaut.txt.
    assert sum(map(len, read_boxes(out).values())) == sum(map(len, boxes.values())) + added


def test_a_label_corrected_in_the_first_release_shows_in_a_review(first_release):
    out, photos = first_release / "marked", first_release / "photos"
    label = (out / "astronaut.txt").read_bytes()
    (entry,) = [each for each in AnnotatedFolder(out, photos).by_risk() if each.is_corrected]
    assert entry.name == "astronaut.jpg"
    assert entry.boxes[1][:5] == (172.5, 170.2, 23, 27.6, "face")
    assert not annotate(photos, out, formats="yolo", images=False).failures
    assert AnnotatedFolder(out).entry(entry.number).boxes == entry.boxes
    assert (out / "astronaut.txt").read_bytes() == label


def test_a_tiffs_own_table_changes_nothing(tmp_path, out, scripted):
    page = Image.new("RGB", (64, 48), "grey")
    page.save(tmp_path / "a.tif", append_images=[page.copy()], save_all=True)
    scripted([*FOUND, 100])
    annotate(tmp_path / "a.tif", out, style="mask")
    folder = AnnotatedFolder(out)
    (entry,) = folder.by_risk()
    folder.save(entry.number, entry.revision, [ADDED._replace(frame=1)])
    assert annotate(tmp_path / "a.tif", out, style="mask", boxes=out / "detections.csv").reused == 1
    with (out / "detections.csv").open(newline="") as table:
        assert [row["frame"] for row in csv.DictReader(table)][-1] == "1"


def test_a_row_that_cannot_be_placed_uncovers_nothing(library, out, scripted, is_masked):
    scripted([*FOUND, 100])
    photos, table = library(*(f"blank{n}.png" for n in range(30))), out / "detections.csv"
    annotate(photos, out, style="mask")
    table.write_text(table.read_text().replace("blank7.png", "garbled.png"))
    assert "garbled.png" in annotate(photos, out, style="mask", boxes=table).notes[0]
    assert is_masked(out / "blank7.png", FOUND)


@pytest.mark.slow
def test_the_first_releases_marked_folder_carries_on(first_release, contents):
    out, photos = first_release / "marked", first_release / "photos"
    before = contents(out)
    summary = annotate(photos, out, formats="csv,jsonl,coco,yolo,voc,xmp")
    assert (summary.annotated, summary.failures, summary.notes) == (4, [], [])
    assert contents(out)["astronaut.txt"] == before["astronaut.txt"]
    assert not [name for name in contents(out) if "~" in name]


@pytest.mark.slow
def test_the_first_releases_redaction_stays_one_and_can_be_shared(first_release, contents):
    out, photos = first_release / "redacted", first_release / "photos"
    with pytest.raises(UsageError, match="holds a redaction"):
        annotate(photos, out)
    assert not annotate(photos, out, style="blur").failures
    pictures = {"astronaut.jpg", "clip.mp4", "empty.png", "trip/hopper.jpg"}
    assert set(contents(out)) == {*pictures, "detections.csv", "index.html", "review.txt"}
    assert b"haarcade-0.1.0" not in (out / ".haarcade/ledger.sqlite").read_bytes()
