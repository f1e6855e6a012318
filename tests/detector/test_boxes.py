import numpy as np
import pytest

from haarcade.boxes import iou, suppress


@pytest.mark.parametrize("count", [0, 1, 40, 700])
@pytest.mark.parametrize("grouped", [False, True])
def test_suppression_matches_the_reference(count, grouped):
    random = np.random.default_rng(count)
    boxes = np.hstack([random.uniform(0, 100, (count, 2)), random.uniform(10, 40, (count, 2))])
    groups = random.integers(3, size=count) if grouped else np.arange(count)
    overlaps, kept = iou(boxes, boxes), []
    for row in range(count):
        if not any(overlaps[row, other] > 0.3 and groups[row] != groups[other] for other in kept):
            kept.append(row)
    assert suppress(boxes, iou, 0.3, groups if grouped else None).tolist() == kept
