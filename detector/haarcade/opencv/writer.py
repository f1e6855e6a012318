"""Writing a Haar cascade as the XML that opencv_traincascade writes."""

from collections.abc import Iterable
from typing import cast
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from haarcade.opencv.model import ClassicCascade, HaarSplit, Node, Rectangle

_Features = dict[tuple[tuple[Rectangle, ...], bool], int]


def cascade_xml(cascade: ClassicCascade) -> bytes:
    storage = Element("opencv_storage")
    root = SubElement(storage, "cascade", type_id="opencv-cascade-classifier")
    _put(root, "stageType", "BOOST")
    _put(root, "featureType", "HAAR")
    _put(root, "height", cascade.window[1])
    _put(root, "width", cascade.window[0])
    _put(SubElement(root, "stageParams"), "maxWeakCount", max(len(s.trees) for s in cascade.stages))
    _put(SubElement(root, "featureParams"), "maxCatCount", 0)
    _put(root, "haarcadeThreshold", cascade.threshold)  # OpenCV passes over it.
    _put(root, "stageNum", len(cascade.stages))

    features: _Features = {}
    stages = SubElement(root, "stages")
    for stage in cascade.stages:
        item = SubElement(stages, "_")
        _put(item, "maxWeakCount", len(stage.trees))
        _put(item, "stageThreshold", np.float32(stage.threshold))
        trees = SubElement(item, "weakClassifiers")
        for tree in stage.trees:
            _put_tree(SubElement(trees, "_"), tree, features)

    listed = SubElement(root, "features")
    for rectangles, tilted in features:
        item = SubElement(listed, "_")
        rects = SubElement(item, "rects")
        for *box, weight in rectangles:
            _put(rects, "_", *box, float(weight))
        _put(item, "tilted", int(tilted))
    indent(storage)
    return f'<?xml version="1.0"?>\n{tostring(storage, "unicode")}\n'.encode()


def _put(parent: Element, tag: str, *values: object) -> None:
    # As text, a float32 has the fewest digits that read back to the same number.
    SubElement(parent, tag).text = " ".join(map(str, values))


def _put_tree(parent: Element, tree: Node, features: _Features) -> None:
    nodes: list[Iterable[object]] = []
    leaves: list[np.float32] = []

    def number(child: Node | float) -> int:
        """List a child and all below it. Nodes count up from 0, and leaves count down."""
        if not isinstance(child, Node):
            leaves.append(np.float32(child))
            return 1 - len(leaves)
        index, split = len(nodes), cast(HaarSplit, child.split)
        nodes.append(())
        feature = features.setdefault((tuple(split.rectangles), split.tilted), len(features))
        nodes[index] = number(child.left), number(child.right), feature, np.float32(split.threshold)
        return index

    number(tree)
    _put(parent, "internalNodes", *(value for node in nodes for value in node))
    _put(parent, "leafValues", *leaves)
