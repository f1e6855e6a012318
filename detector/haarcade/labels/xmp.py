"""XMP sidecars, with regions as the Metadata Working Group defines them.

A region is a centre and a size, in shares of the stored, unrotated image.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haarcade.labels.escaping import xml_text
from haarcade.labels.finding import ImageFinder
from haarcade.labels.format import Format
from haarcade.labels.problems import Problems
from haarcade.labels.records import Box, Picture, Sidecar, around
from haarcade.media.images import open_image
from haarcade.media.orientation import inverse, stored_orientation, turn_unit_points, turned_size

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_REGIONS = "http://www.metadataworkinggroup.com/schemas/regions/"
_AREA = "http://ns.adobe.com/xmp/sType/Area#"
_XMLNS = "http://www.w3.org/2000/xmlns/"
_UNKNOWN = "Unknown"
"""A face's name. The specification asks for none, but Immich passes over a region without one."""
_SIGNATURE = "Found by Haarcade"
_DOCUMENT = f"""\
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF}">
  <rdf:Description rdf:about="" xmlns:mwg-rs="{_REGIONS}"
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


def read(files: Sequence[Path], finder: ImageFinder, problems: Problems) -> list[Picture]:
    return []


def sidecar(photo: Picture, class_names: Sequence[str]) -> Sidecar | None:
    boxes = list(photo.boxes_inside())
    if not boxes:
        return None
    with open_image(photo.path) as image:
        orientation = stored_orientation(image)
    regions = "".join(_region(box, photo.size, orientation) for box in boxes)
    text = _DOCUMENT.format(*turned_size(photo.size, orientation), regions=regions)
    return Sidecar(f"{photo.name}.xmp", text.encode())


def _region(box: Box, size: tuple[int, int], orientation: int) -> str:
    corners = np.array([[box.x, box.y], [box.x + box.width, box.y + box.height]]) / size
    x, y, width, height = around(turn_unit_points(corners, inverse(orientation)).tolist())
    is_face = box.label.lower() == "face"
    return _REGION.format(
        *(x + width / 2, y + height / 2, width, height),
        type="<mwg-rs:Type>Face</mwg-rs:Type>" if is_face else "",
        name=_UNKNOWN if is_face else xml_text(box.label),
    )


FORMAT = Format("XMP", (".xmp",), lambda start: False, read, file_per_picture=True, sidecar=sidecar)
