import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

from haarcade import Detections, Detector, annotate
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.task import Task
from haarcade.annotation.tuning import TUNING
from haarcade.detections import scale_odds
from haarcade.engine import Description
from haarcade.media.images import read_image
from haarcade.models import BUNDLED

pytestmark = pytest.mark.slow


def centre(box):
    return np.array(box[:2]) + np.array(box[2:]) / 2


@pytest.mark.parametrize("degrees", [0, 50, 90, 180, 235, 270])
def test_rotate_finds_a_turned_face_once_where_it_is(
    tmp_path, out, portrait, face, read_boxes, degrees
):
    marker = Image.new("L", portrait.size)
    marker.paste(255, tuple(np.r_[centre(face) - 2, centre(face) + 2].astype(int).tolist()))
    expected = np.argwhere(marker.rotate(degrees, expand=True)).mean(axis=0)[::-1]
    portrait.rotate(degrees, Image.Resampling.BICUBIC, expand=True).save(tmp_path / "a.png")
    annotate(tmp_path / "a.png", out, rotate=True, images=False)
    (boxes,) = read_boxes(out).values()
    (near,) = [box for box in boxes if np.hypot(*centre(box) - expected) < face[3] / 2]
    assert centre(near) == pytest.approx(expected, abs=face[3] / 6)


@pytest.mark.parametrize("degrees", [90, 180])
def test_rotate_covers_a_panorama(tmp_path, out, portrait, read_boxes, degrees):
    strip = Image.new("RGB", (10 * 256, 192))
    for left in range(0, strip.width, 256):
        strip.paste(portrait, (left, 0))
    strip.rotate(degrees, expand=True).save(tmp_path / "a.bmp")
    annotate(tmp_path / "a.bmp", out, rotate=True, images=False, min_size=48, threshold=0.5)
    (boxes,) = read_boxes(out).values()
    along = np.sort([centre(box)[int(degrees == 90)] for box in boxes[:10]])
    assert np.diff(along) == pytest.approx([256] * 9, abs=20)


def test_rotate_finds_small_and_large_faces(tmp_path, out, portrait, face, read_boxes):
    photo = Image.new("RGB", (1900, 1200))
    photo.paste(portrait.resize((256 * 6, 192 * 6)))
    corner = 1600, 950
    photo.paste(portrait, corner)
    photo.rotate(180).save(tmp_path / "a.bmp")
    annotate(tmp_path / "a.bmp", out, rotate=True, images=False, min_size=56)
    (boxes,) = read_boxes(out).values()
    for place, height in (centre(face) * 6, face[3] * 6), (centre(face) + corner, face[3]):
        near = [box for box in boxes if np.hypot(*centre(box) + place - photo.size) < height / 4]
        assert [box[3] for box in near] == pytest.approx([height], rel=0.3)


def test_a_reduced_decode_reports_full_size_boxes(
    tmp_path, portrait, face, read_boxes, monkeypatch
):
    portrait.resize((1023, 767)).save(tmp_path / "a.jpg", quality=90)
    shapes, find = [], Task.find

    def spy(task, searches):
        shapes.append(searches[0][0].shape[:2])
        return find(task, searches)

    monkeypatch.setattr(Task, "find", spy)
    annotate(tmp_path / "a.jpg", tmp_path / "labels", min_size=100, images=False)
    annotate(tmp_path / "a.jpg", tmp_path / "copies", min_size=100)
    assert shapes[0] == (192, 256)
    assert read_boxes(tmp_path / "labels") == read_boxes(tmp_path / "copies")
    assert read_boxes(tmp_path / "labels").popitem()[1][0] == pytest.approx(face * 4, abs=25)
    assert read_image(tmp_path / "copies/a.jpg").shape == (767, 1023, 3)


def test_crops_hold_their_faces(library, out, face):
    annotate(library("a/1.png", "blank.jpg"), out, style="crop")
    assert [path.name for path in out.glob("a/*")] == ["1-1.png"]
    side = read_image(out / "a/1-1.png").shape[0]
    box = Detector().detect(out / "a/1-1.png").boxes[0]
    assert side > 1.4 * face[3]
    assert centre(box) == pytest.approx([side / 2] * 2, abs=side / 8)


def test_crops_take_a_size_a_share_a_format_and_the_largest_face(tmp_path, out, portrait, face):
    photo = Image.new("RGB", (768, 384), "grey")
    photo.paste(portrait)
    photo.paste(portrait.resize((512, 384)), (256, 0))
    photo.save(tmp_path / "a.png")
    annotate(tmp_path / "a.png", out, style="crop", largest=True)
    (largest,) = out.glob("a-*")
    assert read_image(largest).shape[0] > 2.5 * face[3]
    options = {"crop_size": (150, 200), "face_share": 0.4, "crop_format": "JPG"}
    annotate(tmp_path / "a.png", out, style="crop", **options)
    assert sorted(path.name for path in out.glob("a-*"))[:2] == ["a-1.jpg", "a-2.jpg"]
    assert not largest.exists()
    with Image.open(out / "a-1.jpg") as image:
        assert (image.format, image.size) == ("JPEG", (150, 200))
        assert Detector().detect(image).boxes[0, 3] == pytest.approx(80, rel=0.2)


def test_max_size_leaves_out_larger_faces(library, out, face):
    assert annotate(library("1.png"), out, images=False, max_size=face[3] / 2).detections == 0
    assert annotate(library("1.png"), out, images=False, max_size=face[3] * 2).detections == 1


def test_every_page_of_a_tiff_is_searched_and_covered(tmp_path, out, portrait, is_masked):
    Image.new("RGB", (64, 48), "grey").save(
        tmp_path / "a.tif", append_images=[portrait.copy()], save_all=True
    )
    assert annotate(tmp_path / "a.tif", out, style="mask", formats="jsonl").detections
    first, second = map(json.loads, (out / "detections.jsonl").read_text().splitlines())
    assert (first["width"], first["detections"]) == (64, [])
    assert (second["width"], second["frame"]) == (256, 1)
    with Image.open(out / "a.tif") as copy:
        copy.seek(1)
        assert is_masked(np.asarray(copy))


@pytest.mark.parametrize("style", ["blur", "pixelate", "mask"])
def test_redaction_leaves_no_face_in_any_picture(library, out, portrait, style):
    photos = library("1.jpg", "2.png", "blank.jpg", "4.tif")
    portrait.rotate(90, expand=True).save(photos / "sideways.png")
    portrait.copy().save(photos / "3.gif", save_all=True, append_images=[portrait.rotate(5)])
    annotate(photos, out, style="crop")
    assert annotate(photos, out, images=False).detections >= 4
    summary = annotate(photos, out, style=style)
    strict = scale_odds(Detector().threshold, 10)
    left = annotate(out, out.with_name("check"), images=False, rotate=True, threshold=strict)
    assert (left.files, left.detections) == (6, 0)
    assert annotate(photos, out.with_name("control"), threshold=strict, images=False).detections
    assert "blank.jpg: nothing found" in summary.review
    assert "3.gif: only the first frame" in (out / "review.txt").read_text()


def test_redaction_hides_a_face_under_the_usual_threshold(library, out, scripted, is_masked):
    scripted([20, 10, 9, 9, (1 + TUNING.odds) / 2])
    assert annotate(library("blank.png"), out, images=False).detections == 0
    annotate(library("blank.png"), out, style="mask", preset="fast")
    assert AnnotatedFolder(out).settings.search.preset == TUNING.preset
    assert is_masked(out / "blank.png", (20, 10, 9, 9))


@pytest.mark.parametrize(("odds", "covered"), [(0.7, False), (1.1, True)])
def test_a_large_box_is_covered_at_the_usual_threshold_and_flagged_under_it(
    library, out, scripted, is_masked, odds, covered
):
    scripted([20, 10, 20, 20, odds])
    annotate(library("blank.png"), out, style="mask")
    assert is_masked(out / "blank.png", (20, 10, 20, 20)) == covered
    assert ("a possible face" in (out / "review.txt").read_text()) != covered


def test_a_faint_face_is_covered_only_among_its_like(library, out, scripted, is_masked):
    faint, sure = 0.3 * TUNING.odds, [[x, 170, 14, 14, 100] for x in range(0, 240, 30)]
    small, large = (5, 5, 12, 12), (90, 10, 130, 130)
    scripted([*small, faint], [*large, faint])
    assert annotate(library("1.png"), out.with_name("alone"), style="mask").detections == 0
    scripted(*sure, [*small, faint], [*large, faint])
    annotate(library("1.png"), out, style="mask")
    assert is_masked(out / "1.png", small)
    assert not is_masked(out / "1.png", large)


def test_the_margin_widens_covers(library, out, scripted):
    scripted([26, 18, 10, 10, 100])

    def covered(**options):
        annotate(library("blank.png"), out, style="mask", **options)
        return (read_image(out / "blank.png") == 0).mean()

    assert covered(margin=0) < covered() < covered(margin=0.5)


def test_credits_are_kept_on_request(tmp_path, out, portrait):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "The photographer"
    portrait.save(tmp_path / "a.jpg", exif=exif)
    for wanted in False, True:
        annotate(tmp_path / "a.jpg", out, style="blur", keep_credits=wanted)
        assert (b"The photographer" in (out / "a.jpg").read_bytes()) == wanted


def test_a_flag_says_where_and_why_and_a_sure_photo_gets_none(library, out, scripted):
    sure, photos = [100, 40, 60, 60, 100], library("1.png")
    scripted(sure)
    assert annotate(photos, out, style="mask").review == []
    faint = [[x, 150, 20, 20, 0.9 * TUNING.odds] for x in range(0, 250, 25)]
    scripted(sure, *faint)
    summary = annotate(photos, out.with_name("again"), style="mask")
    assert summary.doubtful == 1
    assert summary.review[0].startswith(
        "1.png: bottom left (x 10, y 160): a possible face, scoring"
    )


def test_names_come_from_the_model_and_not_from_its_file(library, tmp_path, out, monkeypatch):
    model = shutil.copy(BUNDLED["face"], tmp_path / "surface_crack.npz")
    names = Description(("pawn", "<king>"), ("top", "foot"))
    found = Detections(
        np.float32([[5, 5, 20, 30]]),
        np.float32([1]),
        np.float32([[[9, 6], [9, 33]]]),
        np.array(["<king>"]),
    )
    engine = SimpleNamespace(
        description=names, default_threshold=lambda preset: 0.5, find=lambda _: [found]
    )
    monkeypatch.setattr("haarcade.detector.open_engine", lambda *arguments: engine)
    annotate(library("blank.png"), out, model=model, formats="csv,yolo,voc")
    (row,) = csv.DictReader((out / "detections.csv").read_text().splitlines())
    assert (row["label"], row["foot_y"]) == ("<king>", "33.0")
    assert (out / "classes.txt").read_text().split() == ["pawn", "<king>"]
    assert (out / "blank.txt").read_text().startswith("1 ")
    assert "&lt;king&gt;" in (out / "blank.xml").read_text()
    assert "\\u003cking>" in (out / "index.html").read_text()
