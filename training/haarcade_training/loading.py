"""Reading the data that `train` or `evaluate` was given."""

from collections.abc import Iterable
from pathlib import Path

from haarcade.checks import check_flag
from haarcade.labels.problems import Problems
from haarcade_training.datasets.classes import LabelChoice
from haarcade_training.datasets.reading import Parts, PathLike, gather
from haarcade_training.progress import Progress
from haarcade_training.settings import as_list, as_path


def load_data(
    labelled: Path,
    backgrounds: PathLike | Iterable[PathLike],
    label: LabelChoice,
    images: PathLike | None,
    crops: bool,
    progress: Progress,
    window: tuple[int, int] | None = None,
) -> tuple[Parts, Problems]:
    """Say what was recognised. The problems are returned, so that later ones can join them."""
    check_flag("crops", crops)
    folders = [as_path("backgrounds", each) for each in as_list(backgrounds)]
    images = None if images is None else as_path("images", images)
    progress.show("Reading labels")
    problems = Problems()
    parts = gather(labelled, folders, problems, label, images, window, crops)
    if not problems.errors:
        progress.say("\n".join(problems.notes))
    return parts, problems
