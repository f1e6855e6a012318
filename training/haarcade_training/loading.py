"""Reading the data that `train` or `evaluate` was given."""

from collections.abc import Iterable

from haarcade.labels.problems import Problems
from haarcade_training.datasets.classes import LabelChoice
from haarcade_training.datasets.reading import Parts, PathLike, gather
from haarcade_training.settings import as_list, as_path


def load_data(
    labelled: PathLike,
    backgrounds: PathLike | Iterable[PathLike],
    label: LabelChoice,
    images: PathLike | None,
    problems: Problems,
    window: tuple[int, int] | None = None,
) -> Parts:
    folders = [as_path("backgrounds", each) for each in as_list(backgrounds)]
    images = None if images is None else as_path("images", images)
    return gather(labelled, folders, problems, label, images, window)
