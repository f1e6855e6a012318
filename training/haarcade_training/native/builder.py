"""One round of training: the examples are gathered, and one part is added to the cascade."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Floats
from haarcade.errors import HaarcadeError
from haarcade.native.engine import NativeEngine
from haarcade.native.kernels.scan import TREES_A_CHECK
from haarcade.native.kernels.trees import DEPTH, LEAVES
from haarcade.native.kernels.window import IMAGE, Window
from haarcade.native.model import FEATURE_SIZE, Cascade, Forest, Stage
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.calibration import Batch, calibrate_front, open_presets
from haarcade_training.native.forests import Examples, Forester
from haarcade_training.native.mining import Miner, patches_at
from haarcade_training.native.objects import Objects
from haarcade_training.native.plan import Plan, StagePlan

LEAST_NEGATIVES = 200
_FRONT_STEPS = (1 / 32, 1 / 8, 3 / 8, 1)
_MINED_PIXELS = 2_500_000_000
_MOVE_IMPORTANCE = np.array([1, 1, 0.3, 0.8, 0.5, 0.06])
_VIEW_OVERLAP = 0.15


class Side(NamedTuple):
    """The training photos, or the held-out ones."""

    objects: Objects
    backgrounds: Sequence[Photo]


@dataclass
class Builder:
    plan: Plan
    training: Side
    held_out: Side
    variant: str
    random: np.random.Generator
    threads: int
    report: Callable[[str, float], None]
    """Called with an activity and the share of the round that is done."""

    def __post_init__(self) -> None:
        self.errors: list[float] = []
        self.bounds: list[float] = []

    def front(self, scenes: Sequence[Batch]) -> Cascade:
        """The front grows in steps, each against the windows that the trees before let through."""
        plan, objects = self.plan.front, self.training.objects
        rows = np.resize(self.random.permutation(len(objects.boxes)), plan.positives)
        poses = objects.glimpses(rows, self.plan.aspect, 0.035, 0.08, self.random)
        nothing = np.ones((TREES_A_CHECK, DEPTH, FEATURE_SIZE), np.int16)
        leaves, one = np.zeros((TREES_A_CHECK, 1, LEAVES), np.int16), np.ones(1, np.float32)
        cascade, forest = self._front_only(Forest(nothing, leaves, one, one)), None
        for number, share in enumerate(_FRONT_STEPS):
            start, length = number / len(_FRONT_STEPS), 1 / len(_FRONT_STEPS)
            miner = self.miner(cascade, self.training)
            examples = self._examples(miner, plan, poses, 1, (start, length / 2), peaks=False)
            if (examples.signs > 0).all():
                if forest:
                    break
                raise HaarcadeError(
                    "no background was found outside the boxes; add images without the object"
                )
            forester = self.forester(plan.window, start + length / 2, length / 2)
            # The first trees run on every window, so they get the widest choice of features.
            early = self.plan.size * (1 - share)
            forester = replace(forester, front=True, shrinkage=0.8, group=8 if early > 0.5 else 16)
            forester = replace(forester, features_per_level=round(256 + 1024 * min(early, 1)))
            wanted = -(-round(share * plan.trees) // TREES_A_CHECK) * TREES_A_CHECK
            wanted -= len(forest.features) if forest else 0
            forest = forester.classifier(examples, wanted, start=forest)
            del examples
            cascade = calibrate_front(
                self._front_only(forest),
                plan.trees,
                self.held_out.objects,
                scenes,
                self.random,
                self.threads,
            )
        return cascade

    def stage(self, cascade: Cascade, plan: StagePlan) -> Stage | None:
        """None where a later stage has too few false alarms left to learn from."""
        miner, checker = self.miner(cascade, self.training), self.miner(cascade, self.held_out)
        poses, held_poses = miner.positives(plan.positives), checker.positives(plan.positives // 10)
        examples = self._examples(miner, plan, poses, 1, (0, 0.35))
        negatives = len(examples.rows) - len(poses)
        if not len(poses) or negatives < (LEAST_NEGATIVES if cascade.stages else 1):
            return None
        held_out = self._examples(checker, plan, held_poses, 0.1, (0.35, 0.05))
        views = []
        edges = self._yaw_edges(poses, plan.views)
        for number, (low, high) in enumerate(edges):
            forester = self.forester(plan.window, 0.4 + 0.5 * number / len(edges), 0.5 / len(edges))
            if not cascade.stages:  # It meets the most candidates, so each tree must do more.
                forester = replace(forester, features_per_level=224, shrinkage=0.6)
            forester.strictness = len(cascade.stages)
            check = _view(held_out, self.held_out.objects, held_poses, low, high)
            enough = min((check.signs > 0).sum(), (check.signs < 0).sum()) >= 100
            view = _view(examples, self.training.objects, poses, low, high)
            views.append(forester.classifier(view, plan.trees, check if enough else None))
        move = self.move(plan, examples.patches, poses, 0.9, 0.1)
        return Stage(plan.window, tuple(views), move)

    def move(
        self, plan: StagePlan, patches: Array, poses: Floats, start: float, length: float
    ) -> Forest:
        targets = self.training.objects.moves(poses)
        forester = replace(self.forester(plan.window, start, length), shrinkage=0.25)
        return forester.regressor(patches, targets, _MOVE_IMPORTANCE, plan.move_trees)

    def _front_only(self, forest: Forest) -> Cascade:
        front = Stage(self.plan.front.window, (forest,))
        return Cascade(self.plan.aspect, front, (), open_presets(front, ()))

    def miner(self, cascade: Cascade, side: Side) -> Miner:
        return Miner(NativeEngine(cascade), *side, self.random, self.threads)

    def _progress(self, activity: str, start: float, length: float, share: float) -> None:
        self.report(activity, start + length * min(share, 1))

    def forester(self, window: Window, start: float, length: float) -> Forester:
        report = partial(self._progress, "growing trees", start, length)
        forester = Forester(window, self.variant, self.random, self.threads, report)
        forester.samples = round(forester.samples * min(max(self.plan.size, 0.02), 1) ** 0.6)
        forester.errors, forester.bounds = self.errors, self.bounds
        return forester

    def patches(self, objects: Objects, window: Window, poses: Floats, spare: int = 0) -> Array:
        pairs = (2 * window.rows + 2) * (window.columns + 1)
        patches = np.empty((len(poses) + spare, pairs), np.uint16)

        def cut(start: int) -> None:
            run = patches_at(objects.octaves, window, poses[start : start + 4096])
            patches[start : start + len(run)] = run

        map_threads(cut, range(0, len(poses), 4096), self.threads)
        return patches

    def _examples(
        self,
        miner: Miner,
        plan: StagePlan,
        poses: Floats,
        share: float,
        span: tuple[float, float],
        peaks: bool = True,
    ) -> Examples:
        """The objects at `poses`, then `share` of the plan's negatives."""
        patches = self.patches(miner.objects, plan.window, poses, round(plan.negatives * share))
        report = partial(self._progress, "searching for false alarms", *span)
        pixels = _MINED_PIXELS * self.plan.size**1.3 * share
        count = len(poses) + miner.negatives(
            plan.window, patches[len(poses) :], pixels, peaks, report
        )
        rows = np.arange(count)
        return Examples(patches, rows, np.where(rows < len(poses), 1, -1).astype(np.int8))

    def _yaw_edges(self, poses: Floats, views: int) -> list[tuple[float, float]]:
        """Overlapping ranges of yaw that hold equally many objects."""
        yaw = np.abs(self.training.objects.yaw[poses[:, IMAGE].astype(int)])
        if views == 1 or np.isnan(yaw).all():
            return [(0, np.inf)]
        shares = np.arange(views)[:, None] / views + [-_VIEW_OVERLAP, 1 / views + _VIEW_OVERLAP]
        edges = np.nanquantile(yaw, shares.clip(0, 1))
        edges[0, 0], edges[-1, 1] = 0, np.inf
        return [(low, high) for low, high in edges]


def _view(examples: Examples, objects: Objects, poses: Floats, low: float, high: float) -> Examples:
    """Every negative, and the objects whose yaw is in range or unknown."""
    yaw = np.abs(objects.yaw[poses[:, IMAGE].astype(int)])
    kept = np.ones(len(examples.rows), bool)
    kept[: len(poses)] = ~((yaw < low) | (yaw > high))
    return Examples(examples.patches, examples.rows[kept], examples.signs[kept])
