"""The order of the rounds. Each depends only on the model before it, the photos and the seed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from haarcade.errors import HaarcadeError, UsageError
from haarcade.native.file import dump_cascade, load_cascade
from haarcade.native.model import CHANNEL_B, COLUMNS, NOTHING, ROWS, X_A, X_B, Y_A, Y_B, Cascade
from haarcade_training.boosting.adaboost import VARIANTS
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.builder import Builder, Side
from haarcade_training.native.calibration import calibrate_stages, open_presets, stage_scenes
from haarcade_training.native.landmarks import build_landmarker
from haarcade_training.native.mining import backgrounds_among
from haarcade_training.native.objects import cut_objects
from haarcade_training.native.plan import make_plan
from haarcade_training.native.scenes import CACHE_BUDGET, cached, cover_pictures
from haarcade_training.native.shapes import Shape, learn_shape
from haarcade_training.rounds import Rectangle, Round, Snapshot, Status

_OBJECTS_FOR_TWO_VIEWS = 10_000
_FINISHED = "Every stage is trained."
_STARVED = (
    "The backgrounds hold too few false alarms to train every stage. "
    "For a stricter model, add more and more varied background images."
)


@dataclass(frozen=True)
class NativeTrainer:
    seed: int = 0
    mirror: bool = True
    boosting: str = "real"
    window: tuple[int, int] | None = None
    """The object's width and height in pixels, as the finest stage sees it."""
    effort: float = 1.0
    views: int | None = None
    """Ranges of yaw, each with its own late classifier. They need points."""

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise UsageError(f"seed must not be negative, not {self.seed}")
        if self.boosting not in VARIANTS:
            raise UsageError(
                f"boosting must be one of {', '.join(VARIANTS)}, not {self.boosting!r}"
            )
        if self.window and not all(8 <= side <= 256 for side in self.window):
            raise UsageError(f"a window's sides must be from 8 to 256, not {self.window}")
        if not 0.01 <= self.effort <= 10:
            raise UsageError(f"effort must be from 0.01 to 10, not {self.effort}")
        if self.views is not None and not 1 <= self.views <= 8:
            raise UsageError(f"views must be from 1 to 8, not {self.views}")

    def grow(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        resume: Snapshot | None,
        threads: int,
        report: Callable[[Status], None],
    ) -> Iterator[Snapshot]:
        training, held_out = cached(training), cached(held_out, CACHE_BUDGET // 8)
        backgrounds = backgrounds_among(training)
        if not backgrounds or not any(photo.object_count for photo in training):
            raise HaarcadeError("training needs both objects and background images")
        # With one background or one object there is nothing to hold out, so it serves twice.
        if not any(photo.has_background for photo in held_out):
            held_out = [*held_out, *backgrounds]
        if not any(photo.object_count for photo in held_out):
            held_out = [*held_out, *(photo for photo in training if photo.object_count)]
        shape = learn_shape(training, self.mirror)
        plan = make_plan(training, self.window, self.effort, self._views(training, shape))
        steps = [plan.front, *plan.stages, *(plan.landmarks[:1] if shape else ())]
        report(Status("reading held-out images", 0))
        least = round(min(max(10_000 * plan.size, 500), 3000))
        scenes = stage_scenes(held_out, plan.aspect, least, np.random.default_rng([self.seed, 0]))

        covers = cover_pictures(backgrounds, np.random.default_rng([self.seed, 2]))

        rounds = list(resume.rounds) if resume else []
        cascade = load_cascade(resume.model, "the checkpoint") if resume else None
        for number in range(len(rounds), len(steps)):
            step, random = steps[number], np.random.default_rng([self.seed, 1, number])

            def progress(activity: str, share: float, number: int = number) -> None:
                report(Status(f"{steps[number].name}: {activity}", (number + share) / len(steps)))

            progress("varying the objects", 0)
            sides = [
                Side(cut_objects(photos, covers, shape, self.mirror, count, random, threads), among)
                for photos, count, among in (
                    (training, round(max(80_000 * plan.size, 3000)), backgrounds),
                    (held_out, least, backgrounds_among(held_out)),
                )
            ]
            builder = Builder(plan, sides[0], sides[1], self.boosting, random, threads, progress)
            before = _trees(cascade) if cascade else 0
            if cascade is None:
                cascade = builder.front(scenes)
            elif shape and not step.trees:
                landmarker = build_landmarker(builder, cascade, plan.landmarks, shape.mirror_order)
                cascade = replace(cascade, landmarker=landmarker)
            elif len(cascade.stages) == number - 1 and (stage := builder.stage(cascade, step)):
                stages = (*cascade.stages, stage)
                presets = {
                    name: preset._replace(rejection=cascade.presets[name].rejection)
                    for name, preset in open_presets(cascade.front, stages).items()
                }
                cascade = replace(cascade, stages=stages, presets=presets)

            added = _trees(cascade) - before
            last_stage = number == len(plan.stages)
            if (added and step.trees) or last_stage:
                progress("calibrating", 1)
                # The last stage sets every threshold again, so the ones before may be rough.
                some = scenes if last_stage else scenes[:: 3 if number else 8]
                cascade, rates = calibrate_stages(cascade, some, threads)
                rounds.append(Round(step.name, added, *rates, builder.errors, builder.bounds))
            else:
                rounds.append(
                    rounds[-1]._replace(name=step.name, trees=added, errors=[], bounds=[])
                )
            ending = _FINISHED if len(cascade.stages) == len(plan.stages) else _STARVED
            del builder, sides
            yield Snapshot(
                dump_cascade(cascade),
                list(rounds),
                _first_features(cascade),
                ending=ending if number == len(steps) - 1 else None,
            )

    def _views(self, photos: Sequence[Photo], shape: Shape | None) -> int:
        has_yaw = shape is not None and shape.yaw_axis is not None
        if self.views is None:
            plenty = sum(photo.object_count for photo in photos) >= _OBJECTS_FOR_TWO_VIEWS
            return 2 if has_yaw and plenty else 1
        if self.views > 1 and not has_yaw:
            raise UsageError("several views need mirroring, and objects with symmetric points")
        return self.views


def _trees(cascade: Cascade) -> int:
    stages = [cascade.front, *cascade.stages]
    if cascade.landmarker:
        stages += [cascade.landmarker.outline, *cascade.landmarker.close_ups]
    return sum(len(forest.features) for stage in stages for forest in stage.forests)


def _first_features(cascade: Cascade) -> list[list[Rectangle]]:
    window = cascade.front.window
    cell_height = 2 / window.object_height
    cell_width = cell_height / cascade.aspect
    return [
        [
            Rectangle(
                0.5 + (feature[x] - window.columns / 2) * cell_width,
                0.5 + (feature[y] - window.rows / 2) * cell_height,
                feature[COLUMNS] * cell_width,
                feature[ROWS] * cell_height,
                weight,
            )
            for x, y, weight in ((X_A, Y_A, 1), (X_B, Y_B, -1))
            if weight > 0 or feature[CHANNEL_B] != NOTHING
        ]
        for feature in np.concatenate(cascade.front.views[0].features)[:8].tolist()
    ]
