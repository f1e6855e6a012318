"""Reading cascade XML, in today's layout and in the one from before OpenCV 2."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError, fromstring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from haarcade.errors import ModelError
from haarcade.opencv.model import (
    CODE_WORDS,
    ClassicCascade,
    ClassicStage,
    HaarSplit,
    LbpSplit,
    Node,
    Rectangle,
)

MAX_BYTES = 32 << 20
MAX_TAGS = 1_000_000
MAX_NODES = 100_000
MAX_DEPTH = 64

_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_Part = TypeVar("_Part")
# A child is a node's index (an int) or a leaf's value (a float).
_Row = tuple[HaarSplit | LbpSplit, int | float, int | float]


def read_cascade(content: bytes, name: str) -> ClassicCascade:
    """Parse and check the content of an XML file. Errors call the file `name`."""
    try:
        root = _parse(content)
        if root.find("size") is not None:
            width, height = _words(root, "size", 2)
            return ClassicCascade(
                (int(width), int(height)), _each(root, "stages", "stage", _old_stage)
            )
        cascade = _cascade(root)
        threshold = root.findtext("haarcadeThreshold")
        return replace(cascade, threshold=float(threshold)) if threshold else cascade
    except (ValueError, OverflowError) as error:
        raise ModelError(f"{name} is not a usable cascade: {error}") from None


def _parse(content: bytes) -> Element:
    if len(content) > MAX_BYTES:
        raise ModelError(f"it is larger than {MAX_BYTES >> 20} MB")
    if content.count(b"<") > MAX_TAGS:
        raise ModelError(f"it has more than {MAX_TAGS:,} tags")
    # Licence comments often hold "--" or Latin-1 names, which OpenCV accepts and XML forbids.
    content = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content).lstrip()
    root: Element
    try:
        # Entities are declared before the root, so the slow, guarded parser can stop there.
        _, root = next(iterparse(io.BytesIO(content), ("start",), forbid_dtd=True))
        if root.tag == "opencv_storage":
            root = fromstring(content)
    except DefusedXmlException:
        raise ModelError(
            "it has a DOCTYPE, which no cascade needs (is it a saved web page?)"
        ) from None
    except (ParseError, LookupError) as error:
        raise ModelError(f"the XML is damaged or cut short ({error})") from None
    if root.tag != "opencv_storage" or not len(root):
        raise ModelError("it holds no <opencv_storage> with a cascade inside")
    return root[0]


def _child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    if child is None:
        raise ModelError(f"<{tag}> is missing")
    return child


def _split_text(element: Element, count: int | None = None) -> list[str]:
    words = (element.text or "").split()
    if count is not None and len(words) != count:
        raise ModelError(f"<{element.tag}> holds {len(words)} values, not {count}")
    return words


def _words(parent: Element, tag: str, count: int | None = None) -> list[str]:
    return _split_text(_child(parent, tag), count)


def _word(parent: Element, tag: str) -> str:
    return _words(parent, tag, 1)[0]


def _each(parent: Element, tag: str, noun: str, read: Callable[[Element], _Part]) -> list[_Part]:
    """Read the items of a list, naming the one that fails."""
    parts: list[_Part] = []
    items = _child(parent, tag)
    try:
        for item in items:
            parts.append(read(item))
    except ValueError as error:
        raise ModelError(f"{noun} {len(parts)}: {error}") from None
    return parts


def _pick(items: Sequence[_Part], index: int, noun: str) -> _Part:
    if not 0 <= index < len(items):
        raise ModelError(f"there is no {noun} {index}, only {len(items)} of them")
    return items[index]


def _link(rows: Sequence[_Row]) -> Node:
    """Turn numbered nodes into a tree, starting at node 0."""
    seen = set()

    def build(index: int, depth: int) -> Node:
        if index in seen:
            raise ModelError(f"node {index} is reached twice: a cycle or a shared branch")
        if depth > MAX_DEPTH:
            raise ModelError(f"it is more than {MAX_DEPTH} nodes deep")
        seen.add(index)
        split, left, right = _pick(rows, index, "node")
        return Node(
            split,
            build(left, depth + 1) if isinstance(left, int) else left,
            build(right, depth + 1) if isinstance(right, int) else right,
        )

    return build(0, 1)


def _haar_feature(feature: Element) -> HaarSplit:
    rectangles = []
    for item in _child(feature, "rects"):
        x, y, width, height, weight = _split_text(item, 5)
        rectangles.append(Rectangle(int(x), int(y), int(width), int(height), float(weight)))
    return HaarSplit(rectangles, 0.0, int(feature.findtext("tilted", "0")) != 0)


def _lbp_feature(feature: Element) -> LbpSplit:
    x, y, width, height = map(int, _words(feature, "rect", 4))
    return LbpSplit((x, y, width, height), ())


def _cascade(root: Element) -> ClassicCascade:
    if (boosting := _word(root, "stageType")) != "BOOST":
        raise ModelError(f"its stageType is {boosting[:20]}, not BOOST")
    if (kind := _word(root, "featureType")) not in ("HAAR", "LBP"):
        raise ModelError(f"its featureType is {kind[:20]}; like OpenCV 4, we run HAAR and LBP")
    read_feature: Callable[[Element], HaarSplit | LbpSplit]
    read_feature, row_size = (_lbp_feature, 3 + CODE_WORDS) if kind == "LBP" else (_haar_feature, 4)
    features: list[HaarSplit | LbpSplit] = _each(root, "features", "feature", read_feature)
    # A tree has one more leaf than nodes.
    sizes = [len(_split_text(leaves)) - 1 for leaves in root.iter("leafValues")]
    if sum(max(size, 0) for size in sizes) > MAX_NODES:
        raise ModelError(f"it has more than {MAX_NODES:,} nodes")
    only_stumps = max(sizes, default=1) == 1

    def read_tree(tree: Element) -> Node:
        words = _words(tree, "internalNodes")
        if len(words) % row_size:
            raise ModelError(f"<internalNodes> holds {len(words)} values, not {row_size} a node")
        leaves = [float(word) for word in _words(tree, "leafValues", len(words) // row_size + 1)]
        rows: list[_Row] = []
        for start in range(0, len(words), row_size):
            left, right, index = map(int, words[start : start + 3])
            split = _pick(features, index, "feature")
            if isinstance(split, HaarSplit):
                split = HaarSplit(split.rectangles, float(words[start + 3]), split.tilted)
            else:
                split = LbpSplit(split.cell, [int(w) for w in words[start + 3 : start + row_size]])
            children = [c if c > 0 else _pick(leaves, -c, "leaf") for c in (left, right)]
            rows.append((split, children[0], children[1]))
        linked = _link(rows)
        # In a cascade of stumps alone, OpenCV takes the leaves in order, whatever the indices say.
        return Node(linked.split, leaves[0], leaves[1]) if only_stumps else linked

    def read_stage(stage: Element) -> ClassicStage:
        threshold = float(_word(stage, "stageThreshold"))
        return ClassicStage(threshold, _each(stage, "weakClassifiers", "tree", read_tree))

    window = int(_word(root, "width")), int(_word(root, "height"))
    return ClassicCascade(window, _each(root, "stages", "stage", read_stage))


def _old_stage(stage: Element) -> ClassicStage:
    return ClassicStage(
        float(_word(stage, "stage_threshold")), _each(stage, "trees", "tree", _old_tree)
    )


def _old_tree(tree: Element) -> Node:
    def child(node: Element, side: str) -> int | float:
        if node.find(f"{side}_val") is None:
            return int(_word(node, f"{side}_node"))
        return float(_word(node, f"{side}_val"))

    rows: list[_Row] = []
    for node in tree:
        feature = _haar_feature(_child(node, "feature"))
        split = feature._replace(threshold=float(_word(node, "threshold")))
        rows.append((split, child(node, "left"), child(node, "right")))
    return _link(rows)
