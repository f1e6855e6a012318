"""The loop of Viola and Jones: mine false alarms, boost a stage that rejects them, repeat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from haarcade.arrays import Pixels
from haarcade.checks import check_choice, check_number, check_whole, require
from haarcade.errors import HaarcadeError
from haarcade.labels.problems import DatasetError
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit
from haarcade.opencv.reader import read_cascade
from haarcade.opencv.writer import cascade_xml
from haarcade_training.boosting import AdaBoost
from haarcade_training.classic.features import FEATURE_SETS, draw_features
from haarcade_training.classic.mining import Negatives
from haarcade_training.classic.positives import cut_positives
from haarcade_training.classic.responses import passes
from haarcade_training.classic.selection import choose_on
from haarcade_training.classic.stage import train_stage
from haarcade_training.datasets.photo import Photo, count_classes
from haarcade_training.rounds import Rectangle, Round, Snapshot, Status
from haarcade_training.settings import check_shared

_WINDOW_AREA = 24 * 24
_SIDES = 6, 128
_MOST_SAMPLES = 100_000
_FEATURES_A_STAGE = 12_000
_FEATURES_A_TREE = 3000
_HELD_OUT_NEGATIVES = 200
_FEWEST_NEGATIVES = 20
_RATES = {"hit_rate": (0,), "false_alarm_rate": (0, 1), "trim_rate": (0,), "stop_rate": (1,)}
"""The settings that run from 0 to 1, with the ends that make no sense for each."""


@dataclass(frozen=True)
class ClassicTrainer:
    """docs/classic-training.md sets these beside the settings of opencv_traincascade."""

    seed: int = 0
    mirror: bool = True
    boosting: str = "gentle"
    window: tuple[int, int] | None = None
    stages: int = 20
    hit_rate: float = 0.995
    false_alarm_rate: float = 0.5
    max_trees: int = 100
    depth: int = 1
    positive_samples: int | None = None
    negative_samples: int | None = None
    trim_rate: float = 0.95
    stop_rate: float = 0.0
    feature_set: str = "basic"

    def __post_init__(self) -> None:
        check_shared(self.seed, self.mirror, self.boosting, self.window, _SIDES)
        check_whole("stages", self.stages, 1, 100)
        check_whole("max_trees", self.max_trees, 1, 2000)
        check_whole("depth", self.depth, 1, 4)
        if self.positive_samples is not None:
            check_whole("positive_samples", self.positive_samples, 10, _MOST_SAMPLES)
        if self.negative_samples is not None:
            check_whole("negative_samples", self.negative_samples, _FEWEST_NEGATIVES, _MOST_SAMPLES)
        for name, barred in _RATES.items():
            rate = getattr(self, name)
            check_number(name, rate, 0, 1)
            require(name, rate, rate not in barred, "between 0 and 1")
        check_choice("feature_set", self.feature_set, FEATURE_SETS)

    def grow(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        resume: Snapshot | None,
        threads: int,
        report: Callable[[Status], None],
    ) -> Iterator[Snapshot]:
        if resume and resume.ending:
            return
        stages = list(read_cascade(resume.model, "the checkpoint").stages) if resume else []
        rounds = list(resume.rounds) if resume else []

        def ticker(activity: str) -> Callable[[], None]:
            # Later stages have more trees, and their false alarms take longer to find.
            status = Status(activity, (len(stages) / self.stages) ** 1.5)
            return lambda: report(status)

        objects = sum(photo.object_count for photo in training)
        if not objects:
            raise HaarcadeError("there is no object to train on")
        if len(classes := count_classes(training)) > 1:
            listing = ", ".join(f"{name} ({count:,})" for name, count in sorted(classes.items()))
            raise DatasetError(
                f"a classic cascade finds one class, so choose one with --label: {listing}. "
                "A native model (-o NAME.npz) learns them all"
            )
        window = self.window or _window_for(training)
        count = self.positive_samples or min(max(3 * objects, 3000), 12_000)
        tick = ticker("cutting out the objects")
        positives = cut_positives(training, window, count, self.mirror, self.seed, threads, tick)
        if not len(positives):
            raise HaarcadeError(
                "every object is too flat for a classic cascade, which skips windows whose grey "
                "levels have a standard deviation of 10 or less; train a native model instead"
            )
        unseen_count = min(sum(photo.object_count for photo in held_out), count)
        unseen = cut_positives(held_out, window, unseen_count, False, self.seed, threads, tick)
        pools = {
            name: Negatives(photos, window, wanted, self.mirror, self.seed)
            for name, photos, wanted in (
                ("training", training, self.negative_samples or 4000),
                ("held_out", held_out, _HELD_OUT_NEGATIVES),
            )
        }
        negatives, first_count = pools["training"], len(positives)
        for stage in stages:
            positives, unseen = _survivors(stage, positives), _survivors(stage, unseen)
        if resume:
            for name, pool in pools.items():
                pool.restore(name, resume.state)
        else:
            negatives.top_up(stages, threads, ticker("cutting out backgrounds"))

        ending = None
        while not ending:
            name = f"stage {len(stages) + 1}"
            tick = ticker(f"boosting {name}")
            stage, booster = self._next_stage(
                len(stages), positives, negatives.windows, threads, tick
            )
            stages.append(stage)
            positives, unseen = _survivors(stage, positives), _survivors(stage, unseen)
            before = len(negatives.windows)
            for pool in pools.values():
                pool.thin(stage)
            is_stuck = len(negatives.windows) == before >= _FEWEST_NEGATIVES
            for pool in pools.values():
                pool.top_up(stages, threads, ticker(f"finding the false alarms of {name}"))

            hit_rate = len(positives) / first_count
            if unseen_count:
                hit_rate = len(unseen) / unseen_count
            rate = (pools["held_out"] if pools["held_out"].scanned else negatives).rate
            trees = len(stage.trees)
            rounds.append(Round(name, trees, hit_rate, rate, booster.errors_, booster.bounds_))
            ending = self._ending(len(stages), negatives, is_stuck)
            state = {k: v for name, pool in pools.items() for k, v in pool.save(name).items()}
            cascade = ClassicCascade(window, list(stages))
            if ending:
                tick = ticker("choosing the stages and threshold on held-out images")
                cascade = choose_on(held_out, cascade, self.seed, threads, tick)
                if len(cascade.stages) < len(stages):
                    ending += (
                        f" The first {len(cascade.stages)} are kept, as they did best held out."
                    )
            yield Snapshot(
                cascade_xml(cascade), list(rounds), _first_features(cascade), state, ending
            )

    def _next_stage(
        self,
        number: int,
        positives: Pixels,
        negatives: Pixels,
        threads: int,
        tick: Callable[[], None],
    ) -> tuple[ClassicStage, AdaBoost]:
        random = np.random.default_rng([self.seed, number])
        _, height, width = negatives.shape
        if len(negatives) < _FEWEST_NEGATIVES:
            # With next to no background, scrambled objects still give a model that runs.
            scrambled = np.roll(positives[:1000], (height // 2, width // 2), (1, 2))
            negatives = np.concatenate([negatives, scrambled, 255 - scrambled])
        booster = AdaBoost(
            self.boosting,
            rounds=self.max_trees,
            depth=self.depth,
            features_per_level=_FEATURES_A_TREE,
            balance=True,
            trim=1 - self.trim_rate,
            seed=int(random.integers(2**32)),
            threads=threads,
        )
        stage = train_stage(
            booster,
            draw_features((width, height), self.feature_set, _FEATURES_A_STAGE, random),
            positives,
            negatives,
            (self.hit_rate, self.false_alarm_rate),
            threads,
            tick,
        )
        return stage, booster

    def _ending(self, stages: int, negatives: Negatives, is_stuck: bool) -> str | None:
        left = len(negatives.windows)
        if is_stuck:
            return (
                f"Stage {stages} could reject none of the background that is left. "
                "Check that the backgrounds do not show the object."
            )
        if stages == self.stages:
            return f"All {stages} stages are trained."
        if left < _FEWEST_NEGATIVES:
            return (
                f"The backgrounds ran out: after stage {stages}, {left} of their "
                f"{negatives.scanned:,} windows still look like the object. "
                "To lower the false alarms further, add more backgrounds, and more varied ones."
            )
        if negatives.rate <= self.stop_rate:
            return f"The false-alarm rate is down to the {self.stop_rate:g} that was asked for."
        return None


def _window_for(photos: Sequence[Photo]) -> tuple[int, int]:
    sizes = np.concatenate([photo.boxes[~photo.ignored, 2:] for photo in photos])
    stretch = np.sqrt(np.median(sizes[:, 0] / sizes[:, 1]))
    sides = np.sqrt(_WINDOW_AREA) * np.array([stretch, 1 / stretch])
    width, height = np.rint(sides * max(1, _SIDES[0] / sides.min())).clip(*_SIDES)
    return int(width), int(height)


def _survivors(stage: ClassicStage, windows: Pixels) -> Pixels:
    return windows[passes(stage, windows)]


def _first_features(cascade: ClassicCascade, count: int = 8) -> list[list[Rectangle]]:
    """Tilted features are left out, because a report draws upright rectangles."""
    width, height = cascade.window
    splits = (tree.split for stage in cascade.stages for tree in stage.trees)
    return [
        [
            Rectangle(x / width, y / height, w / width, h / height, weight)
            for x, y, w, h, weight in split.rectangles
        ]
        for split in splits
        if isinstance(split, HaarSplit) and not split.tilted
    ][:count]
