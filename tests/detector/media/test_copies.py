import io
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image, ImageCms, JpegImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from haarcade.media.copies import Encoding, encoding_of, save_picture, shrink
from haarcade.media.images import open_image, read_image

DATE = "2019:05:06 07:08:09"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(scope="module")
def photo(samples):
    with Image.open(samples / "astronaut.jpg") as image:
        return image.resize((96, 64))


def copy_of(path):
    target = path.with_name("copy")
    with open_image(path) as image:
        encoding = encoding_of(image, path)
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
