"""Laying out line charts, which a template draws as SVG."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.progress import counted
from haarcade_training.rounds import Round

WIDTH, HEIGHT = 440, 240
"""Of the area inside the axes."""


class Axis(NamedTuple):
    title: str
    ticks: dict[float, str]
    """The first and the last are the axis's ends."""
    spacing: Callable[[Array], Array] = np.asarray

    def shares(self, values: Sequence[float] | Array) -> Array:
        low, high = min(self.ticks), max(self.ticks)
        start, stop = self.spacing(np.array([low, high]))
        return np.asarray((self.spacing(np.clip(values, low, high)) - start) / (stop - start))


class Line(NamedTuple):
    name: str
    x: Sequence[float] | Array
    y: Sequence[float] | Array
    dotted: bool = False
    """Whether to mark each point."""


class Chart(NamedTuple):
    title: str
    x: Axis
    y: Axis
    lines: list[Line]

    def place(self, x: Sequence[float] | Array, y: Sequence[float] | Array) -> list[list[float]]:
        """Return points in the drawing's units, without those too close to tell apart."""
        points = np.c_[self.x.shares(x) * WIDTH, (1 - self.y.shares(y)) * HEIGHT].round(1)
        moved = np.diff(points.round(), axis=0, prepend=np.nan).any(axis=1)
        return list(points[moved].tolist())


def recall_chart(evaluations: Sequence[Evaluation]) -> Chart:
    most = max(int(each.false_alarms.max(initial=0)) for each in evaluations)
    decades = len(str(max(min(most, 10 * evaluations[0].images) - 1, 1)))
    ticks = {0.0: "0"} | {10.0**power: f"{10**power:,}" for power in range(decades + 1)}
    lines = []
    for each in evaluations:
        # Steps, since recall holds until a further false alarm is allowed.
        counts = np.unique(np.r_[0, each.false_alarms.clip(0, 10**decades), 10**decades])
        recall = np.r_[0, each.recall][np.searchsorted(each.false_alarms, counts, "right")]
        lines.append(Line(each.model, counts.repeat(2)[1:], recall.repeat(2)[:-1]))
    lowest = min(float(np.min(line.y)) for line in lines)
    span = next(span for span in (0.1, 0.25, 0.5, 1) if lowest >= 1 - span)
    return Chart(
        "Recall against false alarms",
        Axis(f"false alarms in {counted(evaluations[0].images, 'image')}", ticks, np.log1p),
        Axis("recall", {level: f"{level:.2f}" for level in np.linspace(1 - span, 1, 6).tolist()}),
        lines,
    )


def error_chart(rounds: Sequence[Round]) -> Chart:
    errors = [error for each in rounds for error in each.errors]
    bounds = [bound for each in rounds for bound in each.bounds]
    trees = np.arange(1, len(errors) + 1)
    return Chart(
        "Training error and AdaBoost’s bound",
        _counting_axis("tree", len(errors)),
        _share_axis("weighted error", [*errors, *bounds], most_decades=5),
        [Line("error", trees, errors), Line("bound: the mean exponential loss", trees, bounds)],
    )


def survivor_chart(rounds: Sequence[Round]) -> Chart:
    stages = np.arange(len(rounds) + 1)
    windows = [1.0, *(each.false_alarm_rate for each in rounds)]
    objects = [1.0, *(each.hit_rate for each in rounds)]
    return Chart(
        "Survivors by stage",
        _counting_axis("stage", len(rounds)),
        _share_axis("share that survives", windows, most_decades=10),
        [
            Line("held-out objects", stages, objects, dotted=True),
            Line("background windows", stages, windows, dotted=True),
        ],
    )


def _counting_axis(title: str, last: int) -> Axis:
    steps = (factor * 10**power for power in range(9) for factor in (1, 2, 5))
    step = next(step for step in steps if last <= 8 * step)
    return Axis(title, {tick: f"{tick:,}" for tick in range(0, max(last, 1) + step, step)})


def _share_axis(title: str, shares: Sequence[float], most_decades: int) -> Axis:
    """Powers of ten, from 1 down. A share of zero sits on the floor, a step below the rest."""
    least = min((share for share in shares if share > 0), default=1)
    decades = int(np.clip(np.ceil(-np.log10(least)) + (0 in shares), 1, most_decades))
    ticks = {10.0**-power: f"{10.0**-power:g}".replace("e-0", "e-") for power in range(decades + 1)}
    if min(shares, default=1) < min(ticks):
        ticks[min(ticks)] = f"≤{ticks[min(ticks)]}"
    return Axis(title, ticks, np.log10)
