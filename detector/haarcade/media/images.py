"""Reading images as a viewer shows them: by content, upright, in 8 bits, over white."""

import io
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import IO, Literal, NamedTuple, cast

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from haarcade.arrays import Array, Pixels
from haarcade.errors import HaarcadeError, ImageError, UsageError
from haarcade.files import open_regular
from haarcade.media.orientation import turn_pixels, turned_size

FORMAT_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png", ".apng"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
}
IMAGE_SUFFIXES = frozenset(suffix for group in FORMAT_SUFFIXES.values() for suffix in group)
MAX_PIXELS = 250_000_000
JPEG_FORMATS = ("JPEG", "MPO")

ImageFile = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
ImageInput = ImageFile | Image.Image | Array

# Naming the formats keeps Pillow from handing a file to an outside program, as it does EPS.
_BUILT_IN_FORMATS = [name for name in FORMAT_SUFFIXES if name != "HEIF"]
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_STRIP_PIXELS = 1 << 16

# Pillow's own limit is below what cameras make, and it has no setting for a single call.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Decoded(NamedTuple):
    pixels: Pixels
    reduction: int
    """How many times smaller than the picture they are. Odd sides are rounded up."""


def to_pixels(
    image: ImageInput, *, colour: bool, channels: Literal["bgr", "rgb"] = "bgr"
) -> Pixels:
    """Return contiguous, upright pixels: BGR, or grey if the picture is or `colour` is false.

    `image` is a path, a file's bytes, a binary file, a PIL image or a uint8 array. `channels`
    is the order of an array's colours. An array that is already right is not copied.
    """
    if channels not in ("bgr", "rgb"):
        raise UsageError(f'channels must be "bgr" or "rgb", not {channels!r}')
    if isinstance(image, np.ndarray):
        return _from_array(image, colour, channels)
    if isinstance(image, Image.Image):
        with _explained(getattr(image, "filename", "") or "the PIL image"):
            return _from_array(upright_pixels(image, colour=colour and not is_grey(image)), colour)
    with open_image(image) as opened:
        return decode(opened, colour=colour and not is_grey(opened)).pixels


def to_grey(image: ImageInput) -> Pixels:
    return to_pixels(image, colour=False)


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Return the upright image in BGR, even if it is grey."""
    with open_image(path) as image:
        return decode(image, colour=True).pixels


def read_grey(path: str | os.PathLike[str]) -> Pixels:
    """Return the upright image in grey."""
    return to_pixels(path, colour=False)


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Return the upright width and height."""
    with open_image(path) as image:
        return turned_size(image.size, pending_orientation(image))


def is_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("1", "L", "I", "F")) and image.mode != "LAB"


def _from_array(image: Array, colour: bool, channels: str = "bgr") -> Pixels:
    if image.dtype != np.uint8:
        raise ImageError(
            f"pass a uint8 array, not {image.dtype}: scale it to 0..255, then .astype(np.uint8)"
        )
    if image.shape[2:] not in ((), (1,), (3,), (4,)) or image.ndim < 2 or image.size == 0:
        raise ImageError(
            "pass an array shaped height×width (grey), height×width×3 (colour) or "
            f"height×width×4 (with alpha), with at least one pixel, not {image.shape}"
        )
    image = np.ascontiguousarray(image)
    if image.shape[2:] in ((), (1,)):
        return image if image.ndim == 2 else image[..., 0]
    source = channels.upper() + "A" * (image.shape[2] == 4)
    target = "BGR" if colour else "GRAY"
    if source == target:
        return image
    return cast(Pixels, cv2.cvtColor(image, getattr(cv2, f"COLOR_{source}2{target}")))


@contextmanager
def open_image(source: ImageFile) -> Iterator[Image.Image]:
    """Yield the image, not yet decoded. Any failure in the block becomes an ImageError."""
    name = _name_of(source)
    with _explained(name), _binary_file(source) as file, _identify(file, name) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def _name_of(source: ImageFile) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else "the image's bytes"


def _binary_file(source: ImageFile) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        return open_regular(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(bytes(source))
    if isinstance(source, io.TextIOBase):
        raise ImageError(f'{_name_of(source)}: the file is open as text; open it with mode "rb"')
    if not hasattr(source, "read"):
        hint = " (cv2.imread returns None for a file it cannot read)" if source is None else ""
        raise ImageError(
            "pass a path, bytes, a binary file, a PIL image or a uint8 array, "
            f"not {type(source).__name__}{hint}"
        )
    # As Pillow does, so that a buffer that was just written can be passed.
    with suppress(AttributeError, OSError):
        source.seek(0)
    return io.BytesIO(source.read())


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except HaarcadeError:
        raise
    except Image.DecompressionBombError:
        raise ImageError(
            f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down first"
        ) from None
    except MemoryError:
        raise ImageError(f"{name}: too large for the free memory; scale it down first") from None
    except Exception as error:  # Decoders raise nearly every kind on a damaged file.
        cause = getattr(error, "strerror", None) or (
            f"damaged or closed ({str(error).strip() or 'no data'}); open a whole copy of the image"
        )
        raise ImageError(f"{name}: {cause}") from error


def _identify(file: IO[bytes], name: str) -> Image.Image:
    try:
        return Image.open(file, formats=_BUILT_IN_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        start = file.read(12)
    if not start:
        raise ImageError(f"{name}: the file is empty")
    if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
        raise ImageError(f"{name}: not an image in a known format, or damaged; use JPEG or PNG")
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise ImageError(f"{name}: HEIC needs an extra: pip install 'haarcade[heic]'") from None
    register_heif_opener()
    return Image.open(file, formats=["HEIF"])


def decode(image: Image.Image, *, colour: bool, reduction: float = 1) -> Decoded:
    """Decode what `open_image` gave to upright BGR or grey. It may be decoded again.

    A JPEG comes out 2, 4 or 8 times smaller, and much sooner, if `reduction` allows that much.
    Other formats come out whole.
    """
    if not isinstance(image, JpegImageFile) or image.fp is None:
        return Decoded(upright_pixels(image, colour=colour), 1)
    times = max(times for times in (1, 2, 4, 8) if times <= max(min(reduction, *image.size), 1))
    image.fp.seek(0)
    content = image.fp.read()
    if image.mode != "CMYK":
        # Twice as fast as Pillow or OpenCV on a large photo, for the same pixels. It stops at
        # the smallest flaw, and Pillow then judges whether the picture is whole.
        with suppress(ValueError):
            width, height = (math.ceil(side / times) for side in image.size)
            space = "BGR" if colour else "GRAY"
            pixels = simplejpeg.decode_jpeg(content, space, min_width=width, min_height=height)
            if pixels.shape[:2] == (height, width):
                pixels = pixels if colour else pixels[..., 0]
                return Decoded(turn_pixels(pixels, pending_orientation(image)), times)
    again = JpegImageFile(io.BytesIO(content))
    again.draft(None if colour else "L", (image.width // times, image.height // times))
    return Decoded(upright_pixels(again, colour=colour), times)


def draft_grey(image: Image.Image, reduction: int = 1) -> float:
    """Have a JPEG decode to its brightness alone, up to `reduction` times smaller.

    Return how many times smaller it will be.
    """
    width, height = image.size
    drafted = image.draft("L", (max(width // reduction, 1), max(height // reduction, 1)))
    return width / drafted[1][2] if drafted else 1


def read_exif(image: Image.Image) -> Image.Exif:
    """Return the image's EXIF, or an empty one if it is damaged: viewers show such photos."""
    try:
        return image.getexif()
    except (SyntaxError, ValueError, struct.error):
        return Image.Exif()


def stored_orientation(image: Image.Image) -> int:
    """Return the file's EXIF orientation. Ask before decoding, which clears a TIFF's."""
    value = image.info.get("original_orientation") or read_exif(image).get(
        ExifTags.Base.Orientation
    )
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def pending_orientation(image: Image.Image) -> int:
    """Return the orientation left for us to apply: the TIFF and HEIF decoders apply their own."""
    if image.format == "TIFF" or "original_orientation" in image.info:
        return 1
    return stored_orientation(image)


def upright_pixels(image: Image.Image, *, colour: bool) -> Pixels:
    """Decode to upright BGR or grey."""
    image.load()
    width, height = image.size
    pixels = np.empty((height, width, 3) if colour else (height, width), np.uint8)
    # In strips that stay in the processor's cache: twice as fast, and no whole copies are made.
    rows = max(_STRIP_PIXELS // max(width, 1), 1)
    for top in range(0, height if width else 0, rows):
        strip = image if rows >= height else image.crop((0, top, width, min(top + rows, height)))
        shown = np.asarray(_as_shown(strip))
        if shown.ndim == 3:
            code = cv2.COLOR_RGB2BGR if colour else cv2.COLOR_RGB2GRAY
            cv2.cvtColor(shown, code, dst=pixels[top : top + rows])
        elif colour:
            cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR, dst=pixels[top : top + rows])
        else:
            pixels[top : top + rows] = shown
    return turn_pixels(pixels, pending_orientation(image))


def _as_shown(image: Image.Image) -> Image.Image:
    """Convert any mode to L or RGB."""
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255, not scale them.
        deep = np.asarray(image)
        scaled = np.nan_to_num(deep) * 255 if image.mode == "F" else deep / 257
        scaled[deep == image.info.get("transparency", np.nan)] = 255
        return Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (transform := _inks_to_screen(image.info.get("icc_profile"))):
        return transform.apply(image)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


@lru_cache(maxsize=2)
def _inks_to_screen(profile: bytes | None) -> ImageCms.ImageCmsTransform | None:
    try:
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile or b""), screen, "CMYK", "RGB")
    except ImageCms.PyCMSError:
        return None  # Viewers ignore a damaged profile too.
