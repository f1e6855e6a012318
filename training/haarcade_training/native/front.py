"""The first round: the trees that run on every window."""

from collections.abc import Callable

import numpy as np

from haarcade.errors import HaarcadeError
from haarcade.native.kernels.scan import SURVIVORS, TREES_A_CHECK
from haarcade.native.model import Cascade, Forest, Stage
from haarcade_training.native.builder import Builder
from haarcade_training.native.calibration import open_presets
from haarcade_training.native.features import blank_forest
from haarcade_training.native.forests import History


def build_front(
    builder: Builder, calibrate: Callable[[Cascade], Cascade]
) -> tuple[Cascade, History]:
    """The front grows in steps, each against the windows that the trees before let through."""
    plan, recipe, objects = builder.plan.front, builder.recipe, builder.objects
    rows = np.sort(np.resize(builder.random.permutation(len(objects.boxes)), plan.recipe.positives))
    poses = objects.jittered_poses(rows, builder.plan.aspect, recipe.front_jitter, builder.random)
    cascade, forest = _front_only(builder, blank_forest(TREES_A_CHECK)), None
    history = History([], [])
    for share in recipe.front_steps:
        task = builder.examples(cascade, plan, poses, SURVIVORS)
        if task.targets.all():
            if forest:
                break
            raise HaarcadeError(
                "no background was found outside the boxes; add images without the object"
            )
        wanted = -(-round(share * plan.recipe.trees) // TREES_A_CHECK) * TREES_A_CHECK
        grower = builder.grower(plan, recipe.front_growth)
        forest, latest = grower.classifier(task, wanted, builder.variant, forest)
        history = history.followed_by(latest)
        del task
        cascade = calibrate(_front_only(builder, forest))
    return cascade, history


def _front_only(builder: Builder, forest: Forest) -> Cascade:
    plan, recipe = builder.plan, builder.recipe
    front = Stage(plan.front.window, (forest,))
    return Cascade(
        plan.aspect,
        front,
        (),
        open_presets(front, (), recipe, len(plan.band_heights) + 1),
        plan.band_heights,
        recipe.carry,
        recipe.least_turn,
        recipe.merging,
        recipe.scoring,
        plan.class_names[:1],
        plan.size_range,
    )
