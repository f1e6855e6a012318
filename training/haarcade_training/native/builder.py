"""One round of training: the examples are gathered, and one part of the cascade is made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.native.kernels.merge import ALIKE_ONLY, Merging
from haarcade.native.kernels.scan import PEAKS
from haarcade.native.kernels.stage import LOG_ASPECT, SHIFT_X
from haarcade.native.kernels.window import HEIGHT, WIDTH, Window
from haarcade.native.model import Cascade, Classifier, Forest, Stage
from haarcade_training.native.borders import apply_borders, draw_borders
from haarcade_training.native.forests import ForestGrower, History, predict
from haarcade_training.native.mining import Backgrounds, Miner, cut_patches
from haarcade_training.native.objects import Objects, rows_of
from haarcade_training.native.plan import Plan, StagePlan
from haarcade_training.native.recipe import Growth, Recipe, Refit
from haarcade_training.native.refit import HUBER, LOGISTIC, SOFTMAX, Task, refit

Activity = Literal["searching for false alarms", "growing trees", "fitting the leaves"]
LEAST_NEGATIVES = 200


class Grown(NamedTuple):
    """A classifier for each view, with its leaves as boosting left them."""

    forests: Sequence[Forest]
    history: History
    false_alarms: Array | None = None
    """The patches of the worst. They are scarce, so later trees and the leaves get them too."""


NOT_BEGUN = Grown((), History([], []))


@dataclass(frozen=True)
class Builder:
    plan: Plan
    recipe: Recipe
    objects: Objects
    backgrounds: Backgrounds
    variant: str
    random: np.random.Generator
    threads: int
    announce: Callable[[Activity], None]
    """Called every second or so."""

    def stage(
        self, cascade: Cascade, plan: StagePlan, views: int, begun: Grown
    ) -> tuple[Stage | None, History]:
        """The stage after the cascade's last. None if too few false alarms are left for it."""
        poses, task = self._gather(cascade, plan, begun.false_alarms)
        if not _is_enough(task, LEAST_NEGATIVES if cascade.stages else 1):
            return None, History([], [])
        tasks = self._views(task, poses, views)
        grown, history, _ = self._grow(plan, tasks, begun)
        pairs = zip(grown, tasks, strict=True)
        forests = [self._refit(f, plan.window, view, self.recipe.refit) for f, view in pairs]
        move = self.move(plan, task.patches, poses, forests)
        overlap, softness = plan.recipe.thinning, cascade.merging.softness
        thinning = Merging(overlap, overlap, ALIKE_ONLY, softness) if overlap else None
        return Stage(plan.window, tuple(forests), move, thinning=thinning), history

    def first_half(self, cascade: Cascade, plan: StagePlan, views: int) -> Grown:
        """Of the next stage's classifiers, for another builder to finish on other examples."""
        (poses, task), whole = self._gather(cascade, plan), plan.recipe
        if not _is_enough(task, LEAST_NEGATIVES):
            return NOT_BEGUN
        half = replace(whole, trees=whole.trees // 2, rectangles=whole.rectangles * 2 // 3)
        grown = self._grow(plan._replace(recipe=half), self._views(task, poses, views), NOT_BEGUN)
        false = task.rows[task.rows >= len(poses)]
        scores = predict(task.patches, false, plan.window, grown.forests, self.threads).max(axis=1)
        worst = np.argsort(-scores, kind="stable")[: int(self.recipe.carried_over * len(false))]
        return grown._replace(false_alarms=task.patches[false[worst]])

    def refitted(self, cascade: Cascade, stage: Stage, plan: StagePlan) -> Stage:
        """The stage that follows the cascade's last, with its classifiers' leaves learned again."""
        poses, task = self._gather(cascade, plan._replace(window=stage.window))
        how = replace(self.recipe.refit, kept=1, rate=self.recipe.refit.rate / 2, passes=1)
        if not _is_enough(task, LEAST_NEGATIVES):
            return stage
        pairs = zip(stage.views, self._views(task, poses, len(stage.views)), strict=False)
        return replace(stage, views=tuple(self._refit(f, stage.window, v, how) for f, v in pairs))

    def classifier(self, cascade: Cascade) -> Classifier:
        plan, count = self.plan.classes, len(self.plan.class_names)
        known = (self.objects.classes >= 0).astype(float)
        poses = self.positives(cascade, plan.recipe.positives, known)
        patches = cut_patches(self.objects.octaves, poses, plan.window, self.threads)
        targets = np.eye(count, dtype=np.float32)[self.objects.classes[rows_of(poses)]]
        task = Task(patches, np.arange(len(poses)), targets, SOFTMAX)
        grower = self.grower(plan, self.recipe.regressor_growth)
        forest = grower.regressor(task, plan.recipe.trees, np.ones(count, np.float32))
        return Classifier(
            plan.window, self._refit(forest, plan.window, task, self.recipe.class_refit)
        )

    def move(
        self, plan: StagePlan, patches: Array, poses: Floats, beside: Sequence[Forest] = ()
    ) -> Forest:
        importance = np.array(self.recipe.move_importance)
        targets = self.objects.moves(poses)
        if plan.window.object_width:
            aspects = poses[:, WIDTH] / poses[:, HEIGHT]
            targets[:, SHIFT_X] /= aspects
            targets[:, LOG_ASPECT] -= np.log(aspects)
        trees, reach = plan.recipe.move_trees, self.recipe.move_reach
        return self.regressor(plan, patches, targets, importance, trees, beside, reach)

    def regressor(
        self,
        plan: StagePlan,
        patches: Array,
        targets: Array,
        importance: Array,
        trees: int,
        beside: Sequence[Forest] = (),
        reach: float = 1,
    ) -> Forest:
        """`targets` are NaN where unknown. `importance` puts them in one unit."""
        known = np.ma.masked_invalid(targets)
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0).clip(1e-6)
        standard = ((targets - mean) / spread).astype(np.float32)
        task = Task(patches, np.arange(len(targets)), standard, HUBER, reach=reach)
        grower = self.grower(plan, self.recipe.regressor_growth, beside)
        weights = importance * spread / (importance * spread).max()
        forest = grower.regressor(task, trees, weights.astype(np.float32))
        forest = self._refit(forest, plan.window, task, self.recipe.regressor_refit)
        scale, base = forest.scale * spread, forest.base * spread + mean
        return replace(forest, scale=scale.astype(np.float32), base=base.astype(np.float32))

    def positives(self, cascade: Cascade, count: int, weights: Array | None = None) -> Floats:
        poses = self.miner(cascade).positives(self.objects, count, weights)
        overlaps = self.objects.overlaps(poses)
        return np.asarray(poses[overlaps >= self.plan.least_overlap * overlaps.max(initial=0)])

    def miner(self, cascade: Cascade) -> Miner:
        return Miner(cascade, self.recipe, self.random, self.threads)

    def grower(
        self, plan: StagePlan, growth: Growth, beside: Sequence[Forest] = ()
    ) -> ForestGrower:
        growth = replace(growth, samples=round(growth.samples * min(self.plan.share, 1) ** 0.6))
        if not self.plan.colour:
            growth = replace(growth, colour_share=0)
        tick, rectangles = partial(self.announce, "growing trees"), plan.recipe.rectangles
        return ForestGrower(
            plan.window, growth, rectangles, self.random, self.threads, tick, beside
        )

    def examples(
        self,
        cascade: Cascade,
        plan: StagePlan,
        poses: Floats,
        wanted: int = PEAKS,
        earlier: Array | None = None,
    ) -> Task:
        """The objects at `poses`, the false alarms that the cascade passes, and `earlier` ones."""
        window, objects, count = plan.window, self.objects, len(poses)
        patches = cut_patches(objects.octaves, poses, window, self.threads, plan.recipe.negatives)
        tick = partial(self.announce, "searching for false alarms")
        earlier = patches[:0] if earlier is None else earlier
        negatives = patches[count : len(patches) - len(earlier)]
        found = self.miner(cascade).negatives(self.backgrounds, plan, negatives, wanted, tick)
        if count and found:
            like = poses[np.r_[:count, self.random.integers(count, size=found)]]
            borders = draw_borders(objects.extents(like), like, window, self.random)
            apply_borders(patches, borders, negatives[:found], window, self.threads)
        end = count + found + len(earlier)
        patches[count + found : end] = earlier
        placed = np.flatnonzero(objects.overlaps(poses) >= plan.recipe.least_overlap)
        rows = np.r_[placed, count:end]
        targets = (rows < count).astype(np.float32)[:, None]
        return Task(patches, rows, targets, LOGISTIC, math.exp(plan.recipe.strictness))

    def _gather(
        self, cascade: Cascade, plan: StagePlan, earlier: Array | None = None
    ) -> tuple[Floats, Task]:
        poses = self.positives(cascade, plan.recipe.positives)
        return poses, self.examples(cascade, plan, poses, earlier=earlier)

    def _grow(self, plan: StagePlan, views: Sequence[Task], begun: Grown) -> Grown:
        forests, history = list[Forest](), History([], [])
        for view, start in zip_longest(views, begun.forests):
            grower = self.grower(plan, self.recipe.growth, forests)
            forest, history = grower.classifier(view, plan.recipe.trees, self.variant, start)
            forests.append(forest)
        return Grown(forests, begun.history.followed_by(history))

    def _refit(self, forest: Forest, window: Window, task: Task, how: Refit) -> Forest:
        self.announce("fitting the leaves")
        return refit(forest, window, task, how, self.random, self.threads)

    def _views(self, task: Task, poses: Floats, views: int) -> list[Task]:
        """Overlapping ranges of yaw that hold equally many objects, each with every negative."""
        yaw = np.abs(self.objects.yaw[rows_of(poses[task.rows[task.rows < len(poses)]])])
        if views == 1 or np.isnan(yaw).all():
            return [task] * views
        overlap = self.recipe.view_overlap
        shares = np.arange(views)[:, None] / views + [-overlap, 1 / views + overlap]
        tasks, kept = [], np.ones(len(task.rows), bool)
        for low, high in np.nanquantile(yaw, shares.clip(0, 1)):
            kept[: len(yaw)] = ~((yaw < low) | (yaw > high))
            tasks.append(task._replace(rows=task.rows[kept], targets=task.targets[kept]))
        return tasks


def _is_enough(task: Task, negatives: int) -> bool:
    return bool(task.targets.any() and np.count_nonzero(task.targets == 0) >= negatives)
