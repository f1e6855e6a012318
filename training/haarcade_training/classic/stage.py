"""One stage: boost until a threshold keeps enough objects and rejects enough background."""

from collections.abc import Callable

import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.opencv.model import ClassicStage, Node
from haarcade_training.boosting import AdaBoost, Tree
from haarcade_training.classic.features import HaarFeatures
from haarcade_training.classic.responses import Ranges, feature_codes, stage_sums


def train_stage(
    booster: AdaBoost,
    features: HaarFeatures,
    positives: Pixels,
    negatives: Pixels,
    targets: tuple[float, float],
    threads: int,
    tick: Callable[[], None],
) -> ClassicStage:
    """`targets` holds the least hit rate and the greatest false-alarm rate."""
    hit_rate, false_alarm_rate = targets
    count = len(positives)
    windows = np.concatenate([positives, negatives])
    codes, ranges = feature_codes(features, windows, threads)
    lost = min(int((1 - hit_rate) * count + 1e-9), count - 1)

    def threshold_for(sums: Array) -> float:
        lowest = float(np.partition(sums[:count], lost)[lost])
        # Down to the next negative, a lower threshold is free. Half of that gap is the margin.
        rejected = sums[count:][sums[count:] < lowest]
        return float(lowest + rejected.max()) / 2 if len(rejected) else lowest

    for sums in booster.staged_fit(codes, np.arange(len(windows)) < count):
        tick()
        if np.mean(sums[count:] >= threshold_for(sums)) <= false_alarm_rate:
            break
    # A stage needs a tree, even where discrete boosting found none that beats chance.
    trees = [_as_nodes(tree, features, ranges) for tree in booster.trees_]
    trees = trees or [Node(features.split(0, 0), 0.0, 0.0)]
    return ClassicStage(threshold_for(stage_sums(trees, windows)), trees)


def _as_nodes(tree: Tree, features: HaarFeatures, ranges: Ranges) -> Node:
    splits = [
        features.split(feature, ranges.value_above(feature, int(code)))
        for feature, code in zip(tree.features, tree.thresholds, strict=True)
    ]

    def child(level: int, leaf: int) -> Node | float:
        return float(tree.leaves[leaf]) if level == len(splits) else node(level, leaf)

    def node(level: int, leaf: int) -> Node:
        return Node(splits[level], child(level + 1, leaf), child(level + 1, leaf | 1 << level))

    return node(0, 0)
