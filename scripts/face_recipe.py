"""The data and the recipe of the bundled `face` model."""

from dataclasses import replace
from functools import partial

import numpy as np

from haarcade.native.kernels.scoring import Scoring
from haarcade_training.datasets import read_backgrounds, read_set, split
from haarcade_training.native.recipe import Augmentation, Growth, Recipe, StageRecipe, Tradeoff

SPLIT_SEED = 0
_Late = partial(StageRecipe, in_halves=True)
RECIPE = Recipe(
    front=StageRecipe(11, 0.38, 128, positives=400_000, negatives=900_000),
    stages=(
        StageRecipe(15, 0.35, 640, 192, 1600, 600_000, 1_500_000, 0.5, 0.38, 0.6, 500),
        StageRecipe(22, 0.38, 2304, 384, 3600, 800_000, 1_400_000, 2, 0.48, 0.65, 100),
        _Late(30, 0.33, 6080, 512, 6500, 800_000, 1_100_000, 3, 0.55, 0.7, 40),
        _Late(25, 0.55, 6080, 512, 6500, 750_000, 800_000, 3, 0.58, 0.75, 22, 0.33),
        _Late(36, 0.22, 8000, 192, 8000, 700_000, 500_000, 3, 0.6, 0.8, 14, 0.38),
        _Late(29, 0.42, 9280, 576, 8000, 700_000, 500_000, 3, 0.62, None, 20, 0.42),
    ),
    outline=replace(Recipe.outline, trees=448, move_trees=128, positives=500_000),
    close_up=replace(Recipe.close_up, trees=320, positives=400_000),
    front_growth=replace(Recipe.front_growth, samples=200_000),
    growth=Growth(group=160, samples=100_000, features=8192, screened=1024),
    regressor_growth=replace(Recipe.regressor_growth, samples=70_000),
    move_importance=(1, 1, 0.55, 0.9, 0.45, 0.06),
    move_reach=2.5,
    augmentation=Augmentation(
        stretch_spread=0.06,
        cut_off=0.1,
        tight=0.03,
        hidden=0.05,
        blurred=0.1,
        dim=0.07,
        hazy=0.07,
        overexposed=0.03,
        noisy=0.08,
        strong_tint=0.12,
        greyed=0.24,
        swapped=0.08,
    ),
    objects=170_000,
    sides=(17, 44),
    scans_per_positive=1,
    background_scales=(0.75, 1.7),
    mined_pixels=4e9,
    presets=(
        Tradeoff(4, (2, 2, 2), (0.25, 0.4, 0.8)),
        Tradeoff(6, (2, 2, 2), (0.43, 1.2, 2.6)),
        Tradeoff(6, (3, 4, 4), (2.3, 4.5, 9)),
    ),
    # Many of these faces are too hard to be worth the time, so the budgets rule.
    front_loss=0.3,
    stage_loss=0.1,
    least_rivalry=15,
    scoring=Scoring(0.8, 30.0, 0.5, 3.0),
    size_slack=None,
    patch_bytes=5.2e9,
    cache_bytes=1.3e9,
)


def face_photos(data):
    """The training photos and the held-out ones."""
    faces = [replace(p, labels=np.full(len(p.boxes), "face")) for p in read_set(data / "faces")]
    return split(faces + read_backgrounds(data / "backgrounds"), SPLIT_SEED)
