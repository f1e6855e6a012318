"""Saving pixels in the format, quality, colour and date of the file that they came from.

Metadata is carried over by a short list, never wholesale, so a copy has no position, thumbnail,
preview, maker's note or second picture.
"""

import struct
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
from PIL import Image, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from haarcade.arrays import Pixels
from haarcade.media.images import JPEG_FORMATS, read_exif

_KEPT_EXIF = (
    Base.DateTimeOriginal,
    Base.DateTimeDigitized,
    Base.OffsetTimeOriginal,
    Base.OffsetTimeDigitized,
    Base.SubsecTimeOriginal,
    Base.SubsecTimeDigitized,
    Base.ColorSpace,
)
_INTEROP_INDEX = 1  # How cameras say Adobe RGB without a profile.
# These formats do not record their quality, so copies get a high one.
_QUALITY: dict[str, dict[str, Any]] = {
    "WEBP": {"quality": 95, "method": 2},
    "AVIF": {"quality": 90, "speed": 9},
    "HEIF": {"quality": 75, "enc_params": {"preset": "ultrafast"}},
    "PNG": {"compress_level": 3},
}


class Encoding(NamedTuple):
    format: str
    options: dict[str, Any]
    grey: bool = False


def encoding_of(image: Image.Image, path: Path) -> Encoding:
    """Return how to save a picture like this one, which was opened from `path`."""
    kind = "JPEG" if image.format in JPEG_FORMATS else str(image.format)
    options = dict(_QUALITY.get(kind, {}))
    exif = _kept_exif(read_exif(image))
    if exif:
        options["exif"] = exif.tobytes()
    # CMYK and Lab have been converted to sRGB. A grey profile fits only a grey picture.
    profile = image.info.get("icc_profile")
    space = profile[16:20] if isinstance(profile, bytes) else None
    if space in (b"RGB ", b"GRAY"):
        options["icc_profile"] = profile
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        options["qtables"] = list(image.quantization.values())
        options["subsampling"] = JpegImagePlugin.get_sampling(image)
    elif kind == "PNG":
        options["pnginfo"] = _png_colour(image)
    elif kind == "WEBP" and _is_lossless_webp(path):
        options |= {"lossless": True, "quality": 25}
    elif kind == "TIFF":  # Pillow cannot write an EXIF directory into a compressed TIFF.
        options["compression"] = None if IFD.Exif in exif else "tiff_adobe_deflate"
    elif kind == "HEIF" and (nclx := image.info.get("nclx_profile")):
        options |= {key: nclx[key] for key in ("color_primaries", "transfer_characteristics")}
    return Encoding(kind, options, grey=space == b"GRAY")


def save_picture(pixels: Pixels, path: Path, encoding: Encoding) -> None:
    """Write BGR pixels."""
    if encoding.grey:
        picture = Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))
    else:
        picture = Image.frombytes("RGB", pixels.shape[1::-1], pixels.data, "raw", "BGR")
    picture.save(path, encoding.format, **encoding.options)
    # Pillow does not notice when the disk fills during its last write. One more write does.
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


def _kept_exif(original: Image.Exif) -> Image.Exif:
    kept = Image.Exif()
    if isinstance(date := original.get(Base.DateTime), str):
        kept[Base.DateTime] = date
    camera = original.get_ifd(IFD.Exif)
    details: dict[int, Any] = {
        tag: camera[tag]
        for tag in _KEPT_EXIF
        if isinstance(camera.get(tag), int if tag == Base.ColorSpace else str)
    }
    if IFD.Interop in camera and original.get_ifd(IFD.Interop).get(_INTEROP_INDEX) == "R03":
        details[IFD.Interop] = {_INTEROP_INDEX: "R03"}
    if details:
        kept[IFD.Exif] = details
    return kept


def _png_colour(image: Image.Image) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    if isinstance(gamma := image.info.get("gamma"), float):
        chunks.add(b"gAMA", struct.pack(">I", round(gamma * 1e5)))
    if isinstance(points := image.info.get("chromaticity"), tuple):
        chunks.add(b"cHRM", b"".join(struct.pack(">I", round(value * 1e5)) for value in points))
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
