"""Reading images as a viewer shows them: by content, upright, in 8 bits, over white."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from haarcade.arrays import Array, Pixels
from haarcade.errors import HaarcadeError, ImageError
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

ImageInput = str | os.PathLike[str] | Image.Image | Array

# Naming the formats keeps Pillow from handing a file to an outside program, as it does EPS.
_BUILT_IN_FORMATS = [name for name in FORMAT_SUFFIXES if name != "HEIF"]
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_STRIP_PIXELS = 1 << 16

# Pillow's own limit is below what cameras make, and it has no setting for a single call.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Return the upright image in BGR."""
    with open_image(path) as image:
        return upright_pixels(image, colour=True)


def read_grey(path: str | os.PathLike[str]) -> Pixels:
    """Return the upright image in grey."""
    with open_image(path) as image:
        draft_grey(image)
        return upright_pixels(image, colour=False)


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Return the upright width and height."""
    with open_image(path) as image:
        return turned_size(image.size, pending_orientation(image))


def to_grey(image: ImageInput) -> Pixels:
    """Turn a path, a PIL image or a uint8 array (grey, BGR or BGRA) into contiguous grey."""
    if isinstance(image, str | os.PathLike):
        return read_grey(image)
    if isinstance(image, Image.Image):
        image = upright_pixels(image, colour=False)
    if not isinstance(image, np.ndarray):
        hint = " (cv2.imread returns None for a file it cannot read)" if image is None else ""
        raise ImageError(
            f"pass a path, a PIL image or a uint8 array, not {type(image).__name__}{hint}"
        )
    if image.dtype != np.uint8:
        raise ImageError(
            f"pass a uint8 array, not {image.dtype}: scale it to 0..255, then .astype(np.uint8)"
        )
    if image.shape[2:] not in ((), (1,), (3,), (4,)) or image.ndim < 2 or image.size == 0:
        raise ImageError(
            "pass an array shaped height×width (grey), height×width×3 (BGR) or "
            f"height×width×4 (BGRA), with at least one pixel, not {image.shape}"
        )
    if image.shape[2:] in ((), (1,)):
        return np.ascontiguousarray(image.reshape(image.shape[:2]))
    code = cv2.COLOR_BGR2GRAY if image.shape[2] == 3 else cv2.COLOR_BGRA2GRAY
    return cast(Pixels, cv2.cvtColor(np.ascontiguousarray(image), code))


@contextmanager
def open_image(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Yield the image, not yet decoded. Any failure in the block becomes an ImageError."""
    try:
        with Path(path).open("rb") as file, _identify(file, path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except HaarcadeError:
        raise
    except Image.DecompressionBombError:
        raise ImageError(f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except MemoryError:
        raise ImageError(f"{path}: too large for the free memory") from None
    except Exception as error:  # Decoders raise nearly every kind on a damaged file.
        cause = getattr(error, "strerror", None) or f"damaged image: {str(error).strip()}"
        raise ImageError(f"{path}: {cause}") from error


def _identify(file: IO[bytes], path: str | os.PathLike[str]) -> Image.Image:
    try:
        return Image.open(file, formats=_BUILT_IN_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        start = file.read(12)
    if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
        cause = "not an image in a known format, or damaged" if start else "the file is empty"
        raise ImageError(f"{path}: {cause}")
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise ImageError(f"{path}: HEIC needs an extra: pip install 'haarcade[heic]'") from None
    register_heif_opener()
    return Image.open(file, formats=["HEIF"])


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
