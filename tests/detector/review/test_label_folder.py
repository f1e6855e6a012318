import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import haarcade
from clips import make_clip
from haarcade.annotation.corrections import StaleRevisionError
from haarcade.annotation.videos import read_frames
from haarcade.errors import HaarcadeError, UsageError
from haarcade.labels import read_labels
from haarcade.review.intake import take_in
from haarcade.review.label_folder import LabelFolder
from haarcade.review.teacher import read_status
from haarcade_training.datasets import DatasetError, read_set
from haarcade_training.progress import Progress
from haarcade_training.rounds import Round, Status

CAT = {"x": 10, "y": 20, "width": 30, "height": 40, "label": "cat"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "set"


def listed(workspace):
    return [(row["name"], row["state"]) for row in workspace.rows()]


def check_all(workspace):
    for row in workspace.rows():
        workspace.save(row["number"], workspace.sheet(row["number"])["revision"], [CAT], True)


def test_the_set_stands_without_its_originals(photos, labelling, opened, folder, tmp_path):
    check_all(labelling(source := photos("neg/1.jpg", "=2.png")))
    opened.close()
    shutil.rmtree(source)
    assert len(labelling().rows()) == 2
    opened.close()
    found = read_set(folder.rename(tmp_path / "moved"))
    assert [photo.boxes.tolist() for photo in found] == [[[10, 20, 30, 40]]] * 2


def test_frames_are_saved_once_and_none_is_used_unchecked(labelling, opened, folder, tmp_path):
    make_clip(clip := tmp_path / "a.mp4", [np.full((48, 64, 3), 4 * n, "u1") for n in range(60)])
    workspace = labelling(clip)
    names = ["a/00000.000.jpg", "a/00001.000.jpg", "a/00002.000.jpg"]
    assert [name for name, _ in listed(workspace)] == names
    at_one_second = list(read_frames(str(clip), colour=True))[25]
    assert workspace.pixels(2, 0, False).mean() == pytest.approx(at_one_second.mean(), abs=1.5)
    with pytest.raises(DatasetError, match="no boxes"):
        read_set(folder)
    workspace.save(2, 0, [CAT], True)
    assert [photo.name for photo in read_set(folder)] == [f"images/{names[1]}"]
    opened.close()
    assert len(labelling(clip, every=0.5).rows()) == len(list(folder.glob("images/a/*"))) == 5


def test_later_inputs_are_added_and_moved_ones_are_known(photos, labelling, opened, tmp_path):
    check_all(labelling(photos("1.bmp")))
    opened.close()
    moved = photos("2.bmp").rename(tmp_path / "moved")
    assert listed(labelling(moved)) == [("2.bmp", "unchecked"), ("1.bmp", "checked")]
    opened.close()
    (moved / "2.bmp").unlink()
    workspace = labelling(photos("1.BMP", root="other"))
    assert listed(workspace) == [("1~2.BMP", "unchecked"), ("1.bmp", "checked")]


def test_a_new_photo_under_a_checked_ones_name_is_added(photos, labelling, opened):
    check_all(labelling(card := photos("1.bmp")))
    opened.close()
    (photos("1.bmp", root="other") / "1.bmp").replace(card / "1.bmp")
    for _ in range(2):
        assert listed(labelling(card)) == [("1~2.bmp", "unchecked"), ("1.bmp", "checked")]
        opened.close()


def test_photos_put_into_the_set_stay_where_they_are(photos, labelling, opened, folder):
    check_all(labelling(photos("1.jpg")))
    opened.close()
    workspace = labelling(photos("2.jpg", root="set/images"))
    assert listed(workspace) == [("2.jpg", "unchecked"), ("1.jpg", "checked")]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_any_name_fits_the_table(photos, labelling, folder):
    check_all(labelling(photos(os.fsdecode(b"caf\xe9.jpg"), 'a;"b",\n.jpg', " c\\d.jpg")))
    assert len(read_set(folder)) == 3


def test_boxes_belong_to_the_upright_photo(photos, labelling, folder):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (300, 100)).save((source := photos("2.jpg")) / "1.jpg", exif=exif)
    workspace = labelling(source)
    assert workspace.pixels(1, 0, False).shape == (300, 100, 3)
    workspace.save(1, 0, [CAT | {"y": 250}], True)
    assert read_labels(folder)[0].size == (100, 300)


def test_edits_to_the_table_are_taken_in(photos, labelling, folder):
    check_all(workspace := labelling(photos("1.jpg", "2.jpg", "3.jpg")))
    (folder / "labels.csv").write_text(
        "image;x;y;width;height;label;tip_x;tip_y\n"
        "images/1.jpg;1;2;30;40;dog;5;6\nimages/3.jpg;10;20;30;40;cat\n"
    )
    with pytest.raises(StaleRevisionError):
        workspace.save(1, 1, [], True)
    assert listed(workspace)[0] == ("2.jpg", "started")
    sheet = workspace.sheet(1)
    workspace.save(1, sheet["revision"], [*sheet["boxes"], CAT], True)
    first, third = read_labels(folder)
    assert [(box.label, box.points) for box in first.boxes] == [
        ("dog", {"tip": (5, 6)}),
        ("cat", {}),
    ]
    assert Path(third.path).name == "3.jpg"


def test_a_lost_table_is_written_again(photos, labelling, opened, folder):
    check_all(labelling(photos("1.jpg")))
    opened.close()
    (folder / "labels.csv").unlink()
    labelling()
    assert len(read_labels(folder)) == 1


@pytest.mark.parametrize(
    "change",
    [{"x": float("nan")}, {"x": 320}, {"width": 0}, {"y": "1"}, {"label": " "}, {"ignored": 2}],
)
def test_a_wrong_box_is_refused(photos, labelling, change):
    workspace = labelling(photos("1.jpg"))
    with pytest.raises(UsageError):
        workspace.save(1, 0, [CAT | change], True)
    assert listed(workspace) == [("1.jpg", "unchecked")]


def test_other_folders_and_second_programs_are_refused(photos, labelling, folder):
    with pytest.raises(UsageError, match="holds other files"):
        LabelFolder(source := photos("1.jpg"))
    assert [path.name for path in source.iterdir()] == ["1.jpg"]
    labelling(source)
    with pytest.raises(HaarcadeError, match="another `haarcade label` has it open"):
        LabelFolder(folder)


def test_a_damaged_video_is_named_and_the_rest_go_on(photos, folder):
    (photos("2.jpg") / "1.mp4").write_text("words")
    labels = LabelFolder(folder)
    (failure,) = take_in(labels, [folder.parent / "in"], None)
    assert "1.mp4: not a video" in failure
    assert len(labels.listing()) == 1
    labels.close()


def test_suggestions_come_least_sure_first(photos, labelling, opened, folder, finding):
    scores = {"1.jpg": [0.99], "2.jpg": [], "3.jpg": [0.99, 0.45], "4.jpg": [0.7], "5.jpg": [0.5]}
    finding(lambda path: [(50 * n, 9, 30, 30, s) for n, s in enumerate(scores[path.name])])
    labelling(photos(*scores)).save(5, 0, [CAT], True)
    opened.close()
    shutil.copy(Path(haarcade.__file__).parent / "native/face.npz", folder / "model.npz")
    workspace = labelling()
    while workspace.activity()["doing"]:
        time.sleep(0.01)
    assert [name[0] for name, _ in listed(workspace)] == list("34215")
    sheet = workspace.sheet(3)
    assert [[box["x"] for box in sheet[key]] for key in ("boxes", "suggestions")] == [[0], [50]]
    assert sheet["row"]["reason"] == "least sure: face, scoring 0.45"
    assert [Path(each.path).name for each in read_labels(folder)] == ["5.jpg"]


@pytest.mark.slow
def test_training_can_be_stopped_and_runs_once_at_a_time(photos, labelling):
    check_all(workspace := labelling(photos("1.jpg", "2.jpg")))
    workspace.teacher.train()
    with pytest.raises(UsageError, match="still at work"):
        workspace.teacher.train()
    workspace.teacher.stop()
    assert (workspace.activity()["doing"], workspace.activity()["problems"]) == ("", [])


def test_the_lines_that_training_prints_are_understood(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: now)
    now = 0
    progress = Progress(quiet=True)
    assert read_status(f"  {progress.line()}") == ("Starting", None)
    progress.note_round(Round("first", 1, 0.9, 0.1, [], []))
    for now in 20, 40, 60:
        progress.update(Status("mining", now / 240))
    assert read_status(f"  {progress.line()}") == ("Mining, about 3 min left", 0.25)
    assert read_status("Model: a | b") is None
