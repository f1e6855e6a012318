import csv
import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import ExifTags, Image

from haarcade import Detector, annotate
from haarcade.errors import UsageError

pytestmark = pytest.mark.slow

ALL = "csv,jsonl,coco,yolo,voc,xmp"
RATED = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/>
</rdf:RDF></x:xmpmeta>"""


def test_every_format_holds_the_detectors_box_and_the_empty_photo(library, out, read_boxes):
    photos = library("face.png", "blank.png")
    annotate(photos, out, formats=ALL)
    found = Detector().detect(photos / "face.png")
    x, y, width, height = box = found.boxes[0].tolist()
    near = pytest.approx(box, abs=0.01)

    assert (out / "detections.csv").read_text().startswith("image,x,y,width,height,score,")
    assert read_boxes(out) == {str(photos / "blank.png"): [], str(photos / "face.png"): [near]}

    blank, face = map(json.loads, (out / "detections.jsonl").read_text().splitlines())
    assert blank["detections"] == []
    assert face["detections"][0]["box"] == near
    assert np.allclose(face["detections"][0]["landmarks"], found.landmarks[0], atol=0.01)

    coco = pytest.importorskip("pycocotools.coco").COCO(out / "coco.json")
    assert [image["file_name"] for image in coco.imgs.values()] == list(read_boxes(out))
    assert [item["bbox"] for item in coco.loadAnns(coco.getAnnIds(imgIds=[2]))] == [near]
    assert coco.getAnnIds(imgIds=[1]) == []
    assert coco.getCatIds(catNms=["face"]) == [1]

    shares = [0, (x + width / 2) / 256, (y + height / 2) / 192, width / 256, height / 192]
    assert np.loadtxt(out / "face.txt") == pytest.approx(shares, abs=1e-4)
    assert (out / "blank.txt").read_text() == ""
    assert f"./face.txt,{photos / 'face.png'}" in (out / "originals.csv").read_text()

    corners = [int(item.text) for item in ElementTree.parse(out / "face.xml").find("*/bndbox")]
    assert corners == pytest.approx([x + 0.5, y + 0.5, x + width + 0.5, y + height + 0.5], abs=0.51)
    assert ElementTree.parse(out / "blank.xml").find("object") is None
    assert not (out / "blank.png.xmp").exists()


@pytest.fixture
def turned(tmp_path, portrait):
    """The portrait, stored in each of the eight orientations."""
    turn = Image.Transpose
    undo = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM]
    undo += [turn.TRANSPOSE, turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]
    (tmp_path / "in").mkdir()

    def store(picture, orientation):
        return picture if orientation == 1 else picture.transpose(undo[orientation - 1])

    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        store(portrait, orientation).save(tmp_path / "in" / f"{orientation}.png", exif=exif)
    return tmp_path / "in", store


def test_all_orientations_give_the_same_boxes_and_copies(turned, out, read_boxes):
    annotate(turned[0], out)
    first, *others = read_boxes(out).values()
    assert first
    assert others == [first] * 7
    assert len({path.read_bytes() for path in out.glob("*.png")}) == 1


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_xmp_regions_are_centres_in_the_stored_image(turned, out, read_boxes):
    photos, store = turned
    annotate(photos, out, formats="csv,xmp", images=False)
    x, y, width, height = read_boxes(out)[str(photos / "1.png")][0]
    marked = Image.new("L", (256, 192))
    marked.paste(255, tuple(map(round, (x, y, x + width, y + height))))
    command = ["exiftool", "-json", "-struct", "-n", *sorted(out.glob("*.xmp"))]
    sidecars = json.loads(subprocess.check_output(command))
    assert len(sidecars) == 8
    for orientation, sidecar in enumerate(sidecars, 1):
        stored, info = store(marked, orientation), sidecar["RegionInfo"]
        assert info["AppliedToDimensions"] == {
            "W": stored.width,
            "H": stored.height,
            "Unit": "pixel",
        }
        left, top, right, bottom = stored.getbbox()
        (region,) = info["RegionList"]
        area = np.array([region["Area"][key] for key in "XYWH"]) * (stored.size * 2)
        expected = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        assert area == pytest.approx(expected, abs=1)
        assert (region["Type"], region["Area"]["Unit"]) == ("Face", "normalized")


def test_a_sidecar_beside_the_photo_is_added_to_once(library):
    photos = library("a.jpg", "blank.jpg")
    sidecar = photos / "a.jpg.xmp"
    sidecar.write_text(RATED)
    assert not annotate(photos, photos, formats="xmp", images=False).failures
    assert all(word in sidecar.read_text() for word in ("Rating", "RegionList"))
    assert not (photos / "blank.jpg.xmp").exists()
    sidecar.write_text(RATED)  # The user has removed the region.
    annotate(photos, photos, formats="xmp", images=False)
    assert sidecar.read_text() == RATED


def test_only_a_redaction_leaves_the_originals_sidecar_out(library, tmp_path):
    photos = library("a.jpg")
    (photos / "a.xmp").write_text(RATED)
    for style in "box", "blur":
        assert not annotate(photos, tmp_path / style, formats="xmp", style=style).failures
        assert ("Rating" in (tmp_path / style / "a.jpg.xmp").read_text()) == (style == "box")


def test_names_stay_text(library, out, read_boxes):
    names = ["=1+1.jpg", "a;=2.jpg", '<b>&",\n.jpg', "bell\a.jpg", os.fsdecode(b"\xff.jpg")]
    photos = library(*names)
    assert not annotate(photos, out, formats=ALL).failures
    assert set(read_boxes(out)) == {str(photos / name) for name in names}
    for table in "detections.csv", "originals.csv":
        with (out / table).open(newline="", errors="replace") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    assert f'"{photos}/a;=2.jpg"' in (out / "detections.csv").read_text(errors="replace")
    listed = {ElementTree.parse(path).findtext("filename") for path in out.glob("*.xml")}
    assert listed == {*names[:3], "bell\ufffd.jpg", "\ufffd.jpg"}


@pytest.mark.parametrize(
    "options",
    [
        {"formats": "csv,xls"},
        {"formats": 3},
        {"style": "smudge"},
        {"threads": 0},
        {"boxes": 3},
        {"largest": True},
        {"style": "crop", "crop_size": "big"},
        {"style": "crop", "crop_format": "doc"},
        {"style": "blur", "margin": -1},
    ],
)
def test_wrong_options_write_nothing(library, out, options):
    with pytest.raises(UsageError):
        annotate(library("blank.jpg"), out, **options)
    assert not out.exists()
