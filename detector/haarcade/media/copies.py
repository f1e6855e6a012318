"""Saving pixels in the format, quality, colour and date of the file that they came from.

Metadata is carried over by a short list, never wholesale, so a copy has no position, thumbnail,
preview, maker's note or face region.
"""

import io
import struct
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import IFD

from haarcade.arrays import Pixels
from haarcade.media.formats import JPEG_FORMATS
from haarcade.media.metadata import PNG_CREDITS, iptc_credits, iptc_segment, kept_exif, xmp_credits
from haarcade.media.orientation import stored_orientation, turned_size

# For a picture whose quality is not recorded, or that changes format.
_HIGH_QUALITY: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 95, "method": 2},
    "AVIF": {"quality": 90, "speed": 9},
    "HEIF": {"quality": 75, "enc_params": {"preset": "ultrafast"}},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
}


class Encoding(NamedTuple):
    format: str
    """A key of FORMAT_SUFFIXES."""
    options: dict[str, Any]
    grey: bool = False


def plain_encoding(format: str) -> Encoding:
    """Return a high quality and no metadata, as for a video's frame. See `format_named`."""
    return Encoding(format, dict(_HIGH_QUALITY.get(format, {})))


def encoding_of(
    image: Image.Image, path: Path, *, credits: bool = False, format: str | None = None
) -> Encoding:
    """Return how to save a picture like this one, opened from `path`. Ask before decoding it.

    `credits` keeps the byline, credit line, copyright and caption. `format`, from `format_named`,
    replaces the picture's own.
    """
    own = "JPEG" if image.format in JPEG_FORMATS else str(image.format)
    kind, options, _ = plain_encoding(format or own)
    if kind == own:
        options |= _own_options(image, path)
    # CMYK and Lab have been converted to sRGB. A grey profile fits only a grey picture.
    profile = image.info.get("icc_profile")
    space = profile[16:20] if isinstance(profile, bytes) else None
    grey = space == b"GRAY" and kind == own
    if grey or space == b"RGB ":
        options["icc_profile"] = profile
    exif = kept_exif(image, credits=credits)
    xmp, iptc = (xmp_credits(image), iptc_credits(image)) if credits else (b"", b"")
    if kind == "PNG":
        options["pnginfo"] = _png_chunks(image, xmp, credits)
    elif kind == "TIFF":
        tags = {TiffImagePlugin.XMP: xmp, TiffImagePlugin.IPTC_NAA_CHUNK: iptc}
        options["tiffinfo"] = {tag: value for tag, value in {**exif, **tags}.items() if value}
        if IFD.Exif in exif:  # Pillow cannot write an EXIF directory into a compressed TIFF.
            del options["compression"]
    elif xmp:
        options["xmp"] = xmp
    if kind == "JPEG" and iptc:
        options["extra"] = iptc_segment(iptc)
    if exif and kind != "TIFF":
        options["exif"] = exif.tobytes()
    return Encoding(kind, options, grey)


def _own_options(image: Image.Image, path: Path) -> dict[str, Any]:
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        tables, subsampling = list(image.quantization.values()), JpegImagePlugin.get_sampling(image)
        return {"quality": -1, "qtables": tables, "subsampling": subsampling}
    if image.format == "WEBP" and _is_lossless_webp(path):
        return {"lossless": True, "quality": 25}
    if image.format == "HEIF" and (nclx := image.info.get("nclx_profile")):
        return {key: nclx[key] for key in ("color_primaries", "transfer_characteristics")}
    if image.format == "TIFF" and min(dpi := image.info.get("dpi", (1, 1))) > 1:
        return {"dpi": turned_size(dpi, stored_orientation(image))}  # A scanned page's size.
    return {}


def _png_chunks(image: Image.Image, xmp: bytes, credits: bool) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    if isinstance(gamma := image.info.get("gamma"), float):
        chunks.add(b"gAMA", struct.pack(">I", round(gamma * 1e5)))
    if isinstance(points := image.info.get("chromaticity"), tuple):
        chunks.add(b"cHRM", b"".join(struct.pack(">I", round(value * 1e5)) for value in points))
    if xmp:
        chunks.add_itxt("XML:com.adobe.xmp", xmp)
    for key in PNG_CREDITS:
        if credits and isinstance(text := image.info.get(key), str):
            chunks.add_text(key, text)
    return chunks


def _is_lossless_webp(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(12)
        while len(header := file.read(8)) == 8:
            kind, length = struct.unpack("<4sI", header)
            if kind.startswith(b"VP8") and kind != b"VP8X":
                return bool(kind == b"VP8L")
            file.seek(length + length % 2, 1)
    return False


def save_picture(pixels: Pixels, path: Path, encoding: Encoding) -> None:
    """Write BGR or grey pixels."""
    _to_pillow(pixels, encoding).save(path, encoding.format, **encoding.options)
    _check_written(path)


def save_pages(pages: Iterable[tuple[Pixels, Encoding]], path: Path) -> None:
    """Write a TIFF of several pages, holding one at a time."""
    with path.open("w+b") as file, ExitStack() as cleanup:
        writer = TiffImagePlugin.AppendingTiffWriter(file)
        # Unless it is marked as closed, its finaliser would turn to the closed file.
        cleanup.callback(io.BytesIO.close, writer)
        for number, (pixels, encoding) in enumerate(pages):
            options = encoding.options
            if number:  # Pillow would misplace a later page's EXIF directory.
                options = options | _HIGH_QUALITY["TIFF"] | {"tiffinfo": {}}
            _to_pillow(pixels, encoding).save(cast(Any, writer), "TIFF", **options)
            writer.newFrame()
    _check_written(path)


def _to_pillow(pixels: Pixels, encoding: Encoding) -> Image.Image:
    if pixels.ndim == 2:
        return Image.fromarray(pixels)
    if encoding.grey:
        return Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))
    content = np.ascontiguousarray(pixels).data
    return Image.frombytes("RGB", pixels.shape[1::-1], content, "raw", "BGR")


def _check_written(path: Path) -> None:
    """Pillow does not notice when the disk fills during its last write. One more write does."""
    with path.open("ab", buffering=0) as file:
        file.write(b"\0")
        file.truncate(file.tell() - 1)


def shrink(pixels: Pixels, longest_side: int) -> Pixels:
    """Return a copy that fits a square of that side."""
    # Averaging every pixel of a large photo would cost as much as decoding it.
    step = max(max(pixels.shape) // (3 * longest_side), 1)
    sampled = pixels[::step, ::step]
    scale = min(longest_side / max(sampled.shape), 1)
    size = [max(round(side * scale), 1) for side in sampled.shape[1::-1]]
    return cast(Pixels, cv2.resize(sampled, size, interpolation=cv2.INTER_AREA))
