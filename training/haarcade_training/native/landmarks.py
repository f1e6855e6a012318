"""The regressors that settle the box and place the points."""

import numpy as np

from haarcade.arrays import Array
from haarcade.native.kernels.points import settle
from haarcade.native.kernels.window import HEIGHT, X, Y
from haarcade.native.model import Cascade, Landmarker, Stage
from haarcade.native.predictor import Predictor
from haarcade_training.native.builder import Builder
from haarcade_training.native.mining import cut_patches


def build_landmarker(
    builder: Builder, cascade: Cascade, names: tuple[str, ...], mirror_order: Array
) -> Landmarker:
    objects, whole, close = builder.objects, builder.plan.outline, builder.plan.close_up
    threads = builder.threads
    marked = np.isfinite(objects.points).all(axis=(1, 2))
    weights = builder.recipe.rough_point_weight**objects.rough
    # The outline must cope with every pose, so it leans less on the exact labels.
    poses = builder.positives(
        cascade, whole.recipe.positives, np.where(marked, weights, weights.min()) ** 0.5
    )
    patches = cut_patches(objects.octaves, poses, whole.window, threads)
    targets = objects.seen_points(poses, mirror_order).reshape(len(poses), -1)
    points = builder.regressor(whole, patches, targets, np.ones(2 * len(names)), whole.recipe.trees)
    outline = Stage(whole.window, move=builder.move(whole, patches, poses, [points]), points=points)
    del patches

    poses = builder.positives(cascade, close.recipe.positives, marked * weights)
    places = settle(
        poses, Predictor((whole.window, outline.forests))(objects.octaves, poses, threads)
    )
    jitter = builder.random.normal(0, builder.recipe.close_up_jitter, places.shape)
    places += jitter * poses[:, None, [HEIGHT]]
    close_ups = []
    for number in range(len(names)):
        near = poses.copy()
        near[:, [X, Y]] = places[:, number]
        patches = cut_patches(objects.octaves, near, close.window, threads)
        targets = objects.seen_points(near, mirror_order)[:, number]
        points = builder.regressor(close, patches, targets, np.ones(2), close.recipe.trees)
        close_ups.append(Stage(close.window, points=points))
    return Landmarker(names, outline, tuple(close_ups), mirror_order)
