"""The data and the recipe of the bundled `face` model."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from haarcade.native.kernels.scoring import Scoring
from haarcade_training.datasets import read_backgrounds, read_set, split
from haarcade_training.native.recipe import Augmentation, Growth, Recipe, StageRecipe, Tradeoff

SPLIT_SEED = 0
WEIGHTS = {
    **dict.fromkeys(("wider-faces", "wider-scenes"), 1.6),
    **dict.fromkeys(("caltech", "mtfl", "cfp-profile"), 0.6),
    "fairface": 0.85,
}
"""By folder. Candid photos have more left to teach than portraits."""
_Late = partial(StageRecipe, in_halves=True)
RECIPE = Recipe(
    front=StageRecipe(11, 0.38, 128, positives=400_000, negatives=900_000),
    stages=(
        StageRecipe(15, 0.35, 640, 704, 1800, 700_000, 1_500_000, 0.5, 0.38, 0.6, 500),
        StageRecipe(22, 0.38, 2304, 1088, 3800, 750_000, 1_400_000, 2, 0.48, 0.65, 100),
        _Late(30, 0.33, 5760, 1088, 6500, 650_000, 1_000_000, 3, 0.55, 0.7, 40),
        _Late(25, 0.55, 5760, 768, 6500, 600_000, 750_000, 3, 0.58, 0.75, 22, 0.33),
        _Late(36, 0.22, 7360, 320, 7500, 600_000, 550_000, 3, 0.6, 0.8, 14, 0.38),
        _Late(29, 0.42, 8960, 576, 8000, 600_000, 550_000, 3, 0.62, None, 20, 0.42),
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
        sharpened=0.15,
        dim=0.07,
        hazy=0.07,
        overexposed=0.03,
        noisy=0.08,
        strong_tint=0.12,
        greyed=0.3,
        swapped=0.08,
    ),
    objects=170_000,
    side_view=(0.9, 2.2),
    sides=(17, 44),
    scans_per_positive=1,
    background_scales=(0.75, 1.7),
    mined_pixels=7e9,
    presets=(
        Tradeoff(4, (2, 2, 2), (0.23, 0.37, 0.7)),
        Tradeoff(6, (2, 2, 2), (0.43, 1, 2)),
        Tradeoff(6, (2, 2, 3), (1.2, 2.5, 4), late_leniency=2.5),
    ),
    learned_band=1,
    # Many of these faces are too hard to be worth the time, so the budgets rule.
    front_loss=0.3,
    stage_loss=0.1,
    merging=Recipe.merging._replace(supporting=0.4),
    least_rivalry=15,
    scoring=Scoring(0.8, 30.0, 0.5, 3.0),
    size_slack=None,
    patch_bytes=4.8e9,
    cache_bytes=1.3e9,
)


def face_photos(data):
    """The training photos and the held-out ones."""
    faces = [
        replace(
            photo,
            labels=np.full(len(photo.boxes), "face"),
            weight=WEIGHTS.get(Path(photo.path).parent.name, 1),
        )
        for photo in read_set(data / "faces")
    ]
    return split(faces + read_backgrounds(data / "backgrounds"), SPLIT_SEED)
