import re

import numpy as np
import pytest

from haarcade.errors import ModelError
from haarcade.opencv import reader
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, LbpSplit, Node, Rectangle
from haarcade.opencv.reader import read_cascade
from random_cascades import KINDS, random_cascade, to_xml

EDGE = HaarSplit([Rectangle(1, 2, 6, 4, -1.0), Rectangle(1, 4, 6, 2, 2.0)], 0.25)
DIAMOND = HaarSplit([Rectangle(3, 1, 4, 3, -1.0), Rectangle(3, 1, 2, 3, 2.0)], 0.5, True)
HAAR = ClassicCascade((10, 8), [ClassicStage(-0.5, [Node(EDGE, Node(DIAMOND, 0.75, -0.75), 1.5)])])
LBP = ClassicCascade(
    (10, 8), [ClassicStage(-0.5, [Node(LbpSplit((1, 2, 3, 2), [7] * 8), -1.0, 1.0)])]
)
OLD = b"""<?xml version="1.0"?>
<opencv_storage><plate type_id="opencv-haar-classifier"><size>10 8</size><stages><_><trees><_>
<_><feature><rects><_>1 2 6 4 -1.</_><_>1 4 6 2 2.</_></rects><tilted>0</tilted></feature>
<threshold>2.5e-001</threshold><left_node>1</left_node><right_val>1.5</right_val></_>
<_><feature><rects><_>3 1 4 3 -1.</_><_>3 1 2 3 2.</_></rects><tilted>1</tilted></feature>
<threshold>.5</threshold><left_val>.75</left_val><right_val>-.75</right_val></_>
</_></trees><stage_threshold>-.5</stage_threshold><parent>-1</parent><next>-1</next></_>
</stages></plate></opencv_storage>"""
EMPTY_STAGE = "<_><stageThreshold>0</stageThreshold><weakClassifiers/></_>"
FILES = {"haar": to_xml(HAAR), "lbp": to_xml(LBP), "old": OLD}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read(kind):
    cascade = random_cascade(np.random.default_rng(0), kind, (20, 11), depth=3)
    read = read_cascade(to_xml(cascade), "a.xml")
    assert (read.window, read.stages) == (cascade.window, cascade.stages)


def test_a_trees_nodes_may_come_in_any_order_and_some_may_be_unused():
    nodes = b"3 0 0 0.25  0 0 0 9  -1 -2 1 0.5  2 -3 0 0.25"
    content = re.sub(rb"(?<=<internalNodes>)[^<]*", nodes, FILES["haar"])
    content = re.sub(rb"(?<=<leafValues>)[^<]*", b"1 2 3 4 5", content)
    (stage,) = read_cascade(content, "a.xml").stages
    assert stage.trees == [Node(EDGE, Node(EDGE, Node(DIAMOND, 2, 3), 4), 1)]


def test_the_old_format_is_read():
    read = read_cascade(OLD, "old.xml")
    assert (read.window, read.stages) == (HAAR.window, HAAR.stages)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + FILES["haar"],
        b"\n\n" + FILES["haar"].replace(b"\n", b"\r\n") + b"\n\n",
        FILES["haar"].replace(b"?>", b"?>\n<!------ Castrill\xf3n ------>"),
        FILES["haar"].replace(b"1 2 6", b"1\t2 <!-- a note -->\n6"),
        FILES["haar"].decode().encode("utf-16"),
    ],
)
def test_files_as_people_save_them(content):
    assert read_cascade(content, "a.xml").stages == HAAR.stages


@pytest.mark.parametrize(
    ("file", "before", "after", "cause"),
    [
        ("haar", "1 2 6 4", "5 2 6 4", r"stage 0: the rectangle \(5, 2, 6, 4\) lies outside"),
        ("haar", "1 2 6 4", "1 5 6 4", "outside"),
        ("haar", "1 2 6 4", "-1 2 6 4", "outside"),
        ("haar", "1 2 6 4", "1 2 6 -4", "outside"),
        ("haar", "1 2 6 4", f"1 2 {2**32 + 6} 4", "outside"),
        ("haar", "3 1 4 3", "2 1 4 3", "tilted rectangle"),
        ("haar", "3 1 4 3", "7 1 4 3", "tilted rectangle"),
        ("haar", "3 1 4 3", "3 2 4 3", "tilted rectangle"),
        ("lbp", "1 2 3 2", "2 2 3 2", "LBP grid"),
        ("lbp", "1 2 3 2", "1 3 3 2", "LBP grid"),
        ("lbp", "7 7<", f"7 {2**32}<", "32 bits"),
        ("haar", "1 0 0 0.25", "1 0 2 0.25", "there is no feature 2"),
        ("haar", "1 0 0 0.25", "1 0 -1 0.25", "no feature -1"),
        ("haar", "1 0 0 0.25", "2 0 0 0.25", "no node 2"),
        ("haar", "1 0 0 0.25", "1 -3 0 0.25", "no leaf 3"),
        ("haar", "-1 -2 1 0.5", "1 -2 1 0.5", "cycle"),
        ("old", "<left_val>.75</left_val>", "<left_node>0</left_node>", "cycle"),
        ("old", "1 2 6 4", "1 2 60 4", "outside"),
        ("haar", " 0.25", "", "7 values"),
        ("haar", "0.25", "nan", "finite"),
        ("haar", "0.75 ", "1e39 ", "finite"),
        ("haar", "0.25", "0,25", "0,25"),
        ("haar", "<_>1 2 6 4 -1.0</_>", "<_>1 2 6 4 -1.0</_>" * 3, "4 rectangles"),
        ("haar", "<width>10", "<width>100000", "window"),
        ("haar", "<height>8</height>", "", "<height> is missing"),
        ("haar", "HAAR", "HOG", "HOG"),
        ("haar", "stages>", "others>", "no stages"),
        ("haar", "</stages>", f"{EMPTY_STAGE}</stages>", "stage 1: it has no trees"),
        ("haar", "weakClassifiers>", "others>", "<weakClassifiers> is missing"),
        ("haar", "<weakClassifiers>", "<weakClassifiers/><weakClassifiers>", "repeated"),
        ("haar", "1 2 6 4", "1 2.5 6 4", "2.5 stands where a small whole number"),
        ("haar", "1 2 6 4", "1 2 6", "4 values, not 5"),
        ("old", "<left_node>1", "<left_node>-1", "no node -1"),
        ("haar", "opencv_storage", "annotation", "no <opencv_storage>"),
        ("haar", "?>", '?><!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]>', "DOCTYPE"),
        ("haar", "?>", ' encoding="unheard-of"?>', "damaged"),
    ],
)
def test_a_damaged_file_is_refused_by_name(file, before, after, cause):
    assert before.encode() in FILES[file]
    with pytest.raises(ModelError, match=f"^bad.xml .*({cause})"):
        read_cascade(FILES[file].replace(before.encode(), after.encode()), "bad.xml")


@pytest.mark.parametrize("file", FILES)
def test_a_file_cut_anywhere_is_refused(file):
    for length in range(0, len(FILES[file]) - 1, 7):
        with pytest.raises(ModelError):
            read_cascade(FILES[file][:length], "cut.xml")


def test_the_limits_of_size_and_depth():
    with pytest.raises(ModelError, match="larger than 32 MB"):
        read_cascade(FILES["haar"] + b" " * reader.MAX_BYTES, "big.xml")
    with pytest.raises(ModelError, match="tags"):
        read_cascade(b"<opencv_storage>" + b"<a>" * reader.MAX_TAGS, "nested.xml")
    with pytest.raises(ModelError, match="nodes"):
        read_cascade(FILES["haar"].replace(b"0.75 ", b"1 " * (reader.MAX_NODES + 1)), "many.xml")
    tree = 0.0
    for depth in range(reader.MAX_DEPTH + 1):
        tree = Node(EDGE, tree, float(depth))
    with pytest.raises(ModelError, match="deep"):
        read_cascade(to_xml(ClassicCascade((10, 8), [ClassicStage(0.0, [tree])])), "deep.xml")
