"""The last round: regressors that settle the box and place the points."""

from dataclasses import replace

import numpy as np

from haarcade.arrays import Array
from haarcade.native.landmarks import Outliner, centred_on
from haarcade.native.model import Cascade, Landmarker, Stage
from haarcade_training.native.builder import Builder
from haarcade_training.native.plan import StagePlan

BAGS = 2
_ROUGH_WEIGHT = 0.06
"""How often an object with model-labelled points is drawn, beside one labelled by people."""
_CLOSE_UP_JITTER = 0.01


def build_landmarker(
    builder: Builder, cascade: Cascade, plans: tuple[StagePlan, StagePlan], mirror_order: Array
) -> Landmarker:
    objects, (whole, close) = builder.training.objects, plans
    marked = np.isfinite(objects.points).all(axis=(1, 2))
    miner = builder.miner(cascade, builder.training)
    # The outline must cope with every pose, so it leans less on the exact labels.
    poses = miner.positives(whole.positives, marked * _ROUGH_WEIGHT ** (objects.rough / 2))
    patches = builder.patches(objects, whole.window, poses)
    move = builder.move(whole, patches, poses, 0.1, 0.1)
    targets = objects.seen_points(poses, mirror_order).reshape(len(poses), -1)
    forester = replace(builder.forester(whole.window, 0.2, 0.3), shrinkage=0.2)
    points = forester.regressor(patches, targets, np.ones(targets.shape[1]), whole.point_trees)
    outline = Stage(whole.window, move=move, points=points)
    del patches

    poses = miner.positives(close.positives, marked * _ROUGH_WEIGHT**objects.rough)
    places = Outliner(outline)(objects.octaves, poses, builder.threads)
    places += builder.random.normal(0, _CLOSE_UP_JITTER, places.shape) * poses[:, None, 3:4]
    close_ups, share = [], 0.5 / len(mirror_order)
    for number in range(len(mirror_order)):
        near = centred_on(poses, places[:, number])
        patches = builder.patches(objects, close.window, near)
        targets = objects.seen_points(near, mirror_order)[:, number]
        forester = replace(
            builder.forester(close.window, 0.5 + number * share, share), shrinkage=0.2
        )
        points = forester.regressor(patches, targets, np.ones(2), close.point_trees, BAGS)
        close_ups.append(Stage(close.window, points=points))
    return Landmarker(outline, tuple(close_ups), mirror_order)
