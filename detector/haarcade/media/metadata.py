"""The short list of what a copy keeps of a photo's EXIF, XMP and IPTC."""

import struct
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

from defusedxml.ElementTree import fromstring
from PIL import Image, IptcImagePlugin
from PIL.ExifTags import IFD, Base

_CAPTURE_TAGS = (
    Base.DateTimeOriginal,
    Base.DateTimeDigitized,
    Base.OffsetTimeOriginal,
    Base.OffsetTimeDigitized,
    Base.SubsecTimeOriginal,
    Base.SubsecTimeDigitized,
    Base.ColorSpace,
)
_INTEROP_INDEX = 1  # How cameras say Adobe RGB without a profile.

# The credits are the byline, the credit line, the copyright and the caption, in each form.
_EXIF_CREDITS = (Base.Artist, Base.Copyright, Base.ImageDescription)
_IPTC_CREDITS = ((2, 80), (2, 110), (2, 116), (2, 120))
_XMP_CREDITS = ("dc:creator", "photoshop:Credit", "dc:rights", "dc:description")
PNG_CREDITS = ("Author", "Copyright", "Description")

_IPTC_CHARACTER_SET, _IPTC_VERSION = (1, 90), (2, 0)
_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def read_exif(image: Image.Image) -> Image.Exif:
    """Return the image's EXIF, or an empty one if it is damaged: viewers show such photos."""
    try:
        return image.getexif()
    except (SyntaxError, ValueError, struct.error):
        return Image.Exif()


def kept_exif(image: Image.Image, *, credits: bool) -> Image.Exif:
    """Return the dates and the colour space, and the credits if asked."""
    original, kept = read_exif(image), Image.Exif()
    for tag in (Base.DateTime, *(_EXIF_CREDITS if credits else ())):
        if isinstance(text := original.get(tag), str):
            # Pillow reads any bytes as Latin-1, but would write a string as ASCII.
            kept[tag] = text.encode("latin-1", "replace")
    camera = original.get_ifd(IFD.Exif)
    details: dict[int, Any] = {
        tag: camera[tag]
        for tag in _CAPTURE_TAGS
        if isinstance(camera.get(tag), int if tag == Base.ColorSpace else str)
    }
    if IFD.Interop in camera and original.get_ifd(IFD.Interop).get(_INTEROP_INDEX) == "R03":
        details[IFD.Interop] = {_INTEROP_INDEX: "R03"}
    if details:
        kept[IFD.Exif] = details
    return kept


def xmp_credits(image: Image.Image) -> bytes:
    """Return an XMP packet that holds the credits alone, or nothing."""
    try:
        original = fromstring(image.info.get("xmp", b"").strip(b"\0"))
    except (ParseError, ValueError, TypeError, LookupError):
        return b""
    # Only those at the top: a region's description may name the person.
    tops = Element("")
    tops.append(original)
    descriptions = tops.findall(".//rdf:RDF/rdf:Description", _NAMESPACES)
    packet = Element("x:xmpmeta", {f"xmlns:{name}": uri for name, uri in _NAMESPACES.items()})
    kept = SubElement(SubElement(packet, "rdf:RDF"), "rdf:Description", {"rdf:about": ""})
    for name in _XMP_CREDITS:
        prefix, _, local = name.partition(":")
        tag = f"{{{_NAMESPACES[prefix]}}}{local}"
        for description in descriptions:
            if tag in description.attrib:
                SubElement(kept, name).text = description.get(tag)
            elif (value := description.find(tag)) is not None:
                _copy_xmp_value(value, SubElement(kept, name))
    return tostring(packet, "unicode").encode() if len(kept) else b""


def _copy_xmp_value(source: Element, target: Element) -> None:
    target.text = source.text
    for kind in "rdf:Alt", "rdf:Bag", "rdf:Seq":
        if items := source.findall(f"{kind}/rdf:li", _NAMESPACES):
            array = SubElement(target, kind)
            for item in items:
                language = {key: value for key, value in item.items() if key == _LANGUAGE}
                SubElement(array, "rdf:li", language).text = item.text


def iptc_credits(image: Image.Image) -> bytes:
    """Return IPTC records that hold the credits alone, or nothing."""
    fields: dict[tuple[int, int], Any] = {}
    with suppress(OSError, SyntaxError, ValueError, struct.error):
        fields = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    if not any(map(fields.get, _IPTC_CREDITS)):
        return b""
    records = b""
    for key in (_IPTC_CHARACTER_SET, _IPTC_VERSION, *_IPTC_CREDITS):
        values = fields.get(key)
        for value in filter(None, values if isinstance(values, list) else [values]):
            records += struct.pack(">3BH", 0x1C, *key, len(value[:0x7FFF])) + value[:0x7FFF]
    return records


def iptc_segment(records: bytes) -> bytes:
    """Wrap IPTC records as a JPEG holds them: in a Photoshop resource, in an APP13 segment."""
    resource = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records
    resource += bytes(len(records) % 2)
    return b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource
