import io
import json
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image, ImageCms, JpegImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from haarcade.errors import ImageError, UsageError
from haarcade.media import images
from haarcade.media.copies import Encoding, encoding_of, save_pages, save_picture, shrink
from haarcade.media.formats import format_named
from haarcade.media.images import decode, open_image, pages, read_image

DATE = "2019:05:06 07:08:09"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(scope="module")
def photo(samples):
    with Image.open(samples / "astronaut.jpg") as image:
        return image.resize((96, 64))


def copy_of(path, **options):
    target = path.with_name("copy")
    with open_image(path) as image:
        encoding = encoding_of(image, path, **options)
    save_picture(read_image(path), target, encoding)
    return target


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_profile_and_date_stay_and_the_rest_goes(tmp_path, photo, kind):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    exif[IFD.Exif] = {Base.DateTimeOriginal: DATE, Base.MakerNote: b"secret preview"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSAreaInformation: b"secret place"}
    source = tmp_path / "source"
    private = {"xmp": b"<x>secret</x>", "comment": b"secret"}
    photo.save(source, kind, exif=exif.tobytes(), icc_profile=PROFILE, **private)
    assert b"secret" in source.read_bytes()
    copy = copy_of(source)
    assert b"secret" not in copy.read_bytes()
    with open_image(copy) as image:
        assert (image.format, image.size, image.info["icc_profile"]) == (kind, (64, 96), PROFILE)
        assert image.getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal] == DATE
        assert IFD.GPSInfo not in image.getexif()
    assert np.abs(read_image(copy).astype(int) - read_image(source)).mean() < 4


@pytest.mark.parametrize(("quality", "subsampling"), [(40, 2), (98, 0)])
def test_jpeg_keeps_its_quality(tmp_path, photo, quality, subsampling):
    photo.save(tmp_path / "a.jpg", quality=quality, subsampling=subsampling)
    with Image.open(tmp_path / "a.jpg") as before, Image.open(copy_of(tmp_path / "a.jpg")) as after:
        assert after.quantization == before.quantization
        assert JpegImagePlugin.get_sampling(after) == subsampling


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "a.bmp", "a.gif"])
def test_lossless_stays_lossless(tmp_path, photo, name):
    photo.save(tmp_path / name, lossless=True, icc_profile=PROFILE)
    assert np.array_equal(read_image(copy_of(tmp_path / name)), read_image(tmp_path / name))


@pytest.mark.parametrize("kind", ["MPO", "GIF", "TIFF", "PNG", "WEBP"])
def test_only_the_first_picture_is_copied(tmp_path, photo, kind):
    photo.save(tmp_path / "a", kind, save_all=True, append_images=[photo.rotate(180)])
    with Image.open(copy_of(tmp_path / "a")) as copy:
        assert getattr(copy, "n_frames", 1) == 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "WEBP"])
def test_running_out_of_room_in_the_last_bytes_is_noticed(tmp_path, photo, kind):
    resource = pytest.importorskip("resource")
    path, pixels, encoding = tmp_path / "a", np.array(photo), Encoding(kind, {})
    save_picture(pixels, path, encoding)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"), ExitStack() as restore:
        restore.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size - 10, limits[1]))
        save_picture(pixels, path, encoding)


def test_a_video_appended_to_a_jpeg_is_left_behind(tmp_path, photo):
    content = io.BytesIO()
    photo.save(content, "JPEG")
    (tmp_path / "a.jpg").write_bytes(content.getvalue() + b"motion photo")
    assert b"motion photo" not in copy_of(tmp_path / "a.jpg").read_bytes()


@pytest.mark.parametrize(
    ("shape", "expected"), [((3000, 4000), (300, 400)), ((1, 5000), (1, 400)), ((2, 1), (2, 1))]
)
def test_shrink(shape, expected):
    assert shrink(np.zeros((*shape, 3), np.uint8), 400).shape == (*expected, 3)


def test_every_page_of_a_tiff_is_read_and_copied(tmp_path, photo, monkeypatch):
    sheets = [photo, photo.convert("L").resize((30, 70)), photo.resize((9, 6)), photo.rotate(180)]
    sheets[2].encoderinfo = {"tiffinfo": {Base.NewSubfileType: 1}}
    sheets[3].encoderinfo = {"tiffinfo": {Base.Orientation: 3}}
    source, target = tmp_path / "a.tif", tmp_path / "b.tif"
    photo.save(source, save_all=True, append_images=sheets[1:], dpi=(204, 98))

    def read(path):
        with open_image(path) as image:
            return [(encoding_of(p, path), decode(p, colour=True).pixels) for p in pages(image)]

    dated = {"tiffinfo": {IFD.Exif: {Base.DateTimeOriginal: DATE}}, "compression": None}
    save_pages(((p, e._replace(options=e.options | dated)) for e, p in read(source)), target)
    for (encoding, pixels), sheet in zip(read(target), [*sheets[:2], photo], strict=True):
        assert np.array_equal(pixels[..., ::-1], sheet.convert("RGB"))
        assert encoding.options["dpi"] == (204, 98)
    monkeypatch.setattr(images, "MAX_PAGES", 2)
    with pytest.raises(ImageError, match=r"b\.tif: over the limit of 2 pages"):
        read(target)


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    return subprocess.run(["exiftool", *arguments], check=True, capture_output=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["jpg", "tif", "png", "webp", "avif", "heic"])
def test_credits_are_kept_on_request_and_nothing_else(tmp_path, photo, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif")
    path = tmp_path / f"a.{suffix}"
    photo.save(path, format_named(suffix))
    tags = ["EXIF:Artist", "EXIF:Copyright", "EXIF:ImageDescription"]
    tags += ["XMP:Creator", "XMP:Credit", "XMP:Rights", "XMP:Description", "XMP:Description-fr"]
    if suffix in ("jpg", "tif"):
        tags += ["IPTC:By-line", "IPTC:Credit", "IPTC:CopyrightNotice", "IPTC:Caption-Abstract"]
    credits = {tag: f"© Zoë <海> {number}" for number, tag in enumerate(tags)}
    private = ["GPSAreaInformation", "XMP:City", "IPTC:City", "RegionName", "RegionDescription"]
    exiftool(
        "-IPTC:CodedCharacterSet=UTF8",
        *(f"-{tag}={text}" for tag, text in credits.items()),
        *(f"-{tag}=secret" for tag in private),
        path,
    )
    assert b"secret" in path.read_bytes()
    assert b"Zo\xc3" not in copy_of(path).read_bytes()
    copy = copy_of(path, credits=True)
    assert b"secret" not in copy.read_bytes()
    (found,) = json.loads(exiftool("-json", "-G", copy))
    assert {tag: found.get(tag) for tag in tags} == credits


@pytest.mark.parametrize("xmp", [b"<broken", b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>'])
def test_damaged_xmp_does_not_cost_the_copy(tmp_path, photo, xmp):
    photo.save(tmp_path / "a.jpg", xmp=xmp)
    assert read_image(copy_of(tmp_path / "a.jpg", credits=True)).shape == (64, 96, 3)


@pytest.mark.parametrize("name", ["jpg", "JPEG", ".png", "webp", "tiff", "bmp", "avif"])
def test_a_picture_is_saved_in_a_chosen_format(tmp_path, photo, name):
    photo.save(tmp_path / "a.png", icc_profile=PROFILE)
    copy = copy_of(tmp_path / "a.png", format=format_named(name))
    with Image.open(copy) as image:
        assert image.format == Image.registered_extensions()[f".{name.lstrip('.').lower()}"]
        assert name == "bmp" or image.info["icc_profile"] == PROFILE
    assert np.abs(read_image(copy)[..., ::-1].astype(int) - photo).mean() < 5


def test_an_unknown_format_is_refused():
    with pytest.raises(UsageError, match="one of jpg, png"):
        format_named("eps")


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_each_page_has_its_own_orientation(tmp_path, photo, compression):
    sheets = [photo.copy() for _ in range(3)]
    for sheet, orientation in zip(sheets[1:], (6, 1), strict=True):
        sheet.encoderinfo = {"tiffinfo": {Base.Orientation: orientation}}
    first = {"tiffinfo": {Base.Orientation: 8}, "compression": compression}
    sheets[0].save(tmp_path / "a.tif", save_all=True, append_images=sheets[1:], **first)
    with open_image(tmp_path / "a.tif") as image:
        for page, turns in zip(pages(image), (1, -1, 0), strict=True):
            assert np.array_equal(
                decode(page, colour=True).pixels, np.rot90(photo, turns)[..., ::-1]
            )
