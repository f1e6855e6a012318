"""The native trainer: one round after another, each leaving a usable model.

Each round depends only on the model before it, the photos and the seed.
"""

from collections.abc import Callable, Iterator, Sequence

from haarcade.detections import UNNAMED
from haarcade.native.file import dump_cascade, load_cascade
from haarcade.native.model import NOTHING, Cascade
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.curriculum import FINAL_FIT, Curriculum
from haarcade_training.native.settings import NativeSettings
from haarcade_training.rounds import Rectangle, Round, Snapshot, Status

_FINISHED = "Every stage is trained."
_STARVED = (
    "The backgrounds hold too few false alarms to train every stage. "
    "For a stricter model, add more and more varied background images."
)
_SHARES = {
    "varying the objects": 0.0,
    "searching for false alarms": 0.2,
    "growing trees": 0.5,
    "fitting the leaves": 0.75,
    "calibrating": 0.9,
}
"""About how much of a round is done when each activity starts."""


class NativeTrainer(NativeSettings):
    def grow(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        resume: Snapshot | None,
        threads: int,
        report: Callable[[Status], None],
    ) -> Iterator[Snapshot]:
        report(Status("reading held-out images", 0))
        curriculum = Curriculum(self, training, held_out, threads)
        rounds = list(resume.rounds) if resume else []
        cascade = load_cascade(resume.model, UNNAMED) if resume else None
        names = curriculum.rounds_after([each.name for each in rounds])
        work = [curriculum.work(name) for name in [*(each.name for each in rounds), *names]]
        for name in names:
            reached = 0.0

            def announce(activity: str, name: str = name) -> None:
                nonlocal reached
                reached = max(reached, _SHARES[activity])
                done = sum(work[: len(rounds)]) + reached * work[len(rounds)]
                report(Status(f"{name}: {activity}", done / sum(work)))

            before = cascade
            cascade, history, rates = curriculum.run(name, len(rounds), cascade, announce)
            hit, false_alarm = rates or (rounds[-1].hit_rate, rounds[-1].false_alarm_rate)
            rounds.append(Round(name, _trees(cascade) - _trees(before), hit, false_alarm, *history))
            ending = _FINISHED if len(cascade.stages) >= len(self.recipe.stages) else _STARVED
            yield Snapshot(
                dump_cascade(cascade),
                list(rounds),
                _first_features(cascade),
                ending=ending if len(rounds) == len(work) else None,
                judged_model=dump_cascade(before) if before and name == FINAL_FIT else None,
            )


def _trees(cascade: Cascade | None) -> int:
    return sum(len(forest.features) for forest in cascade.forests) if cascade else 0


def _first_features(cascade: Cascade) -> list[list[Rectangle]]:
    window = cascade.front.window
    cell_height = 2 / window.object_height
    cell_width = cell_height / cascade.aspect
    return [
        [
            Rectangle(
                0.5 + (int(feature["x"][side]) - window.columns / 2) * cell_width,
                0.5 + (int(feature["y"][side]) - window.rows / 2) * cell_height,
                int(feature["columns"]) * cell_width,
                int(feature["rows"]) * cell_height,
                weight,
            )
            for side, weight in enumerate((1, -1))
            if feature["channel"][side] != NOTHING
        ]
        for feature in cascade.front.views[0].features.ravel()[:8]
    ]
