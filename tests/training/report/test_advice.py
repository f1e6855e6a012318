from dataclasses import replace

import numpy as np
import pytest

from haarcade import Detections
from haarcade_training.datasets import Photo
from haarcade_training.evaluation.scoring import score
from haarcade_training.report import figures, pictures
from haarcade_training.report.advice import advise, advise_on_training


def evaluation(hits, missed=0, false_alarms=(), true=None, given=None, name="m", **photo):
    """Objects in a row. `hits` and `false_alarms` hold scores."""
    count, scores = len(hits) + missed, np.float32([*hits, *false_alarms])
    boxes = np.float32([[30 * at, 0, 20, 20] for at in range(count + len(false_alarms))])
    grey = np.zeros((20, 30 * len(boxes)), np.uint8)
    scene = Photo(
        "p", lambda: grey, grey.shape[::-1], boxes[:count], np.zeros(count, bool), **photo
    )
    found = Detections(np.r_[boxes[: len(hits)], boxes[count:]], scores)
    if true:
        scene, found = replace(scene, labels=np.array(true)), replace(found, labels=np.array(given))
    return score(name, 0.5, [(scene, found)])


def test_a_good_model_gets_no_warning_and_shows_no_misses():
    good = evaluation([0.99] * 60, false_alarms=[0.1])
    advice = advise(good)
    assert advice.verdict.startswith("Very good") and "60 of 60 objects (100%)" in advice.verdict
    assert advice.threshold.startswith("Keep") and advice.warnings == advice.remedies == []
    assert pictures.worst_misses(good) == pictures.worst_false_alarms(good) == []


def test_a_poor_threshold_is_mended_and_poor_recall_is_said():
    poor = evaluation([0.9] * 20 + [0.3] * 30, missed=10, false_alarms=[0.1])
    text = advise(poor).text()
    assert text.startswith("Poor") and "Pass --threshold 0.2 to" in text and "50 of 60" in text
    assert "misses 67% of the objects, and 17% at any threshold" in text
    assert "label more photos" in text and "false alarms, first" not in text
    scores = [each.score for each in pictures.worst_misses(poor)]
    assert scores == pytest.approx([-np.inf] * 10 + [0.3] * 6)


def test_false_alarms_ask_for_backgrounds():
    assert "--false-alarms" in advise(evaluation([0.8] * 60, false_alarms=[0.9] * 20)).text()


def test_figures_that_flatter_are_called_so():
    perfect = evaluation([0.9] * 60)
    assert "flatter" not in advise_on_training(perfect, perfect).text()
    assert (
        "0.80 on the test images" in advise_on_training(perfect, evaluation([0.9] * 40, 20)).text()
    )
    crops = evaluation([0.9] * 60, has_background=False)
    assert "crops or made samples" in advise_on_training(crops, None).text()
    # Wilson's lower limit for 10 of 10 is 10 / (10 + 1.96²).
    assert "from 72% to 100%" in advise(evaluation([0.9] * 10)).text()


def test_objects_outside_the_search_are_named():
    some = evaluation([0.9] * 60, missed=3)
    assert "3 smaller objects" in advise(replace(some, searched_heights=(24, 99))).text()
    assert "--max-size" in advise(replace(some, searched_heights=(8, 16))).text()


def test_classes_and_their_confusions():
    mixed = evaluation([0.9] * 3, true=["cat", "cat", "dog"], given=["cat", "fox", "dog"])
    assert "weakest classes: cat." in advise(mixed).text()
    assert "It takes cat for fox (1)" in advise(mixed).text()
    assert figures.class_rows(mixed)[1] == ["cat", "2", "0.500", "0.500", "0", "fox (1)"]
    assert [each.label for each in pictures.worst_misses(mixed)] == ["cat"]
    assert [each.label for each in pictures.worst_false_alarms(mixed)] == ["fox"]


def test_curves_that_coincide_are_marked_in_the_terminal():
    twins = [evaluation([0.9], name=name) for name in "ab"]
    assert "|=====" in figures.describe("set", twins, ())
