"""The reports of training and evaluation: single files that need no network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from haarcade.files import write_atomically
from haarcade_training.datasets.photo import Photo
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.report import advice, charts, figures, pictures
from haarcade_training.rounds import Snapshot

_SIGNATURE = b"<!-- Made by Haarcade -->\n"


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(_SIGNATURE), 0))
        return file.read() == _SIGNATURE


def write_evaluation_report(
    path: Path, title: str, evaluations: Sequence[Evaluation], at: Sequence[int]
) -> None:
    template = "curve.svg" if path.suffix.lower() == ".svg" else "evaluation.html"
    _write(path, template, title=title, evaluations=evaluations, at=at)


def write_training_report(
    path: Path,
    snapshot: Snapshot,
    held_out: Evaluation,
    test: Evaluation | None,
    summary: advice.Advice,
    training: Sequence[Photo],
    settings: Mapping[str, Any],
) -> None:
    _write(
        path,
        "training.html",
        title=held_out.model,
        held_out=held_out,
        test=test,
        summary=summary,
        snapshot=snapshot,
        mean=pictures.mean_object(training),
        settings=settings,
    )


def _write(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("haarcade_training.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(advice=advice, charts=charts, figures=figures, pictures=pictures)
    page = environment.get_template(template).render(values)
    write_atomically(path, f"{page}\n".encode(errors="replace") + _SIGNATURE)
