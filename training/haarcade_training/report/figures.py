"""Results as text: tables, whose first row is their heading, and a plot for the terminal."""

from collections.abc import Mapping, Sequence

import numpy as np

from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.progress import counted
from haarcade_training.report.advice import advise
from haarcade_training.rounds import Round

_PLOT_ROWS, _PLOT_COLUMNS = 11, 60
_MARKERS, _SHARED = "*o+x#@", "="


def figure_rows(evaluations: Sequence[Evaluation], at: Sequence[int] = ()) -> list[list[str]]:
    """Return the table of figures: a heading and a cell for each model, in each row."""
    images = evaluations[0].images
    rows = [
        [f"Recall at {counted(count, 'false alarm')}"]
        + [f"{each.recall_at(count):.3f}" for each in evaluations]
        for count in sorted(set(at) or {0, images // 100, images // 10, images})
    ]
    rows.append(["Average precision", *(f"{each.average_precision:.3f}" for each in evaluations)])
    if any(each.class_names for each in evaluations):
        means = (f"{each.mean_average_precision:.3f}" for each in evaluations)
        rows.append(["  mean over classes", *means])
    for kind, thresholds in (
        ("Default", [each.default_threshold for each in evaluations]),
        ("Suggested", [each.suggested_threshold for each in evaluations]),
    ):
        points = list(map(Evaluation.at_threshold, evaluations, thresholds))
        rows += [
            [f"{kind} threshold", *map(describe_threshold, evaluations, thresholds)],
            ["  recall there", *(f"{recall:.3f}" for recall, _ in points)],
            ["  false alarms there", *(f"{false_alarms:,}" for _, false_alarms in points)],
            ["  F1 there", *(f"{f1:.3f}" for f1 in map(Evaluation.f1_at, evaluations, thresholds))],
        ]
    return [["", *(each.model for each in evaluations)], *rows]


def class_rows(evaluation: Evaluation) -> list[list[str]]:
    """Recall and false alarms are those at the default threshold."""
    rows = [["class", "objects", "average precision", "recall", "false alarms", "taken for"]]
    confusions = evaluation.confusions(evaluation.default_threshold).most_common()
    for name, part in evaluation.by_class.items():
        recall, false_alarms = part.at_threshold(part.default_threshold)
        cells = f"{part.objects:,}", f"{part.average_precision:.3f}", f"{recall:.3f}"
        others = [f"{given} ({count:,})" for (true, given), count in confusions if true == name]
        rows.append([name, *cells, f"{false_alarms:,}", ", ".join(others[:3])])
    return rows


def round_rows(rounds: Sequence[Round]) -> list[list[str]]:
    rows = [
        [each.name, f"{each.trees:,}", f"{each.hit_rate:.3f}", f"{each.false_alarm_rate:.2g}"]
        for each in rounds
    ]
    return [["round", "trees", "hit rate", "false-alarm rate"], *rows]


def setting_rows(settings: Mapping[str, object], nested: bool) -> list[list[str]]:
    rows = [
        [name, "from the data" if value is None else str(value)]
        for name, value in settings.items()
        if ("." in name) == nested
    ]
    return [["setting", "value"], *rows]


def describe_threshold(evaluation: Evaluation, threshold: float) -> str:
    """A suggestion has few digits and needs them all. Nobody needs to type the default."""
    return f"{threshold:.{4 if threshold == evaluation.default_threshold else 12}g}"


def describe_set(evaluation: Evaluation) -> str:
    return (
        f"{counted(evaluation.objects, 'object')} in {counted(len(evaluation.findings), 'image')}"
    )


def describe(title: str, evaluations: Sequence[Evaluation], at: Sequence[int]) -> str:
    """All that `haarcade evaluate` prints."""
    parts = [f"{title}: {describe_set(evaluations[0])}", _text_plot(evaluations)]
    parts.append(_text_table(figure_rows(evaluations, at)))
    for each in evaluations:
        parts.append(f"{each.model}\n{advise(each).text()}")
        if each.class_names:
            parts.append(_text_table(class_rows(each)))
    return "\n\n".join(parts)


def _text_plot(evaluations: Sequence[Evaluation]) -> str:
    """Plot recall against false alarms, which run in powers of ten to about one an image."""
    decades = min(max(len(str(evaluations[0].images)), 2), 6)
    counts = np.logspace(0, decades, _PLOT_COLUMNS + 1)
    curves = np.array([[each.recall_at(count) for count in counts] for each in evaluations])
    span = next(span for span in (0.1, 0.2, 0.5, 1) if curves.min() >= 1 - span)
    grid = np.full((_PLOT_ROWS, len(counts)), " ")
    legend = []
    for index, (evaluation, curve) in enumerate(zip(evaluations, curves, strict=True)):
        marker = _MARKERS[index % len(_MARKERS)]
        cells = np.rint((1 - curve) / span * (_PLOT_ROWS - 1)).astype(int), range(len(counts))
        grid[cells] = np.where(grid[cells] == " ", marker, _SHARED)
        legend.append(f"{marker} {evaluation.model}")
    if _SHARED in grid:
        legend.append(f"{_SHARED} more than one")
    levels = np.linspace(1, 1 - span, _PLOT_ROWS)
    lines = [
        f"{level:6.2f} |{''.join(row)}".rstrip() for level, row in zip(levels, grid, strict=True)
    ]
    step = _PLOT_COLUMNS // decades
    axis = " " * 8 + ("+" + "-" * (step - 1)) * decades + "+"
    ticks = " " * 8 + "".join(f"{10**power:<{step},}" for power in range(decades + 1))
    title = "Recall against false alarms"
    return "\n".join([title, *lines, axis, ticks.rstrip(), *(" " * 8 + line for line in legend)])


def _text_table(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([heading.ljust(first), *map(str.rjust, cells, others)]).rstrip()
        for heading, *cells in rows
    )
