import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import PIL
import pytest
from PIL import ExifTags, Image, ImageOps

from haarcade.errors import ImageError
from haarcade.media import images, modes
from haarcade.media.images import image_size, read_grey, read_image, to_grey, to_pixels
from haarcade.media.orientation import inverse, stored_orientation, turn_pixels, turn_unit_points


@pytest.fixture(scope="module")
def photo(samples):
    with Image.open(samples / "astronaut.jpg") as image:
        return image.resize((96, 64))


def bgr(image):
    return np.asarray(image.convert("RGB"))[..., ::-1]


def distance(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation_is_read_upright_under_any_name(tmp_path, photo, kind, orientation):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    stored = photo.copy()
    exif = stored.getexif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    path = tmp_path / os.fsdecode(b"caf\xc3\xa9.bmp")
    stored.save(path, kind, exif=exif.tobytes(), **({} if kind == "TIFF" else {"quality": 95}))
    assert distance(read_image(path), bgr(upright)) < 6
    assert distance(read_grey(path), np.asarray(upright.convert("L"))) < 4
    assert image_size(path) == upright.size
    with images.open_image(path) as image:
        assert stored_orientation(image) == orientation


@pytest.mark.parametrize("orientation", range(1, 9))
def test_points_turn_with_the_pixels(orientation):
    pixels = np.zeros((5, 8), np.uint8)
    pixels[1, 2] = 1
    turned = turn_pixels(pixels.copy(), orientation)
    x, y = turn_unit_points(np.array([2.5 / 8, 1.5 / 5]), orientation) * turned.shape[::-1]
    assert turned[int(y), int(x)] == 1
    assert np.array_equal(turn_pixels(turned, inverse(orientation)), pixels)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, photo, name):
    grey = np.asarray(photo.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / name)
    assert np.array_equal(read_grey(tmp_path / name), grey)


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("P", "a.gif")])
def test_other_colour_models(tmp_path, photo, mode, name):
    options = {"quality": 95} if name == "a.jpg" else {}
    photo.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, **options)
    assert distance(read_image(tmp_path / name), bgr(photo)) < 6


def test_cmyk_goes_through_its_profile(tmp_path):
    press = Path("/usr/share/color/icc/ghostscript/default_cmyk.icc")
    if not press.exists():
        pytest.skip("needs Ghostscript's CMYK profile")
    cyan = Image.new("CMYK", (1, 1), (255, 0, 0, 0))
    cyan.save(tmp_path / "a.tif", icc_profile=press.read_bytes())
    assert read_image(tmp_path / "a.tif")[0, 0].tolist() == pytest.approx([239, 174, 0], abs=10)


def test_transparency_shows_white(tmp_path):
    pixels = np.array([[[200, 0, 0, 255], [200, 0, 0, 0], [0, 0, 0, 128]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").tolist() == [[[0, 0, 200], [255] * 3, [127] * 3]]
    Image.new("P", (1, 1)).save(tmp_path / "b.png", transparency=0)
    assert read_grey(tmp_path / "b.png").tolist() == [[255]]


def test_strips_join_up(tmp_path, photo, monkeypatch):
    photo.save(tmp_path / "a.png")
    monkeypatch.setattr(modes, "_STRIP_PIXELS", 96 * 5)
    assert np.array_equal(read_image(tmp_path / "a.png"), bgr(photo))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff\0\0"])
def test_damaged_exif_does_not_cost_the_photo(tmp_path, photo, name, exif):
    photo.save(tmp_path / name, exif=exif)
    assert read_grey(tmp_path / name).shape == (64, 96)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF"])
def test_a_truncated_file_is_an_error(tmp_path, photo, kind):
    whole = io.BytesIO()
    photo.save(whole, kind)
    (tmp_path / "cut").write_bytes(whole.getvalue()[: whole.tell() * 2 // 3])
    with pytest.raises(ImageError, match=r"cut: .*damaged"):
        read_image(tmp_path / "cut")


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"%!PS-Adobe", "not an image")]
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=rf"a\.jpg: .*{cause}"):
        read_grey(tmp_path / "a.jpg")


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    chunks = b"\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(ImageError, match="250 megapixels"):
        read_grey(tmp_path / "a.png")


def test_heic_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(20))
    with pytest.raises(ImageError, match=r"haarcade\[heic\]"):
        read_grey(tmp_path / "a.heic")


def test_every_kind_of_input_gives_the_same_grey(photo):
    colour = bgr(photo)  # Its strides are negative.
    grey = to_grey(np.ascontiguousarray(colour))
    with_alpha = np.dstack([colour, np.full(grey.shape, 255, np.uint8)])
    for image in photo, colour, with_alpha, np.asfortranarray(grey), grey[..., None]:
        result = to_grey(image)
        assert result.flags.c_contiguous
        assert np.array_equal(result, grey)


@pytest.mark.parametrize(
    "image",
    [
        None,
        [[1]],
        np.zeros((4, 4)),
        *(np.zeros(shape, np.uint8) for shape in [(4,), (0, 4), (3, 9, 9), (1, 4, 4, 3)]),
    ],
)
def test_wrong_input_is_told_what_to_pass(image):
    with pytest.raises(ImageError, match="pass a"):
        to_grey(image)


@pytest.mark.slow
def test_real_files_show_the_same_picture(real_data):
    folder = real_data / "formats" / "pillow"
    expected = read_grey(folder / "hopper.png")
    for path in folder.glob("hopper*"):
        assert distance(read_grey(path), expected) < 12, path


@pytest.mark.slow
def test_every_real_file_is_read(real_data):
    paths = [p for p in (real_data / "formats").glob("*/*") if p.suffix in images.IMAGE_SUFFIXES]
    assert paths
    for path in paths:
        assert read_image(path).shape == (*image_size(path)[::-1], 3), path


def test_every_kind_of_input_gives_the_same_colours(tmp_path, photo):
    path = tmp_path / "a.png"
    photo.save(path)
    content, written = path.read_bytes(), io.BytesIO()
    written.write(content)
    with path.open("rb") as file:
        for image in path, content, bytearray(content), memoryview(content), written, file, photo:
            assert np.array_equal(to_pixels(image, colour=True), bgr(photo))
        assert not file.closed
    for array in np.asarray(photo), np.asarray(photo.convert("RGBA")):
        assert np.array_equal(to_pixels(array, colour=True, channels="rgb"), bgr(photo))
        assert np.array_equal(to_pixels(array, colour=False, channels="rgb"), to_grey(photo))


def test_grey_stays_grey_and_right_arrays_are_not_copied(tmp_path, photo):
    photo.convert("L").save(tmp_path / "a.jpg")
    assert to_pixels(tmp_path / "a.jpg", colour=True).shape == (64, 96)
    for array in np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3), np.uint8):
        assert to_pixels(array, colour=True) is array


def test_broken_objects_get_a_remedy(tmp_path, samples):
    (tmp_path / "a.jpg").write_bytes((samples / "astronaut.jpg").read_bytes()[:9000])
    with Image.open(tmp_path / "a.jpg") as cut, pytest.raises(ImageError, match="whole copy"):
        to_pixels(cut, colour=True)
    with (tmp_path / "a.jpg").open() as text, pytest.raises(ImageError, match='"rb"'):
        to_pixels(text, colour=True)


@pytest.mark.parametrize("flaw", [b"", b"stray bytes" * 9])
@pytest.mark.parametrize("colour", [True, False])
@pytest.mark.parametrize(("allowed", "times"), [(0.5, 1), (3, 2), (4, 4), (50, 8)])
def test_a_jpeg_is_decoded_as_pillow_does(photo, capfd, flaw, colour, allowed, times):
    whole = io.BytesIO()
    photo.crop((0, 0, 93, 61)).save(whole, "JPEG")
    expected = Image.open(whole)
    expected.draft("RGB" if colour else "L", (93 // times, 61 // times))
    with images.open_image(whole.getvalue()[:-2] + flaw + b"\xff\xd9") as image:
        pixels, reduction = images.decode(image, colour=colour, reduction=allowed)
        assert images.decode(image, colour=True).pixels.shape == (61, 93, 3)
    assert reduction == times
    assert np.array_equal(pixels, bgr(expected) if colour else np.asarray(expected))
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("kind", "black", "white"),
    [
        *((np.float32, 0, white) for white in (1, 4, 255, 65535)),
        *((np.int32, 0, white) for white in (255, 4095, 65535, 2**31 - 1)),
        (np.int32, -1000, 3000),
        (np.float32, -1, 1),
    ],
)
def test_integer_and_float_modes_show_the_picture(tmp_path, photo, kind, black, white):
    grey = np.array(photo.convert("L"))
    grey[0, :2] = 0, 255
    deep = Image.fromarray((black + grey / 255 * (white - black)).round(6).astype(kind))
    deep.save(tmp_path / "a.tif")
    for image in deep, tmp_path / "a.tif":
        assert np.abs(to_grey(image).astype(int) - grey).max() <= 1


def test_floats_may_be_dim_overshoot_or_have_holes():
    for row, shown in [([5, 40, np.nan], [5, 40, 0]), ([-9, 99, 270], [0, 99, 255]), ([-7], [0])]:
        assert to_grey(Image.fromarray(np.array([row], np.float32))).tolist() == [shown]


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_mode_is_read(mode):
    assert to_grey(Image.new(mode, (3, 2))).shape == (2, 3)


def test_a_heic_is_turned_by_its_container_not_its_exif(tmp_path, photo):
    pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.save(tmp_path / "a.heic", exif=exif.tobytes())
    content = (tmp_path / "a.heic").read_bytes()
    with images.open_image(content.replace(b"irot\3", b"irot\0")) as image:
        assert (stored_orientation(image), image.size) == (1, photo.size)


def test_a_real_heic_whose_rotations_disagree(real_data):
    with images.open_image(real_data / "cases" / "rotation-disagrees.heic") as image:
        assert (stored_orientation(image), image.size) == (1, (4032, 3024))


@pytest.mark.slow
def test_importing_leaves_pillows_limit_alone():
    code = (
        "from PIL import Image; limit = Image.MAX_IMAGE_PIXELS; import haarcade.media.images; "
        "assert Image.MAX_IMAGE_PIXELS == limit"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(PIL.__version__ < "13", reason="older readers have no limit of their own")
@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_programs_own_limit_is_named_as_the_cause(tmp_path, monkeypatch, name):
    Image.new("L", (600, 600), 128).save(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    with pytest.raises(ImageError, match=r"0\.2 megapixels.*MAX_IMAGE_PIXELS"):
        read_grey(tmp_path / name)


@pytest.mark.slow
def test_the_command_takes_a_phones_200_megapixels_and_refuses_far_more(tmp_path):
    Image.new("L", (16_320, 12_240)).save(tmp_path / "phone.jpg")
    content = (tmp_path / "phone.jpg").read_bytes()
    for side in 20_000, 60_000:
        claimed = content.replace(
            struct.pack(">HH", 12_240, 16_320), struct.pack(">HH", side, side)
        )
        (tmp_path / f"{side}.jpg").write_bytes(claimed)
    command = [sys.executable, "-m", "haarcade", "annotate", ".", "-o", "out", "--no-images"]
    run = subprocess.run([*command, "--min-size=400"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 annotated" in run.stdout and "Warning" not in run.stderr
    assert run.stderr.count("limit of 250 megapixels; scale it down first\n") == 2


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGBA"])
def test_tiffs_of_other_modes(tmp_path, photo, mode, compression):
    photo.convert(mode).save(tmp_path / "a.tif", compression=compression)
    assert np.array_equal(read_image(tmp_path / "a.tif"), bgr(photo.convert(mode)))


def test_a_tiff_of_unsigned_32_bit_samples(tmp_path):
    values = np.array([[0, 2**30, 2**32 - 1]], np.uint32)
    Image.fromarray(values.view(np.int32)).save(tmp_path / "a.tif")
    signed, unsigned = (struct.pack("<HHIH", 339, 3, 1, kind) for kind in (2, 1))
    assert to_grey((tmp_path / "a.tif").read_bytes().replace(signed, unsigned)).tolist() == [
        [0, 64, 255]
    ]
