"""Reading images as a viewer shows them: by content, upright, in 8 bits, over white."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Literal, NamedTuple, cast

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from haarcade.arrays import Array, Pixels
from haarcade.checks import check_choice
from haarcade.errors import HaarcadeError, ImageError
from haarcade.files import open_regular
from haarcade.media.formats import FORMAT_SUFFIXES, read_header
from haarcade.media.modes import flatten, is_grey
from haarcade.media.orientation import pending_orientation, turn_pixels, upright_size
from haarcade.pixel_limit import MAX_PIXELS, over_limit

try:
    import simplejpeg
except ModuleNotFoundError:  # It has no wheels for the newest Python.
    simplejpeg = None

IMAGE_SUFFIXES = frozenset(suffix for group in FORMAT_SUFFIXES.values() for suffix in group)
MAX_PAGES = 2000

ImageFile = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
ImageInput = ImageFile | Image.Image | Array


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
    check_choice("channels", channels, ("bgr", "rgb"))
    if isinstance(image, np.ndarray):
        return _from_array(image, colour, channels)
    if isinstance(image, Image.Image):
        with _explained(getattr(image, "filename", "") or "the PIL image"):
            return _from_array(_upright_pixels(image, colour=colour and not is_grey(image)), colour)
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
        return upright_size(image)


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
    with _explained(name), _binary_file(source) as file, read_header(file, name) as image:
        _check_size(image)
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
    except Image.DecompressionBombError as error:
        raise ImageError(f"{name}: {error}") from None
    except MemoryError:
        raise ImageError(f"{name}: too large for the free memory; scale it down first") from None
    except Exception as error:  # Decoders raise nearly every kind on a damaged file.
        cause = getattr(error, "strerror", None) or (
            f"damaged or closed ({str(error).strip() or 'no data'}); open a whole copy of the image"
        )
        raise ImageError(f"{name}: {cause}") from error


def pages(image: Image.Image) -> Iterator[Image.Image]:
    """Yield what `open_image` gave once for each page of a TIFF, and once for any other format.

    It is the same object each time, turned to the next page: pass it to `encoding_of` and
    `decode` before going on. A TIFF's thumbnails are not pages. `save_pages` writes the copy.
    """
    yield image
    if not isinstance(image, TiffImageFile):
        return
    for number in range(1, MAX_PAGES + 1):
        try:
            image.seek(number)
        except EOFError:
            return
        if not image.tag_v2.get(Base.NewSubfileType, 0) & 1:
            _check_size(image)
            yield image
    raise Image.DecompressionBombError(f"over the limit of {MAX_PAGES} pages; split it first")


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError(over_limit(MAX_PIXELS))


def decode(image: Image.Image, *, colour: bool, reduction: float = 1) -> Decoded:
    """Decode what `open_image` gave to upright BGR or grey. It may be decoded again.

    A JPEG comes out 2, 4 or 8 times smaller, and much sooner, if `reduction` allows that much.
    Other formats come out whole.
    """
    if not isinstance(image, JpegImageFile) or image.fp is None:
        return Decoded(_upright_pixels(image, colour=colour), 1)
    times = max(times for times in (1, 2, 4, 8) if times <= max(min(reduction, *image.size), 1))
    image.fp.seek(0)
    content = image.fp.read()
    if simplejpeg and image.mode != "CMYK":
        # Much faster than Pillow or OpenCV on a large photo, for the same pixels. It stops at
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
    return Decoded(_upright_pixels(again, colour=colour), times)


def _upright_pixels(image: Image.Image, *, colour: bool) -> Pixels:
    if isinstance(image, TiffImageFile) and image.tile and image.fp:
        # Pillow applies its own limit on size only where it has to find the memory itself.
        stored = image.tag_v2[Base.ImageWidth], image.tag_v2[Base.ImageLength]
        image.im = Image.new(image.mode, stored, None).im
    image.load()
    return turn_pixels(flatten(image, colour=colour), pending_orientation(image))
