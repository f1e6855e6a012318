import numpy as np
import pytest
from PIL import Image

from haarcade import Detections, Detector, annotate
from haarcade.annotation.settings import scale_odds
from haarcade.errors import UsageError
from haarcade.media.images import read_image


def centre(box):
    return np.array(box[:2]) + np.array(box[2:]) / 2


@pytest.fixture(scope="module")
def face(portrait):
    return Detector().detect(portrait).boxes[0].astype(float)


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
    shapes, detect = [], Detector.detect

    def spy(self, image, **options):
        shapes.append(image.shape)
        return detect(self, image, **options)

    monkeypatch.setattr(Detector, "detect", spy)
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


@pytest.mark.parametrize("style", ["blur", "pixelate", "mask"])
def test_redaction_leaves_no_face_in_any_picture(library, out, portrait, style):
    photos = library("1.jpg", "2.png", "blank.jpg")
    portrait.rotate(90, expand=True).save(photos / "sideways.png")
    portrait.save(photos / "3.gif", save_all=True, append_images=[portrait.rotate(5)])
    annotate(photos, out, style="crop")
    annotate(photos, out, images=False)
    summary = annotate(photos, out, style=style)
    left = annotate(out, out.with_name("check"), images=False, rotate=True, threshold=0.95)
    assert (left.files, left.detections) == (8, 0)  # Five copies and three previews.
    assert annotate(photos, out.with_name("control"), threshold=0.95, images=False).detections
    assert "blank.jpg: nothing found" in summary.review
    assert "3.gif: only the first frame" in (out / "review.txt").read_text()
    assert str(photos) not in (out / "index.html").read_text()


def test_redaction_searches_thoroughly_and_hides_a_doubtful_face(library, out, monkeypatch):
    usual, presets = Detector(preset="thorough").threshold, set()
    box, score = np.float32([[20, 10, 20, 20]]), np.float32([scale_odds(usual, 1 / 2)])

    def spy(self, image, **options):
        presets.add(self.preset)
        return Detections(box, score)

    monkeypatch.setattr(Detector, "detect", spy)
    summary = annotate(library("blank.png"), out, style="mask", preset="fast", rotate=False)
    assert presets == {"thorough"}
    assert summary.review == ["blank.png: doubtful"]
    assert not read_image(out / "blank.png")[10:30, 20:40].any()


def test_redaction_refuses_a_folder_that_would_keep_a_plain_picture(library, out, contents):
    photos = library("1.jpg", "2.jpg")
    annotate(photos, out)
    before = contents(out)
    with pytest.raises(UsageError, match=r"2\.jpg is an unredacted picture"):
        annotate(photos / "1.jpg", out, style="blur")
    assert contents(out) == before
