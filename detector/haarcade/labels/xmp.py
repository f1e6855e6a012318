"""XMP sidecars, with regions as the Metadata Working Group defines them.

A region is a centre and a size, in shares of the stored, unrotated image.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.dom.minidom import Element

import numpy as np

from haarcade.boxes import share_of_larger, share_of_smaller
from haarcade.labels import rdf
from haarcade.labels.escaping import xml_text
from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.parsing import number, read_label_bytes, read_start
from haarcade.labels.problems import DatasetError, MissingImageError, Problems
from haarcade.labels.records import Box, Picture, Sidecar
from haarcade.labels.shapes import Edges, around
from haarcade.media.images import open_image
from haarcade.media.orientation import inverse, stored_orientation, turn_unit_points, turned_size

_MWG = "http://www.metadataworkinggroup.com/schemas/regions/"
_AREA = "http://ns.adobe.com/xmp/sType/Area#"
_UNKNOWN = "Unknown"
"""A face's name. The specification asks for none, but Immich passes over a region without one."""
_SIGNATURE = "Found by Haarcade"
_DOCUMENT = f"""\
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{rdf.RDF}">
  <rdf:Description rdf:about="" xmlns:mwg-rs="{_MWG}"
    xmlns:stDim="http://ns.adobe.com/xap/1.0/sType/Dimensions#" xmlns:stArea="{_AREA}">
   <mwg-rs:Regions rdf:parseType="Resource">
    <mwg-rs:AppliedToDimensions stDim:w="{{}}" stDim:h="{{}}" stDim:unit="pixel"/>
    <mwg-rs:RegionList>
     <rdf:Bag>{{regions}}
     </rdf:Bag>
    </mwg-rs:RegionList>
   </mwg-rs:Regions>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""
_REGION = f"""
      <rdf:li rdf:parseType="Resource">
       {{type}}<mwg-rs:Name>{{name}}</mwg-rs:Name>
       <mwg-rs:Description>{_SIGNATURE}</mwg-rs:Description>
       <mwg-rs:Area stArea:x="{{:.6f}}" stArea:y="{{:.6f}}" stArea:w="{{:.6f}}" stArea:h="{{:.6f}}"
         stArea:unit="normalized"/>
      </rdf:li>"""


class _Region(NamedTuple):
    element: Element
    edges: Edges
    label: str
    """The class: "face", or the name of another thing."""
    person: str
    """Empty if nobody has named the face."""


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    pictures = []
    for file in files:
        with problems.at(file):
            if _MWG not in read_start(file):
                continue
            if (image := finder.paired_with(file)) is None:
                raise MissingImageError(f"cannot find an image called {file.stem}")
            size = finder.size_of(image)
            with open_image(image) as opened:
                orientation = stored_orientation(opened)
            boxes = [
                Box(
                    *_turned(region.edges, orientation, (1, 1), size), region.label, where=str(file)
                )
                for region in _regions(rdf.parse(read_label_bytes(file), file))
            ]
            # People mark those whom they know, and leave the others.
            pictures.append(Picture(image, size, boxes, where=str(file), has_background=False))
    return pictures


def sidecar(photo: Picture, class_names: Sequence[str] = ()) -> Sidecar | None:
    """Return the photo's boxes, merged with all that its sidecars and its own XMP hold.

    Programs read only one of these, so a sidecar with less would hide the rest.
    """
    boxes = list(photo.boxes_inside())
    if not boxes:
        return None
    with open_image(photo.path) as image:
        orientation = stored_orientation(image)
        embedded = image.info.get("xmp")
    regions = "".join(_region_text(box, photo.size, orientation) for box in boxes)
    ours = _DOCUMENT.format(*turned_size(photo.size, orientation), regions=regions).encode()
    earlier = [rdf.parse(read_label_bytes(path), path) for path in _sidecars_of(Path(photo.path))]
    earlier += [rdf.parse(embedded, photo.path)] if embedded else []
    try:
        content = _merged(earlier, rdf.parse(ours, photo.path)) if earlier else ours
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{photo.path}: its XMP cannot be merged: {error}") from None
    return Sidecar(f"{photo.name}.xmp", content)


def _sidecars_of(photo: Path) -> list[Path]:
    """In the order in which photo managers prefer them."""
    names = [f"{stem}.{suffix}" for stem in (photo.name, photo.stem) for suffix in ("xmp", "XMP")]
    return [path for path in map(photo.with_name, names) if path.is_file() and path.stat().st_size]


def _merged(earlier: list[Element], ours: Element) -> bytes:
    for region in [region for root in earlier for region in _regions(root)]:
        if rdf.value(region.element, _MWG, "Description") == _SIGNATURE and not region.person:
            rdf.remove(region.element)  # An earlier run's, which this one's replace.
    merged, *others = *earlier, ours
    for other in others:
        known = list(_regions(merged))
        for region in list(_regions(other)):
            if twin := next((each for each in known if _is_same(each, region)), None):
                if not twin.person and (name := rdf.value(region.element, _MWG, "Name")):
                    rdf.set_value(twin.element, _MWG, "mwg-rs:Name", name)
                rdf.remove(region.element)
        rdf.merge(merged, other)
    return rdf.serialise(merged)


def _is_same(first: _Region, second: _Region) -> bool:
    """Programs draw one face with different margins, so one box may well lie inside the other."""
    a, b = np.array([first.edges]), np.array([second.edges])
    named_apart = first.person and second.person and first.person != second.person
    overlaps = share_of_smaller(a, b).item() > 0.6 and share_of_larger(a, b).item() > 0.2
    return overlaps and first.label == second.label and not named_apart


def _regions(root: Element) -> Iterator[_Region]:
    for listing in root.getElementsByTagNameNS(_MWG, "RegionList"):
        for item in rdf.items(listing):
            kind, name = (rdf.value(item, _MWG, key) or "" for key in ("Type", "Name"))
            area = [rdf.value(item, _AREA, key) for key in "xywh"]
            if kind in ("Focus", "BarCode") or None in area:  # Points and circles have no sides.
                continue
            x, y, width, height = (number(value, "a region's place") for value in area)
            edges = x - width / 2, y - height / 2, width, height
            if kind == "Face":
                yield _Region(item, edges, "face", "" if name == _UNKNOWN else name)
            else:
                yield _Region(item, edges, kind.lower() or name, "")


def _region_text(box: Box, size: tuple[int, int], orientation: int) -> str:
    x, y, width, height = _turned(box.xywh, inverse(orientation), size, (1, 1))
    is_face = box.label.lower() == "face"
    return _REGION.format(
        *(x + width / 2, y + height / 2, width, height),
        type="<mwg-rs:Type>Face</mwg-rs:Type>" if is_face else "",
        name=_UNKNOWN if is_face else xml_text(box.label),
    )


def _turned(
    edges: Edges, orientation: int, before: tuple[int, int], after: tuple[int, int]
) -> Edges:
    """Move a box from an image of one size to that image, turned, at another."""
    x, y, width, height = edges
    corners = np.array([[x, y], [x + width, y + height]]) / before
    return around((turn_unit_points(corners, orientation) * after).tolist())


FORMAT = Format(
    "XMP regions",
    (".xmp",),
    lambda start: _MWG in start,
    read,
    file_per_picture=True,
    sidecar=sidecar,
    merges=True,
)
