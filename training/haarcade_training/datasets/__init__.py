"""Reading labelled images, in the forms that people have them."""

from haarcade.labels.problems import DatasetError
from haarcade_training.datasets.photo import Photo
from haarcade_training.datasets.reading import Parts, read_backgrounds, read_parts, read_set
from haarcade_training.datasets.splitting import split

__all__ = ["DatasetError", "Parts", "Photo", "read_backgrounds", "read_parts", "read_set", "split"]
