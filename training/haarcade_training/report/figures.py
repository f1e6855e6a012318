"""Evaluations as text: the table of figures, and a rough plot for the terminal."""

from collections.abc import Sequence

import numpy as np

from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.progress import counted

_PLOT_ROWS, _PLOT_COLUMNS = 11, 60
_MARKERS = "*o+x#@"


def figure_rows(evaluations: Sequence[Evaluation], at: Sequence[int] = ()) -> list[list[str]]:
    """Return rows of a heading, then a cell for each model."""
    images = evaluations[0].images
    rows = [
        [f"Recall at {counted(count, 'false alarm')}"]
        + [f"{each.recall_at(count):.3f}" for each in evaluations]
        for count in sorted(set(at) or {0, images // 100, images // 10, images})
    ]
    rows.append(["Average precision", *(f"{each.average_precision:.3f}" for each in evaluations)])
    for kind, thresholds in (
        ("Default", [each.default_threshold for each in evaluations]),
        ("Suggested", [each.suggested_threshold for each in evaluations]),
    ):
        points = list(map(Evaluation.at_threshold, evaluations, thresholds))
        digits = 4 if kind == "Default" else 12
        rows += [
            [f"{kind} threshold", *(f"{threshold:.{digits}g}" for threshold in thresholds)],
            ["  recall there", *(f"{recall:.3f}" for recall, _ in points)],
            ["  false alarms there", *(f"{false_alarms:,}" for _, false_alarms in points)],
        ]
    return rows


def describe_set(evaluation: Evaluation) -> str:
    return (
        f"{counted(evaluation.objects, 'object')} in {counted(len(evaluation.findings), 'image')}"
    )


def text_plot(evaluations: Sequence[Evaluation]) -> str:
    """Plot recall against false alarms, which run in powers of ten to about one an image."""
    decades = min(max(len(str(evaluations[0].images)), 2), 6)
    counts = np.logspace(0, decades, _PLOT_COLUMNS + 1)
    curves = np.array([[each.recall_at(count) for count in counts] for each in evaluations])
    span = next(span for span in (0.1, 0.2, 0.5, 1) if curves.min() >= 1 - span)
    grid = np.full((_PLOT_ROWS, len(counts)), " ")
    legend = []
    for index, (evaluation, curve) in enumerate(zip(evaluations, curves, strict=True)):
        marker = _MARKERS[index % len(_MARKERS)]
        grid[np.rint((1 - curve) / span * (_PLOT_ROWS - 1)).astype(int), range(len(counts))] = (
            marker
        )
        legend.append(f"{marker} {evaluation.model}")
    levels = np.linspace(1, 1 - span, _PLOT_ROWS)
    lines = [
        f"{level:6.2f} |{''.join(row)}".rstrip() for level, row in zip(levels, grid, strict=True)
    ]
    step = _PLOT_COLUMNS // decades
    axis = " " * 8 + ("+" + "-" * (step - 1)) * decades + "+"
    ticks = " " * 8 + "".join(f"{10**power:<{step},}" for power in range(decades + 1))
    title = "Recall against false alarms"
    return "\n".join([title, *lines, axis, ticks.rstrip(), *(" " * 8 + line for line in legend)])


def text_table(evaluations: Sequence[Evaluation], at: Sequence[int] = ()) -> str:
    rows = [["", *(each.model for each in evaluations)], *figure_rows(evaluations, at)]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([heading.ljust(first), *map(str.rjust, cells, others)])
        for heading, *cells in rows
    )
