import csv
import re
import subprocess
import sys

import numpy as np
import pytest

from haarcade import Detections
from haarcade_training.datasets import Photo, read_set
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
