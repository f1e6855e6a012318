"""Which rounds a set needs, and what each of them does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from haarcade.detections import numbered_points
from haarcade.errors import HaarcadeError, UsageError
from haarcade.native.model import Cascade, blend_size
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.augmentation import Augmenter
from haarcade_training.native.builder import NOT_BEGUN, Builder
from haarcade_training.native.calibration import Calibrator, held_out_scenes, with_stages
from haarcade_training.native.forests import History
from haarcade_training.native.front import build_front
from haarcade_training.native.landmarks import build_landmarker
from haarcade_training.native.mining import Backgrounds
from haarcade_training.native.objects import Cutter
from haarcade_training.native.plan import make_plan
from haarcade_training.native.scenes import backgrounds_among, cover_pictures, prepared
from haarcade_training.native.scores import Rates, calibrate_scores
from haarcade_training.native.settings import NativeSettings
from haarcade_training.native.shapes import learn_shape

FRONT, CLASSES, POINTS, FINAL_FIT = "front", "classes", "points", "final fit"
_STAGE = "stage {}"
_HELD_OUT_OBJECTS = 300, 4000
_LEAST_OBJECTS = 1500
_GATHERING = 1000
"""Gathering a round's examples takes about as long as growing so many trees."""


class Curriculum:
    def __init__(
        self,
        settings: NativeSettings,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        threads: int,
    ) -> None:
        self.settings, self.recipe, self.threads = settings, settings.recipe, threads
        if not any(p.has_background for p in training) or not any(p.object_count for p in training):
            raise HaarcadeError("training needs both objects and background images")
        self.plan = plan = make_plan(training, settings)
        budget = self.recipe.cache_bytes
        self.training = prepared(training, plan.photo_scale, plan.colour, budget)
        self.held_out = checking = prepared(held_out, plan.photo_scale, plan.colour, budget / 8)
        backgrounds = backgrounds_among(self.training)
        # With one background or one object there is nothing to hold out, so it serves twice.
        if not any(photo.has_background for photo in checking):
            checking = [*checking, *backgrounds]
        if not any(photo.object_count for photo in checking):
            checking = [*checking, *(photo for photo in self.training if photo.object_count)]
        self.checking = checking

        self.shape = shape = learn_shape(self.training, settings.mirror)
        if (settings.views or 1) > 1 and (shape is None or shape.yaw_axis is None):
            raise UsageError("several views need mirroring, and objects with symmetric points")
        self.augmenter = Augmenter(plan.augmentation, settings.mirror, settings.rotation)
        random = np.random.default_rng([settings.seed, 0])
        covers = cover_pictures(backgrounds, random)
        self.cutter = Cutter(plan, self.augmenter, shape, covers, self.recipe.side_view)
        self.checked_objects = int(np.clip(10_000 * plan.share, *_HELD_OUT_OBJECTS))
        scenes = held_out_scenes(checking, plan, self.augmenter, self.checked_objects, random)
        self.calibrator = Calibrator(self.recipe, scenes, plan.min_size, threads)

    def rounds_after(self, done: Sequence[str]) -> list[str]:
        """The names of the rounds that remain."""
        objects = sum(photo.object_count for photo in self.training)
        last = {
            CLASSES: len(self.plan.class_names) > 1,
            POINTS: self.shape is not None,
            FINAL_FIT: objects < self.recipe.small_set,
        }
        names = [FRONT, *(_STAGE.format(number + 1) for number in range(len(self.plan.stages)))]
        names = names[sum(name not in last for name in done) :]
        names += [name for name, needed in last.items() if needed and name not in done]
        # A run that was stopped under a recipe with more stages has only its calibration left.
        return names or [_STAGE.format(len(done))]

    def work(self, name: str) -> int:
        """About how long a round takes, in trees of a full set."""
        recipe = self.recipe
        parts = {_STAGE.format(number): [each] for number, each in enumerate(recipe.stages, 1)} | {
            CLASSES: [recipe.classes],
            POINTS: [recipe.outline, recipe.close_up],
            FINAL_FIT: list(recipe.stages[-1:]),
        }
        return _GATHERING + sum(each.trees + each.move_trees for each in parts.get(name, []))

    def run(
        self, name: str, number: int, cascade: Cascade | None, announce: Callable[[str], None]
    ) -> tuple[Cascade, History, Rates | None]:
        """Do the round that follows `number` others. Rates that stay the same are None."""
        random = np.random.default_rng([self.settings.seed, 1, number])
        announce("varying the objects")
        photos = [*self.training, *self.held_out] if name == FINAL_FIT else self.training
        # The objects that are hardest to find have the least exact points.
        cutter = replace(self.cutter, evenly=name == POINTS)
        builder, history = self._builder(cutter, photos, random, announce), History([], [])
        if cascade is None:
            cascade, history = build_front(builder, self.front_calibration())
        elif name == CLASSES:
            return self._with_classes(builder, cascade), history, None
        elif name == POINTS:
            return self._with_points(builder, cascade), history, None
        elif name == FINAL_FIT:
            return self._refitted(builder, cascade), history, None
        elif len(cascade.stages) == number - 1 < len(self.plan.stages):
            views = (self.settings.views or 1) if number == len(self.plan.stages) else 1
            plan, begun = self.plan.stages[number - 1], NOT_BEGUN
            if plan.recipe.in_halves:
                begun = builder.first_half(cascade, plan, views)
                del builder  # Its objects make room for the next.
                builder = self._builder(cutter, photos, random, announce)
            stage, history = builder.stage(cascade, plan, views, begun)
            if stage:
                cascade = with_stages(cascade, (*cascade.stages, stage), self.recipe)
        announce("calibrating")
        # The last stage sets every threshold again, so the ones before may be rough.
        rough = replace(self.calibrator, held_out=self.calibrator.held_out[::3])
        calibrator = rough if number < len(self.plan.stages) else self.calibrator
        cascade, rates = calibrate_scores(calibrator, calibrator.stages(cascade))
        return cascade, history, rates

    def front_calibration(self) -> Callable[[Cascade], Cascade]:
        """It has random numbers of its own, so that presets can change and the trees stay."""
        random = np.random.default_rng([self.settings.seed, 2])
        objects = self.cutter.cut(self.checking, self.checked_objects, random, self.threads)
        return partial(self.calibrator.front, objects, self.settings.seed)

    def _builder(
        self,
        cutter: Cutter,
        photos: Sequence[Photo],
        random: np.random.Generator,
        announce: Callable[[str], None],
    ) -> Builder:
        plan, recipe, threads = self.plan, self.recipe, self.threads
        count = max(round(recipe.objects * plan.share), _LEAST_OBJECTS)
        objects = cutter.cut(photos, count, random, threads)
        pixels = recipe.mined_pixels * plan.share**1.3
        backgrounds = Backgrounds(backgrounds_among(photos), self.augmenter, plan.min_size, pixels)
        variant = self.settings.boosting
        return Builder(plan, recipe, objects, backgrounds, variant, random, threads, announce)

    def _with_classes(self, builder: Builder, cascade: Cascade) -> Cascade:
        classifier = builder.classifier(cascade)
        return replace(cascade, classifier=classifier, class_names=self.plan.class_names)

    def _with_points(self, builder: Builder, cascade: Cascade) -> Cascade:
        assert self.shape
        numbered = numbered_points(len(self.shape.mean))
        names = next((photo.point_names for photo in self.training if photo.point_names), numbered)
        landmarker = build_landmarker(builder, cascade, names, self.shape.mirror_order)
        return replace(cascade, landmarker=landmarker)

    def _refitted(self, builder: Builder, cascade: Cascade) -> Cascade:
        """The trees' questions and every threshold stay."""
        stages = list(cascade.stages)
        pairs = list(enumerate(zip(stages, self.plan.stages, strict=False)))
        for number, (stage, plan) in pairs[-self.recipe.final_stages :]:
            stages[number] = builder.refitted(first_stages(cascade, number), stage, plan)
        cascade = replace(cascade, stages=tuple(stages))
        return self._with_classes(builder, cascade) if cascade.classifier else cascade


def first_stages(cascade: Cascade, count: int) -> Cascade:
    """The front and so many stages, with their thresholds but with no meaning to their scores."""
    stages = cascade.stages[:count]
    blend = np.zeros(blend_size(stages), np.float32)
    presets = {
        name: preset._replace(stage_thresholds=preset.stage_thresholds[:count], blend=blend)
        for name, preset in cascade.presets.items()
    }
    return replace(cascade, stages=stages, presets=presets)
