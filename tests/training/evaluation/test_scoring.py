import csv
import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from haarcade import Detections
from haarcade.boxes import iou
from haarcade_training.datasets import Photo, read_set
from haarcade_training.evaluation import matching
from haarcade_training.evaluation.false_alarms import save_false_alarms
from haarcade_training.evaluation.matching import (
    FALSE_ALARM,
    HIT,
    IGNORED,
    ellipse_overlaps,
    match,
)
from haarcade_training.evaluation.scoring import score


def photo(*boxes, ignored=(), pixels=None):
    mask = np.isin(range(len(boxes)), ignored)
    return Photo("p", lambda: pixels, (400, 100), np.float32(boxes).reshape(-1, 4), mask)


def found(*rows):
    table = np.float32(rows).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])


def test_each_object_goes_to_its_best_detection():
    scene = photo([0, 0, 20, 20], [100, 0, 20, 20], [200, 0, 20, 20], ignored=[2])
    some = found(
        [0, 0, 20, 20, 0.5], [2, 0, 20, 20, 0.9], [100, 0, 20, 10, 0.9], [210, 0, 20, 20, 0.9]
    )
    outcomes, objects = match(some.boxes, some.scores, scene)
    assert outcomes.tolist() == [FALSE_ALARM, HIT, FALSE_ALARM, IGNORED]
    assert objects.tolist() == [-1, 0, -1, -1]


@pytest.mark.parametrize("seed", range(20))
def test_ellipse_overlaps_against_counting_pixels(seed):
    random = np.random.default_rng(seed)
    major, minor, angle, x, y = ellipse = random.uniform([5, 5, -3, 0, 0], [40, 40, 3, 80, 60])
    boxes = random.uniform([-20, -20, 5, 5], [70, 50, 60, 60], (30, 4))
    rows, columns = np.mgrid[:60, :80]
    turned = ((columns - x) + 1j * (rows - y)) * np.exp(-1j * angle)
    oval = np.hypot(turned.real / major, turned.imag / minor) <= 1
    expected = []
    for left, top, width, height in boxes:
        box = (round(left) <= columns) & (columns < round(left + width))
        box &= (round(top) <= rows) & (rows < round(top + height))
        expected.append((box & oval).sum() / (box | oval).sum())
    np.testing.assert_allclose(ellipse_overlaps(boxes, ellipse, (80, 60)), expected)


def test_figures_worked_by_hand():
    scene = photo(*([x, 0, 20, 20] for x in (0, 50, 100, 150)))
    rows = [(0, 0.9), (300, 0.8), (50, 0.8), (330, 0.6), (100, 0.5), (360, 0.2), (380, 0.1)]
    result = score("m", 0.7, [(scene, found(*([x, 0, 20, 20, s] for x, s in rows)))])
    assert [result.recall_at(count) for count in range(4)] == [0.25, 0.5, 0.75, 0.75]
    assert result.at_threshold(0.7) == (0.5, 1)
    assert result.average_precision == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)
    assert result.suggested_threshold == 0.35
    assert [case.box[0] for case in result.weakest_objects()] == [150, 100, 50, 0]
    assert [case.box[0] for case in result.strongest_false_alarms()] == [300, 330, 360, 380]


def match_all_pairs(boxes, scores, scene):
    overlaps = iou(boxes, scene.boxes)
    for column in np.flatnonzero(np.isfinite(scene.ellipses[:, 0])):
        overlaps[:, column] = ellipse_overlaps(boxes, scene.ellipses[column], scene.size)
    outcomes = np.where((overlaps[:, scene.ignored] > 0.2).any(axis=1), IGNORED, FALSE_ALARM)
    objects, free = np.full(len(boxes), -1), ~scene.ignored
    for row in np.argsort(-scores, kind="stable"):
        if (overlaps[row] * free).max() > 0.5:
            outcomes[row], objects[row] = HIT, (overlaps[row] * free).argmax()
            free[objects[row]] = False
    return outcomes.tolist(), objects.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_matching_in_blocks_against_all_pairs(seed, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 300)
    random = np.random.default_rng(seed)
    boxes = random.uniform([0, 0, 8, 8], [380, 80, 40, 40], (120, 4))
    ellipses = np.c_[boxes[:, 2:] / 2, random.uniform(-1, 1, 120), boxes[:, :2] + boxes[:, 2:] / 2]
    ellipses[20:] = np.nan
    scene = replace(photo(*boxes, ignored=range(0, 120, 9)), ellipses=ellipses)
    near = boxes.repeat(3, axis=0) + random.uniform(-4, 4, (360, 4))
    scores = random.random(360).round(1)
    outcomes, objects = match(near, scores, scene)
    assert (outcomes.tolist(), objects.tolist()) == match_all_pairs(near, scores, scene)
    assert set(outcomes) == {HIT, FALSE_ALARM, IGNORED}


@pytest.mark.slow
def test_ten_thousand_objects_in_a_photo_need_little_memory():
    boxes = np.c_[np.indices((100, 100)).reshape(2, -1).T * 30, np.full((10_000, 2), 25)]
    results = [(photo(*boxes), found(*np.c_[np.r_[boxes, boxes], np.repeat([0.9, 0.1], 10_000)]))]
    tracemalloc.start()
    result = score("m", 0.5, results)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.at_threshold(0.5) == (1, 0) and result.at_threshold(0) == (1, 10_000)
    assert peak < 20e6


def classed(true, given, known=()):
    scene = photo(*([50 * at, 0, 20, 20] for at in range(len(true))))
    some = found(*([50 * at, 0, 20, 20, 0.9 - at / 10] for at in range(len(given))))
    some = replace(some, labels=np.array(given), class_names=known)
    return [(replace(scene, labels=np.array(true)), some)]


def test_a_hit_needs_the_right_class():
    result = score("m", 0.5, classed(["cat", "cat", "dog", "dog"], ["Cat", "dog", "dog", "dog"]))
    assert result.at_threshold(0.5) == (0.75, 1)
    cat, dog = result.by_class.values()
    assert (cat.at_threshold(0.5), dog.at_threshold(0.5)) == ((0.5, 0), (1, 1))
    assert result.mean_average_precision == pytest.approx((0.5 + 2 / 3) / 2)
    assert result.confusions(0.5) == {("cat", "dog"): 1} and not result.confusions(0.85)
    assert [case.box[0] for case in cat.weakest_objects()] == [50, 0]


def test_names_count_only_where_the_model_and_the_set_share_some():
    assert score("m", 0.5, classed(["sign"], ["object"])).at_threshold(0.5) == (1, 0)
    results = classed(["cat"], ["dog"], known=("cat", "dog"))
    assert score("m", 0.5, results).at_threshold(0.5) == (0, 1)
    assert score("m", 0.5, results, only_labelled_classes=True).at_threshold(0.5) == (0, 0)


def test_no_threshold_near_zero_is_suggested():
    scene = photo(*([x, 0, 20, 20] for x in (0, 50, 100)))
    results = [(scene, found([0, 0, 20, 20, 0.9], [50, 0, 20, 20, 0.15], [100, 0, 20, 20, 0.002]))]
    result = score("m", 0.5, results)
    assert result.suggested_threshold == 0.1 and result.best_f1 == 1
    assert (result.f1_at(0.5), result.f1_at(0.1)) == pytest.approx((0.5, 0.8))
    assert score("m", 0.12, results).suggested_threshold == 0.12


def test_a_detector_that_finds_nothing():
    result = score("m", 0.5, [(photo([0, 0, 20, 20]), found())])
    assert (result.recall_at(9), result.average_precision, result.suggested_threshold) == (
        0,
        0,
        0.5,
    )


def test_another_way_of_drawing_boxes_is_not_punished():
    results = [(photo([x, 9, 20, 40]), found([x, 29, 20, 18, 1])) for x in range(0, 200, 40)]
    assert score("m", 0.5, results).recall_at(0) == 1


def test_saved_false_alarms_show_no_object(tmp_path):
    pixels = np.zeros((100, 400), np.uint8)
    pixels[30:60, 30:60] = 255
    scene = photo([30, 30, 30, 30], pixels=pixels)
    rows = [30, 30, 30, 30, 0.9], [33, 30, 30, 30, 0.8], [66, 30, 30, 30, 0.8], [300, 9, 9, 9, 0.1]
    save_false_alarms(score("m", 0.5, [(scene, found(*rows))]), tmp_path)
    (saved,) = read_set(tmp_path)
    assert min(saved.size) > 30 and (saved.load() == 255).sum() <= 30 * 30 / 4


@pytest.mark.slow
def test_agreement_with_the_reference_scorer_on_fddb(real_data, tmp_path):
    scorer = real_data.parent / "tools/score.py"
    if not scorer.exists():
        pytest.skip("no reference scorer beside the data")
    random = np.random.default_rng(0)
    results = []
    for each in read_set(real_data / "fddb-1-5"):
        boxes = each.boxes.repeat(2, axis=0)
        boxes += random.normal(0.05, 0.13, boxes.shape) * np.tile(boxes[:, 2:], 2)
        results.append((each, found(*np.c_[boxes, random.random(len(boxes)).round(3)])))
    with (tmp_path / "found.csv").open("w", newline="") as file:
        rows = ([each.name, *box.tolist(), s] for each, some in results for box, s, _ in some)
        csv.writer(file).writerows([["image", "x", "y", "width", "height", "score"], *rows])
    counts = [14, 144, 1000, 10_000]
    command = [sys.executable, scorer, real_data / "fddb-1-5", tmp_path / "found.csv", "--at"]
    printed = subprocess.check_output([*command, *map(str, counts)], text=True)
    ours = score("m", 0.5, results)
    assert re.findall(r"positives: (\S+)", printed) == [f"{ours.recall_at(n):.3f}" for n in counts]
    assert f", {ours.false_alarms[-1]} false positives" in printed
