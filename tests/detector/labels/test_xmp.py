import json
import shutil
import subprocess

import pytest
from PIL import ExifTags, Image

from haarcade.labels import Box, Picture, read_labels, xmp
from haarcade.labels.problems import DatasetError

FACE, OTHER = Box(10, 20, 30, 40, "face"), Box(60, 10, 20, 20, "face")
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def packet(attributes="", body=""):
    return f"""<?xpacket begin='' id='W5M0MpCehiHzreSzNTczkc9d'?>
<x:xmpmeta xmlns:x='adobe:ns:meta/' xmlns:dc='http://purl.org/dc/elements/1.1/'>
<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>
<rdf:Description rdf:about='' xmlns:xmp='http://ns.adobe.com/xap/1.0/'
 xmlns:r='http://www.metadataworkinggroup.com/schemas/regions/'
 xmlns:a='http://ns.adobe.com/xmp/sType/Area#' {attributes}>{body}</rdf:Description>
</rdf:RDF></x:xmpmeta><?xpacket end='w'?>""".encode()


def keywords(*words):
    items = "".join(f"<rdf:li>{word}</rdf:li>" for word in words)
    return f"<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>"


def region(fields="r:Name='Ada' r:Type='Face'"):
    """As Lightroom writes one, a little larger than FACE."""
    return f"""<r:Regions rdf:parseType='Resource'><r:RegionList><rdf:Bag><rdf:li>
<rdf:Description {fields}><r:Area a:x='0.25' a:y='0.5' a:w='0.4' a:h='0.6'/></rdf:Description>
</rdf:li></rdf:Bag></r:RegionList></r:Regions>"""


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (100, 80)).save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


def write(photo, *boxes, size=(100, 80)):
    name, content = xmp.sidecar(Picture(str(photo), size, list(boxes), name=photo.name))
    photo.with_name(name).write_bytes(content)
    return photo.with_name(name)


def tags(path):
    (found,) = json.loads(subprocess.check_output(["exiftool", "-json", "-struct", "-n", path]))
    assert "Warning" not in found
    return found


def names(found):
    return [region.get("Name") for region in found["RegionInfo"]["RegionList"]]


def boxes(path):
    return [[round(value) for value in box.xywh] for box in read_labels(path)[0].boxes]


def test_a_photo_without_boxes_gets_no_file(photo):
    assert xmp.sidecar(Picture(str(photo), (100, 80), name="a.jpg")) is None


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_come_back_in_every_orientation(photo, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", (100, 80) if orientation < 5 else (80, 100)).save(photo, exif=exif)
    (read,) = read_labels(write(photo, FACE, OTHER._replace(label="a <cone>")))
    assert [box.label for box in read.boxes] == ["face", "a <cone>"]
    assert read.boxes[0].xywh == pytest.approx(FACE.xywh, abs=0.01)
    assert not read.has_background


@needs_exiftool
@pytest.mark.slow
def test_all_three_sources_survive_and_no_face_is_listed_twice(photo):
    embedded = packet("xmp:Rating='1' xmp:Label='Red'", keywords("sea") + region("r:Type='Face'"))
    Image.new("RGB", (100, 80)).save(photo, xmp=embedded)
    photo.with_suffix(".xmp").write_bytes(packet("", keywords("sea", "navy") + region()))
    photo.with_name("a.jpg.xmp").write_bytes(packet("", "<xmp:Rating>4</xmp:Rating>"))
    first = tags(write(photo, FACE, OTHER))
    assert (first["Rating"], first["Label"], first["Subject"]) == (4, "Red", ["sea", "navy"])
    assert names(first) == ["Ada", "Unknown"]
    assert first["RegionInfo"]["AppliedToDimensions"] == {"W": 100, "H": 80, "Unit": "pixel"}
    assert tags(write(photo, FACE, OTHER))["RegionInfo"] == first["RegionInfo"]


@needs_exiftool
@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "expected"),
    [("r:Type='Face'", ["Unknown"]), ("r:Type='Focus'", [None, "Unknown"])],
)
def test_a_face_gets_the_name_that_importing_needs(photo, fields, expected):
    photo.with_suffix(".xmp").write_bytes(packet("", region(fields)))
    assert names(tags(write(photo, FACE))) == expected


def test_a_rerun_replaces_only_our_unnamed_regions(photo):
    sidecar = write(photo, FACE, OTHER)
    sidecar.write_bytes(sidecar.read_bytes().replace(b"Unknown", b"Ada", 1))
    third = Box(60, 50, 20, 20, "face")
    assert boxes(write(photo, third)) == [list(FACE.xywh), list(third.xywh)]
    once = sidecar.read_bytes()
    assert write(photo, third).read_bytes() == once


@pytest.mark.parametrize("content", [packet()[:-60], b"<a/>", b'<!DOCTYPE a [<!ENTITY e "">]><a/>'])
def test_a_damaged_sidecar_is_not_hidden(photo, content):
    photo.with_suffix(".xmp").write_bytes(content)
    with pytest.raises(DatasetError, match=r"a\.xmp: damaged XMP"):
        write(photo, FACE)


@needs_exiftool
@pytest.mark.slow
def test_a_really_tagged_photo(real_data, tmp_path):
    from haarcade import Detector

    for name in ("tagged.jpg", "tagged.xmp"):
        shutil.copy(real_data / "cases" / name, tmp_path)
    (box,) = Detector().detect(tmp_path / "tagged.jpg").boxes.tolist()
    found = tags(write(tmp_path / "tagged.jpg", Box(*box, "face"), size=(512, 600)))
    assert (found["Rating"], found["Subject"], names(found)) == (4, ["navy"], ["Grace Hopper"])
