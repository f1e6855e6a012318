"""The image formats that are read and written, and telling them apart by content."""

import struct
from contextlib import suppress
from typing import IO

from PIL import Image

from haarcade.errors import ImageError, UsageError
from haarcade.pixel_limit import MAX_PIXELS, over_limit

# Trying only these keeps Pillow from handing a file to an outside program, as it does EPS.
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
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv"}
)
JPEG_FORMATS = ("JPEG", "MPO")

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_NEEDS_EXTRA = "HEIC needs an extra: pip install 'haarcade[heic]'"


def format_named(name: str) -> str:
    """Return the key in FORMAT_SUFFIXES that a user means by "jpg", ".PNG" and the like."""
    suffix = f".{name.lower().removeprefix('.')}"
    for kind, suffixes in FORMAT_SUFFIXES.items():
        if suffix in suffixes:
            if kind == "HEIF" and not _register_heif():
                raise UsageError(_NEEDS_EXTRA)
            return kind
    known = ", ".join(suffixes[0][1:] for suffixes in FORMAT_SUFFIXES.values())
    raise UsageError(f"an image format must be one of {known}, not {name!r}")


def read_header(file: IO[bytes], name: str) -> Image.Image:
    """Do as `Image.open`, but leave the limit on size to the caller and the format's own reader."""
    start = file.read(16)
    if not start:
        raise ImageError(f"{name}: the file is empty")
    Image.preinit()
    for kind in FORMAT_SUFFIXES:
        if kind == "HEIF":
            if start[4:8] != b"ftyp" or start[8:12] not in _HEIF_BRANDS:
                continue
            if not _register_heif():
                raise ImageError(f"{name}: {_NEEDS_EXTRA}")
        elif kind not in Image.OPEN:
            Image.init()
        opener, accepts = Image.OPEN[kind]
        if accepts and accepts(start) is True:
            file.seek(0)
            try:
                with suppress(SyntaxError, IndexError, TypeError, struct.error):
                    return opener(file, "")
            except Image.DecompressionBombError:
                most = min(2 * (Image.MAX_IMAGE_PIXELS or 0), MAX_PIXELS)
                remedy = ", or raise PIL.Image.MAX_IMAGE_PIXELS" * (most < MAX_PIXELS)
                raise ImageError(f"{name}: {over_limit(most)}{remedy}") from None
    raise ImageError(f"{name}: not an image in a known format, or damaged; use JPEG or PNG")


def _register_heif() -> bool:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return False
    register_heif_opener()
    return True
