"""Reading cascade XML, in today's layout and in the one from before OpenCV 2.

A model has tens of thousands of elements, so each kind is fetched and converted all at once.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from haarcade.arrays import Array
from haarcade.errors import ModelError
from haarcade.opencv.flat import LEAF, FeatureArrays, FlatCascade, unflatten
from haarcade.opencv.model import CODE_WORDS, DEFAULT_THRESHOLD, MAX_RECTANGLES, ClassicCascade

MAX_BYTES = 32 << 20
MAX_TAGS = 1_000_000
MAX_NODES = 100_000
MAX_DEPTH = 64

_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_Element = Any


class _Listing(NamedTuple):
    """A cascade as its file lists it: trees in order, and each tree's nodes in any order."""

    window: Array
    is_lbp: bool
    stage_thresholds: Array
    stage_sizes: Array
    """In trees."""
    tree_sizes: Array
    """In nodes."""
    is_leaf: Array
    """N×2, for left and right."""
    branches: Array
    """N×2: a leaf's value, or a node's number within the tree."""
    features: FeatureArrays
    feature_numbers: Array
    tests: Array


def read_cascade(content: bytes, name: str) -> ClassicCascade:
    return unflatten(read_flat_cascade(content, name))


def read_flat_cascade(content: bytes, name: str) -> FlatCascade:
    """Parse and check the content of an XML file. Errors call the file `name`."""
    try:
        root = _parse(content)
        listing = _list_cascade(root) if root.find("size") is None else _list_old_cascade(root)
        return _link(listing, float(root.findtext("haarcadeThreshold") or DEFAULT_THRESHOLD))
    except ValueError as error:
        raise ModelError(f"{name} is not a usable cascade: {error}") from None


def _parse(content: bytes) -> _Element:
    if len(content) > MAX_BYTES:
        raise ModelError(f"it is larger than {MAX_BYTES >> 20} MB")
    if len(content) > MAX_TAGS and content.count(b"<") > MAX_TAGS:
        raise ModelError(f"it has more than {MAX_TAGS:,} tags")
    # Licence comments often hold "--" or Latin-1 names, which OpenCV accepts and XML forbids.
    # Searching past the last one would take a tenth of the time.
    last = content.find(b"-->", content.rfind(b"!"))
    end = last + len(b"-->") if last >= 0 else len(content)
    head = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content[:end])
    content = (head + content[end:]).lstrip()
    if b"<!DOCTYPE" in content[: content.find(b"<opencv_storage")]:
        raise ModelError("it has a DOCTYPE, which no cascade needs (is it a saved web page?)")
    parser = etree.XMLParser(resolve_entities=False, remove_blank_text=True, remove_comments=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise ModelError(f"the XML is damaged or cut short ({error.msg})") from None
    if root.tag != "opencv_storage" or not len(root):
        raise ModelError("it holds no <opencv_storage> with a cascade inside")
    return root[0]


def _lists(root: _Element, path: str, count: int) -> tuple[Array, Array]:
    """The numbers in the `count` elements at `path`, and how many each of them holds."""
    texts, tag = root.xpath(f"{path}/text()", smart_strings=False), path.rpartition("/")[2]
    _check_count(tag, len(texts), count)
    # A NaN comes before and after each element's numbers.
    line = " nan ".join(["", *texts, ""]).replace("\n", " ")
    numbers = np.loadtxt([line], comments=None, ndmin=1)
    is_number = np.isfinite(numbers)
    (ends,) = (~is_number).nonzero()
    if len(ends) != count + 1:
        raise ModelError(f"<{tag}> holds a number that is not finite")
    return numbers[is_number], ends[1:] - ends[:-1] - 1


def _table(root: _Element, path: str, count: int, width: int) -> Array:
    """A row of `width` numbers from each of the `count` elements at `path`."""
    numbers, lengths = _lists(root, path, count)
    _check_lengths(path.rpartition("/")[2], lengths, width)
    return numbers.reshape(count, width)


def _check_count(tag: str, count: int, wanted: int) -> None:
    if count != wanted:
        raise ModelError(f"<{tag}> is {'missing' if count < wanted else 'repeated'}")


def _check_lengths(tag: str, lengths: Array, wanted: Array | int) -> None:
    if (wrong := lengths != wanted).any():
        expected = np.broadcast_to(wanted, wrong.shape)[wrong][0]
        raise ModelError(f"<{tag}> holds {lengths[wrong][0]} values, not {expected}")


def _check_indices(noun: str, indices: Array, counts: Array | int) -> None:
    if (wrong := (indices < 0) | (indices >= counts)).any():
        raise ModelError(f"there is no {noun} {indices[wrong][0]}")


def _whole(numbers: Array) -> Array:
    whole: Array = numbers.clip(-(2**40), 2**40).astype(np.int64)
    if (wrong := whole != numbers).any():
        raise ModelError(f"{numbers[wrong][0]} stands where a small whole number belongs")
    return whole


def _sizes(root: _Element, owners: str, tag: str) -> Array:
    """The number of items in the list called `tag` that each element at `owners` has."""
    lists = root.xpath(f"{owners}/{tag}")
    _check_count(tag, len(lists), root.xpath(f"count({owners})"))
    return np.array(list(map(len, lists)), np.int64)


def _starts(sizes: Array) -> Array:
    return np.concatenate([[0], sizes.cumsum()])


def _haar_features(root: _Element, path: str) -> FeatureArrays:
    sizes = _sizes(root, path, "rects")
    if (wrong := (sizes < 1) | (sizes > MAX_RECTANGLES)).any():
        raise ModelError(f"a feature has {sizes[wrong][0]} rectangles, not 1 to {MAX_RECTANGLES}")
    table = _table(root, f"{path}/rects/*", sizes.sum(), 5)
    features, used = FeatureArrays.zeros(len(sizes)), np.arange(MAX_RECTANGLES) < sizes[:, None]
    features.rectangles[used], features.weights[used] = _whole(table[:, :4]), table[:, 4]
    # A feature that is not tilted need not say so.
    if tilted := {flag.getparent() for flag in root.iter("tilted") if int(flag.text or "")}:
        features.tilted[:] = [feature in tilted for feature in root.xpath(path)]
    return features


def _lbp_features(root: _Element) -> FeatureArrays:
    features = FeatureArrays.zeros(int(root.xpath("count(features/*)")))
    features.rectangles[:, 0] = _whole(_table(root, "features/*/rect", len(features.tilted), 4))
    return features


def _list_cascade(root: _Element) -> _Listing:
    if (boosting := root.findtext("stageType", "missing").strip()) != "BOOST":
        raise ModelError(f"its stageType is {boosting[:20]}, not BOOST")
    if (kind := root.findtext("featureType", "missing").strip()) not in ("HAAR", "LBP"):
        raise ModelError(f"its featureType is {kind[:20]}; like OpenCV 4, we run HAAR and LBP")
    is_lbp = kind == "LBP"
    stage_sizes = _sizes(root, "stages/*", "weakClassifiers")
    trees, width = "stages/*/weakClassifiers/*", 3 + (CODE_WORDS if is_lbp else 1)
    leaves, leaf_counts = _lists(root, f"{trees}/leafValues", stage_sizes.sum())
    tree_sizes = leaf_counts - 1
    _check_size(tree_sizes)
    numbers, lengths = _lists(root, f"{trees}/internalNodes", stage_sizes.sum())
    _check_lengths("internalNodes", lengths, tree_sizes * width)
    nodes = numbers.reshape(-1, width)

    children = _whole(nodes[:, :2])
    is_leaf = children <= 0
    leaf_numbers = np.where(is_leaf, -children, 0)
    _check_indices("leaf", leaf_numbers, leaf_counts.repeat(tree_sizes)[:, None])
    if len(nodes) == len(tree_sizes):
        # In a cascade of stumps alone, OpenCV takes the leaves in order, whatever the indices say.
        leaf_numbers[:] = 0, 1
    values = leaves[_starts(leaf_counts)[:-1].repeat(tree_sizes)[:, None] + leaf_numbers]
    return _Listing(
        np.hstack([_table(root, side, 1, 1)[0] for side in ("width", "height")]),
        is_lbp,
        _table(root, "stages/*/stageThreshold", len(stage_sizes), 1)[:, 0],
        stage_sizes,
        tree_sizes,
        is_leaf,
        np.where(is_leaf, values, children),
        _lbp_features(root) if is_lbp else _haar_features(root, "features/*"),
        _whole(nodes[:, 2]),
        nodes[:, 3:],
    )


def _list_old_cascade(root: _Element) -> _Listing:
    stage_sizes = _sizes(root, "stages/*", "trees")
    tree_sizes = _sizes(root, "stages/*/trees/*", ".")
    _check_size(tree_sizes)
    nodes, count = "stages/*/trees/*/*", tree_sizes.sum()
    is_leaf, branches = np.zeros((count, 2), bool), np.zeros((count, 2))
    for column, side in enumerate(("left", "right")):
        leads = {leaf.getparent() for leaf in root.iter(f"{side}_val")}
        is_leaf[:, column] = rows = np.array([node in leads for node in root.xpath(nodes)], bool)
        for tag, chosen in (f"{side}_val", rows), (f"{side}_node", ~rows):
            branches[chosen, column] = _table(root, f"{nodes}/{tag}", chosen.sum(), 1)[:, 0]
    return _Listing(
        _table(root, "size", 1, 2)[0],
        False,
        _table(root, "stages/*/stage_threshold", len(stage_sizes), 1)[:, 0],
        stage_sizes,
        tree_sizes,
        is_leaf,
        branches,
        _haar_features(root, f"{nodes}/feature"),
        np.arange(count),
        _table(root, f"{nodes}/threshold", count, 1),
    )


def _check_size(tree_sizes: Array) -> None:
    if (tree_sizes < 1).any():
        raise ModelError("a tree has no nodes")
    if tree_sizes.sum() > MAX_NODES:
        raise ModelError(f"it has more than {MAX_NODES:,} nodes")


def _link(listing: _Listing, threshold: float) -> FlatCascade:
    """Follow each tree down from its node 0, and put the nodes that are reached in that order."""
    sizes, is_leaf = listing.tree_sizes, listing.is_leaf
    roots, trees = _starts(sizes)[:-1], np.arange(len(sizes)).repeat(sizes)
    children = _whole(np.where(is_leaf, 0, listing.branches))
    _check_indices("node", children, sizes[trees, None])
    children += roots[trees, None]
    order = level = roots
    depth = 1
    while len(level := children[level][~is_leaf[level]]):
        order, depth = np.concatenate([order, level]), depth + 1
        if np.bincount(order).max() > 1:
            raise ModelError("a node is reached twice: a cycle or a shared branch")
        if depth > MAX_DEPTH:
            raise ModelError(f"a tree is more than {MAX_DEPTH} nodes deep")
    order = order[trees[order].argsort(kind="stable")]
    rows = np.zeros(len(trees), np.int64)
    rows[order] = np.arange(len(order))

    _check_indices("feature", listing.feature_numbers, len(listing.features.tilted))
    features = listing.feature_numbers[order]
    width, height = _whole(listing.window).tolist()
    return FlatCascade(
        (width, height),
        threshold,
        listing.is_lbp,
        listing.stage_thresholds,
        trees[order].searchsorted(_starts(listing.stage_sizes)),
        np.where(is_leaf, LEAF, rows[children]).take(order, 0),
        np.where(is_leaf, listing.branches, 0).take(order, 0),
        FeatureArrays(*(column.take(features, 0) for column in listing.features)),
        listing.tests.take(order, 0),
    )
