"""The shape of a cascade and the work spent on it, both chosen from the data."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haarcade.detections import UNNAMED
from haarcade.detector import DEFAULT_MIN_SIZE
from haarcade.errors import HaarcadeError
from haarcade.native.kernels.patches import patch_size
from haarcade.native.kernels.tile import MAX_FRONT_CELLS
from haarcade.native.kernels.window import Window
from haarcade.native.model import MAX_CELLS, MAX_CLASSES
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.recipe import Augmentation, StageRecipe
from haarcade_training.native.scenes import has_colour
from haarcade_training.native.settings import NativeSettings

_WIDEST = 8.0
_LARGEST_DETAIL = 80
_LEAST_STRETCH = 0.06
_VARIANCE_FLOOR, _BRIGHTNESS_FLOOR = 64, 32
"""Two and eight grey levels, in a cell's units."""
_LEAST_TREES, _LEAST_SAMPLES = 64, 2000


class StagePlan(NamedTuple):
    window: Window
    recipe: StageRecipe
    """With its counts scaled to the set."""


class Plan(NamedTuple):
    aspect: float
    augmentation: Augmentation
    share: float
    """Of the recipe's trees and samples."""
    colour: bool
    class_names: tuple[str, ...]
    size_range: tuple[float, float] | None
    band_heights: tuple[float, ...]
    photo_scale: float
    """Photos are shrunk by this as they are read, where even their smallest objects are large."""
    min_size: float
    """The least height that is searched in the shrunk photos."""
    sides: tuple[float, float]
    least_overlap: float
    """Of a window that teaches anything about its object, as a share of the best window's."""
    front: StagePlan
    stages: list[StagePlan]
    classes: StagePlan
    outline: StagePlan
    close_up: StagePlan


def make_plan(photos: Sequence[Photo], settings: NativeSettings) -> Plan:
    recipe, window, effort = settings.recipe, settings.window, settings.effort
    counts = [photo.object_count for photo in photos]
    boxes = np.concatenate([photo.boxes[~photo.ignored] for photo in photos]).astype(float)
    sizes = np.repeat([photo.size for photo in photos], counts, axis=0)
    aspect = window[0] / window[1] if window else float(np.median(boxes[:, 2] / boxes[:, 3]))
    aspect = min(max(aspect, 1 / _WIDEST), _WIDEST)
    # Where most photos end close to the object, as crops do, a window must not look further.
    room = np.hstack([boxes[:, :2], sizes - boxes[:, :2] - boxes[:, 2:]]).mean(axis=1)
    context = max(float(np.quantile(room / np.sqrt(boxes[:, 2] * boxes[:, 3]), 0.75)), 0)
    share = effort * max(min(len(boxes) / recipe.full_set, 1) ** 0.4, recipe.least_share)
    finest = max(stage.side for stage in recipe.stages)
    zoom = min(math.sqrt(window[0] * window[1]), _LARGEST_DETAIL) / finest if window else 1

    def planned(stage: StageRecipe, zoom: float, most_cells: int = MAX_CELLS) -> StagePlan:
        shape = _window(aspect, stage.side * zoom, min(stage.margin, context), most_cells)
        if stage.stretched:
            shape = shape._replace(object_width=round(shape.object_height * aspect))
        samples = 2 * patch_size(shape) * (stage.positives + stage.negatives)
        sample_share = min(share, recipe.patch_bytes / samples)
        return StagePlan(
            shape,
            replace(
                stage,
                trees=_scaled(stage.trees, min(share, 4), _LEAST_TREES),
                move_trees=_scaled(stage.move_trees, min(share, 4) ** 0.5, _LEAST_TREES),
                positives=_scaled(stage.positives, sample_share, _LEAST_SAMPLES),
                negatives=_scaled(stage.negatives, sample_share, _LEAST_SAMPLES),
            ),
        )

    front = planned(recipe.front, 1, MAX_FRONT_CELLS)
    front = front._replace(recipe=replace(front.recipe, trees=recipe.front.trees))
    stages = [planned(stage, zoom if row else 1) for row, stage in enumerate(recipe.stages)]
    close_up, cells = planned(recipe.close_up, zoom), recipe.close_up_cells
    close_up = close_up._replace(window=close_up.window._replace(columns=cells, rows=cells))

    sides = recipe.sides[0] * max(zoom, 1), recipe.sides[1] * max(zoom, 1)
    photo_scale, min_size = 1.0, recipe.searched_side * max(zoom, 1) / aspect**0.5
    size_range = None
    in_scenes = np.repeat([photo.has_background for photo in photos], counts)
    if recipe.size_slack and in_scenes.mean() > 0.5:
        low, high = np.quantile(boxes[in_scenes, 3], (0.02, 0.98))
        low, high = float(low) / recipe.size_slack[0], float(high) * recipe.size_slack[1]
        size_range = max(low, 8.0), max(high, 8.0)
        photo_scale = min(finest * zoom / aspect**0.5 / size_range[0], 1)
        min_size = size_range[0] * photo_scale
        sides = min(min_size * aspect**0.5, sides[1]), sides[1]
    # Objects that all have one shape will have it in new photos too.
    stretch = max(float(np.log(boxes[:, 2] / boxes[:, 3]).std()) / 2, _LEAST_STRETCH)
    stretch = min(stretch, recipe.augmentation.stretch_spread)
    smallest = size_range[0] if size_range else DEFAULT_MIN_SIZE
    return Plan(
        aspect,
        replace(recipe.augmentation, stretch_spread=stretch),
        share,
        has_colour(photos) if settings.colour is None else settings.colour,
        _class_names(photos),
        size_range,
        tuple(float(smallest * size) for size in recipe.band_sizes),
        photo_scale,
        min_size,
        sides,
        recipe.crop_overlap if context < recipe.crop_context else 0,
        front,
        stages,
        planned(recipe.classes, zoom),
        planned(recipe.outline, zoom),
        close_up,
    )


def labels_of(photo: Photo) -> list[str]:
    """The class of each box."""
    names = [""] * len(photo.boxes) if photo.labels is None else photo.labels.tolist()
    return [name or UNNAMED for name in names]


def class_sizes(photos: Sequence[Photo]) -> Counter[str]:
    return Counter(
        name
        for photo in photos
        for name, ignored in zip(labels_of(photo), photo.ignored, strict=True)
        if not ignored
    )


def _class_names(photos: Sequence[Photo]) -> tuple[str, ...]:
    counts = class_sizes(photos)
    if len(counts) > MAX_CLASSES:
        raise HaarcadeError(
            f"the labels have {len(counts):,} classes, and a model may have {MAX_CLASSES}; "
            "choose or pool some with --label"
        )
    return tuple(sorted(counts))


def _scaled(count: int, share: float, least: int) -> int:
    return max(round(count * share), least) if count else 0


def _window(aspect: float, side: float, margin: float, most_cells: int) -> Window:
    """Contrast and brightness come from the object alone, so that its surround cannot set them."""
    width, height = side * math.sqrt(aspect), side / math.sqrt(aspect)
    shrink = min(2 * most_cells / (max(width, height) + 2 * margin * side), 1)
    width, height, border = width * shrink, height * shrink, margin * side * shrink
    columns, rows = (max(round(length / 2 + border), 3) for length in (width, height))
    inset_x = min(round((columns - 0.45 * width) / 2), (columns - 2) // 2)
    inset_y = min(round((rows - 0.45 * height) / 2), (rows - 2) // 2)
    insets = max(inset_x, 0), max(inset_y, 0)
    return Window(columns, rows, max(round(height), 4), *insets, _VARIANCE_FLOOR, _BRIGHTNESS_FLOOR)
